//! What an experiment does: where, under which rule, with what traffic and which faults.

mod fault;
mod rule;
mod traffic;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub use fault::{Fault, FaultKind, Limits};
pub use rule::{Algorithm, Rule, Scope};
pub use traffic::{Arrival, BurstSize, Rate, Shape, Spacing, Traffic};

/// One experiment. Scenario files are checked as they are read; one built in code is trusted.
///
/// ```
/// use weir_experiment::{Rate, Scenario, Traffic};
///
/// let all_in_europe = Traffic::steady(Rate::TimesLimit(0.7), [0.0, 0.0, 1.0]);
/// let scenario = Scenario { traffic: vec![all_in_europe], ..Scenario::default() };
/// assert!(scenario.arrivals(1).iter().all(|arrival| arrival.region == 2));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    pub regions: Vec<Region>,
    pub delays: Delays,
    pub rule: Rule,
    /// Each gets a run of its own on the same arrivals.
    pub scopes: Vec<Scope>,
    pub duration_ms: u64,
    pub seed: u64,
    pub traffic: Vec<Traffic>,
    pub faults: Vec<Fault>,
}

/// The demo's regions and delays, at 100 a second for 30 seconds, with no traffic and no faults.
impl Default for Scenario {
    fn default() -> Self {
        let regions: Vec<_> = [("us-east", 50), ("us-west", 30), ("eu-west", 20)]
            .map(|(name, share)| Region { name: name.into(), share })
            .into();
        Self {
            name: "unnamed".into(),
            description: String::new(),
            delays: Delays::demo(&regions),
            regions,
            rule: Rule::default(),
            scopes: vec![Scope::Global, Scope::Exact, Scope::RegionalShare],
            duration_ms: 30_000,
            seed: 1,
            traffic: Vec::new(),
            faults: Vec::new(),
        }
    }
}

impl Scenario {
    /// Every check to send, in order of time. Time 0 is the start of a window.
    ///
    /// # Panics
    /// If a mix has no positive weight, or Zipf traffic has no keys.
    pub fn arrivals(&self, seed: u64) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        for (stream, traffic) in (0..).zip(&self.traffic) {
            // A stream for each entry, so that editing one leaves the others' arrivals alone.
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(stream);
            arrivals.extend(traffic.arrivals(&self.rule, self.duration_ms, &mut random));
        }
        arrivals.sort_by_key(|arrival| arrival.at_ms);
        arrivals
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub name: String,
    /// A weight: the region's part of a limit that is divided.
    pub share: u32,
}

/// How long a frame takes from one region to another, the same in both directions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delays {
    default_ms: u64,
    pairs: BTreeMap<(usize, usize), u64>,
}

impl Delays {
    pub fn uniform(default_ms: u64) -> Self {
        Self { default_ms, pairs: BTreeMap::new() }
    }

    /// The demo's delays between regions that have its names, and 50 ms between all others.
    pub(crate) fn demo(regions: &[Region]) -> Self {
        let mut delays = Self::uniform(50);
        let index = |name| regions.iter().position(|region| region.name == name);
        for (a, b, ms) in
            [("us-east", "us-west", 35), ("us-east", "eu-west", 40), ("us-west", "eu-west", 70)]
        {
            if let (Some(a), Some(b)) = (index(a), index(b)) {
                delays.set(a, b, ms);
            }
        }
        delays
    }

    pub fn set(&mut self, a: usize, b: usize, ms: u64) {
        self.pairs.insert((a.min(b), a.max(b)), ms);
    }

    pub fn between_ms(&self, a: usize, b: usize) -> u64 {
        self.pairs.get(&(a.min(b), a.max(b))).copied().unwrap_or(self.default_ms)
    }
}
