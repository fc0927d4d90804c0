//! What runs measured, and the forms in which it is written.

mod adaptive;
mod chart;
mod data;
mod html;
mod measures;
mod panel;
mod table;
mod timeline;

use std::collections::BTreeMap;

use serde::Serialize;

pub use adaptive::{ADAPTIVE, AdaptiveReport, Second};
pub use measures::{Counts, Measures, Percentiles};
pub(crate) use table::text_table;

use crate::{Arrival, Rule, Run, Scenario, central, text};
use measures::Yardstick;
use timeline::{Step, Windows};

/// How the runs were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub enum Mode {
    Simulated,
    /// `offset_ms` is how far into a window the run began.
    Live {
        offset_ms: u64,
    },
}

/// The scopes side by side, each measured against one central limiter.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    scenario: String,
    description: String,
    #[serde(flatten)]
    mode: Mode,
    seed: u64,
    duration_ms: u64,
    rule: Rule,
    regions: Vec<String>,
    faults: Vec<Incident>,
    /// Distinct keys in the arrivals.
    keys: usize,
    offered: u64,
    central_admitted: u64,
    /// In the order of the runs.
    pub scopes: Vec<Measures>,
    timeline: Vec<Step>,
}

/// A fault as a reader sees it: within the run, and without length if it is instant.
#[derive(Clone, Debug, Serialize)]
struct Incident {
    what: String,
    from_ms: u64,
    until_ms: u64,
}

impl Report {
    /// # Panics
    /// If a run does not have one record for each arrival.
    pub fn new(scenario: &Scenario, arrivals: &[Arrival], runs: &[Run], mode: Mode) -> Self {
        let offset_ms = if let Mode::Live { offset_ms } = mode { offset_ms } else { 0 };
        let windows = Windows::new(scenario, offset_ms);
        let central = central(scenario, arrivals, offset_ms);

        let mut offered_by_key = BTreeMap::<u32, u128>::new();
        for arrival in arrivals {
            *offered_by_key.entry(arrival.key).or_default() += u128::from(arrival.cost);
        }
        let busiest =
            offered_by_key.iter().max_by_key(|&(_, cost)| cost).map_or(0, |(&key, _)| key);
        let yardstick = Yardstick { scenario, arrivals, central: &central, windows, busiest };

        let end_ms = scenario.duration_ms;
        let faults = scenario.faults.iter().filter(|fault| fault.from_ms < end_ms).map(|fault| {
            let until_ms =
                if fault.kind.is_instant() { Some(fault.from_ms) } else { fault.until_ms };
            Incident {
                what: fault.kind.describe(&scenario.regions),
                from_ms: fault.from_ms,
                until_ms: until_ms.unwrap_or(end_ms).min(end_ms),
            }
        });
        Self {
            scenario: scenario.name.clone(),
            description: scenario.description.clone(),
            mode,
            seed: scenario.seed,
            duration_ms: end_ms,
            rule: scenario.rule,
            regions: scenario.regions.iter().map(|region| region.name.clone()).collect(),
            faults: faults.collect(),
            keys: offered_by_key.len(),
            offered: arrivals.len() as u64,
            central_admitted: central.iter().filter(|&&admitted| admitted).count() as u64,
            scopes: runs.iter().map(|run| yardstick.measure(run)).collect(),
            timeline: timeline::steps(&yardstick),
        }
    }

    /// The set-up, in a few words each.
    fn facts(&self) -> Vec<String> {
        let Rule { limit, window_ms, algorithm, burst, .. } = self.rule;
        let mode = if self.mode == Mode::Simulated { "simulated" } else { "live" };
        let mut facts = vec![mode.into(), algorithm.to_string(), text::quota(limit, window_ms)];
        facts.extend(burst.map(|burst| format!("burst {}", text::count(burst))));
        facts.push(format!("{} regions", self.regions.len()));
        facts.extend((self.keys > 1).then(|| format!("{} keys", text::count(self.keys as u64))));
        facts.extend([
            format!("for {}", text::time(self.duration_ms)),
            format!("seed {}", self.seed),
        ]);
        facts
    }

    fn baseline(&self) -> String {
        let (admitted, offered) = (text::count(self.central_admitted), text::count(self.offered));
        format!("One central limiter admits {admitted} of the {offered} checks offered.")
    }
}

impl Incident {
    fn label(&self) -> String {
        let (what, from) = (text::plain(&self.what), text::time(self.from_ms));
        if self.from_ms == self.until_ms {
            format!("{what} at {from}")
        } else {
            format!("{what}, {from} to {}", text::time(self.until_ms))
        }
    }
}
