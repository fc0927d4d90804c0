//! A run over time, in steps of one or more whole windows.
//!
//! Values are for one window, so a step of several holds their mean. Costs are the busiest key's;
//! counts of checks are over all keys.

use std::ops::Range;

use serde::Serialize;

use super::measures::Yardstick;
use crate::{Audit, Limits, Run, Scenario};

/// More bars than this could not be told apart.
const MAX_STEPS: u64 = 120;

/// The rule's windows, numbered from the one in which the run began.
pub struct Windows {
    pub offset_ms: u64,
    /// How many the run touches.
    pub count: i64,
    length_ms: i64,
    per_step: i64,
    limits: Limits,
}

impl Windows {
    pub fn new(scenario: &Scenario, offset_ms: u64) -> Self {
        let count = (offset_ms + scenario.duration_ms).div_ceil(scenario.rule.window_ms).max(1);
        Self {
            offset_ms,
            count: count as i64,
            length_ms: scenario.rule.window_ms as i64,
            per_step: count.div_ceil(MAX_STEPS) as i64,
            limits: scenario.limits(),
        }
    }

    pub fn index(&self, at_ms: i64) -> i64 {
        (at_ms + self.offset_ms as i64).div_euclid(self.length_ms)
    }

    fn start_ms(&self, window: i64) -> i64 {
        window * self.length_ms - self.offset_ms as i64
    }

    /// The highest in force at any time in the window.
    pub fn limit(&self, window: i64) -> u64 {
        let during = self.limits.during(self.start_ms(window)..self.start_ms(window + 1));
        during.map(|(limit, _)| limit).max().unwrap_or(0)
    }

    pub fn allowance(&self, windows: Range<i64>) -> u128 {
        windows.map(|window| u128::from(self.limit(window))).sum()
    }

    fn steps(&self) -> impl Iterator<Item = Range<i64>> {
        (0..self.count).step_by(self.per_step as usize).map(|first| self.step_from(first))
    }

    fn step_from(&self, first: i64) -> Range<i64> {
        first..(first + self.per_step).min(self.count)
    }

    /// For each step, the mean in a window of these amounts. Those outside the run's windows are
    /// left out: moving them inside would draw an overshoot that did not happen.
    fn means(&self, amounts: impl Iterator<Item = (i64, u64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.steps().count()];
        for (at_ms, amount) in amounts {
            let window = self.index(at_ms);
            if (0..self.count).contains(&window) {
                sums[(window / self.per_step) as usize] += amount as f64;
            }
        }
        self.steps().zip(sums).map(|(step, sum)| sum / (step.end - step.start) as f64).collect()
    }
}

/// What all scopes have in common during a step.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub from_ms: u64,
    pub until_ms: u64,
    pub limit: f64,
    pub offered: f64,
    pub central: f64,
}

/// One scope during a step. Each list has a value for each region.
#[derive(Clone, Debug, Serialize)]
pub struct ScopeStep {
    pub admitted: Vec<f64>,
    pub over_limit: Vec<f64>,
    pub wrongly_denied: Vec<f64>,
    pub waited: Vec<f64>,
}

pub fn steps(yardstick: &Yardstick) -> Vec<Step> {
    let Yardstick { windows, busiest, .. } = yardstick;
    let cost = |one: &crate::Arrival| (one.key == *busiest).then_some((one.at_ms as i64, one.cost));
    let offered = windows.means(yardstick.arrivals.iter().filter_map(cost));
    let central = windows.means(yardstick.central_admissions().filter_map(cost));
    let within_run =
        |window| windows.start_ms(window).clamp(0, yardstick.scenario.duration_ms as i64) as u64;
    (windows.steps().zip(offered).zip(central))
        .map(|((step, offered), central)| Step {
            from_ms: within_run(step.start),
            until_ms: within_run(step.end),
            limit: windows.allowance(step.clone()) as f64 / (step.end - step.start) as f64,
            offered,
            central,
        })
        .collect()
}

pub fn scope_steps(yardstick: &Yardstick, run: &Run, audit: &Audit) -> Vec<ScopeStep> {
    let Yardstick { scenario, arrivals, windows, busiest, .. } = yardstick;
    let by_region = |indices: &[usize], amount: fn(u64) -> u64| -> Vec<Vec<f64>> {
        let in_region = |region| {
            let here = indices.iter().filter(|&&index| arrivals[index].region == region);
            windows.means(here.map(|&i| (run.records[i].decided_ms, amount(arrivals[i].cost))))
        };
        (0..scenario.regions.len()).map(in_region).collect()
    };
    let all = || 0..arrivals.len();
    let admitted: Vec<_> =
        all().filter(|&i| run.records[i].admitted && arrivals[i].key == *busiest).collect();
    let waited: Vec<_> = all().filter(|&i| run.records[i].waited_ms.is_some()).collect();

    let admitted = by_region(&admitted, |cost| cost);
    let [over_limit, wrongly_denied, waited] = [&audit.over_limit, &audit.wrongly_denied, &waited]
        .map(|indices| by_region(indices, |_| 1));
    (0..windows.steps().count())
        .map(|step| {
            let during = |regions: &[Vec<f64>]| regions.iter().map(|means| means[step]).collect();
            ScopeStep {
                admitted: during(&admitted),
                over_limit: during(&over_limit),
                wrongly_denied: during(&wrongly_denied),
                waited: during(&waited),
            }
        })
        .collect()
}
