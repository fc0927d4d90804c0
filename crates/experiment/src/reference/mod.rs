//! One central limiter: the yardstick for every run. It shares no code with Weir's own algorithms.
//!
//! In both of its uses, `offset_ms` is how far into a window the run began: 0 in a simulation.

mod limiter;

use std::collections::HashMap;

pub use limiter::Limiter;

use crate::{Arrival, Limits, Record, Rule, Scenario};

/// Which of the arrivals one central limiter admits.
pub fn central(scenario: &Scenario, arrivals: &[Arrival], offset_ms: u64) -> Vec<bool> {
    let mut keys = Keys::new(scenario, offset_ms);
    arrivals.iter().map(|arrival| keys.ask(arrival, arrival.at_ms as i64, true)).collect()
}

/// Where a run departs from a central limiter that is fed the run's own admissions. Both lists hold
/// indices of arrivals, in order of decision time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// Admitted, but the central limiter would deny them, and so does not charge them.
    pub over_limit: Vec<usize>,
    /// Denied although the central limiter had room.
    pub wrongly_denied: Vec<usize>,
}

/// Replays a run in order of decision time.
pub fn audit(
    scenario: &Scenario,
    arrivals: &[Arrival],
    records: &[Record],
    offset_ms: u64,
) -> Audit {
    let mut order: Vec<_> = (0..records.len()).filter(|&index| !records[index].failed).collect();
    // The order within a millisecond is unknown, so a denial is judged after its admissions.
    order.sort_by_key(|&index| (records[index].decided_ms, !records[index].admitted));

    let mut keys = Keys::new(scenario, offset_ms);
    let mut audit = Audit::default();
    for index in order {
        let Record { decided_ms, admitted, .. } = records[index];
        match (admitted, keys.ask(&arrivals[index], decided_ms, admitted)) {
            (true, false) => audit.over_limit.push(index),
            (false, true) => audit.wrongly_denied.push(index),
            _ => {}
        }
    }
    audit
}

/// A limiter for each key, with the time at which it was last asked.
struct Keys {
    rule: Rule,
    limits: Limits,
    offset_ms: i64,
    limiters: HashMap<u32, (Limiter, i64)>,
}

impl Keys {
    fn new(scenario: &Scenario, offset_ms: u64) -> Self {
        let (rule, limits) = (scenario.rule, scenario.limits());
        Self { rule, limits, offset_ms: offset_ms as i64, limiters: HashMap::new() }
    }

    /// Whether the arrival fits at this time. If so, it is charged when `charge` is set.
    fn ask(&mut self, arrival: &Arrival, at_ms: i64, charge: bool) -> bool {
        let (limiter, asked_ms) = (self.limiters.entry(arrival.key))
            .or_insert_with(|| (Limiter::new(self.rule.algorithm, self.rule.window_ms), at_ms));
        for (limit, until_ms) in self.limits.during(*asked_ms..at_ms) {
            limiter.advance(until_ms + self.offset_ms, limit);
        }
        *asked_ms = at_ms;

        let (now_ms, limit) = (at_ms + self.offset_ms, self.limits.at(at_ms));
        let burst = self.rule.burst.unwrap_or(limit);
        if charge {
            limiter.admit(now_ms, arrival.cost, limit, burst)
        } else {
            arrival.cost <= limiter.room(now_ms, limit, burst)
        }
    }
}
