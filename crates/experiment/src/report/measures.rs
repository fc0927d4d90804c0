//! The figures of one run. Counts are of checks; ratios are of cost.

use std::collections::BTreeMap;

use serde::Serialize;

use super::timeline::{self, ScopeStep, Windows};
use crate::{Arrival, Audit, Record, Replication, Run, Scenario, Scope, audit};

/// One scope's results. A ratio is `None` where there is nothing to divide by.
#[derive(Clone, Debug, Serialize)]
pub struct Measures {
    pub scope: Scope,
    /// Admitted ÷ what one central limiter admits of the same arrivals.
    pub of_central: Option<f64>,
    /// Admitted ÷ the limits of the run's windows added up, for the busiest key.
    pub of_limit: Option<f64>,
    /// The most by which any key passed its ceiling in one window, as a fraction of that ceiling:
    /// the limit, plus the burst for a bucket.
    pub worst_overshoot: f64,
    pub total: Counts,
    /// In the order of the scenario's regions.
    pub regions: Vec<Counts>,
    pub replication: Option<Replication>,
    pub(super) timeline: Vec<ScopeStep>,
}

/// What became of the checks sent to one region, or to all.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub offered: u64,
    pub admitted: u64,
    pub denied: u64,
    pub failed: u64,
    /// See [`Audit::over_limit`].
    pub over_limit: u64,
    /// See [`Audit::wrongly_denied`].
    pub wrongly_denied: u64,
    pub waited: u64,
    /// Among the checks that waited.
    pub wait_ms: Option<Percentiles>,
    pub latency_us: Option<Percentiles>,
}

impl Counts {
    /// The share of checks that waited to borrow.
    pub fn waited_share(&self) -> Option<f64> {
        ratio(self.waited.into(), self.offered.into())
    }
}

/// By nearest rank, so each is a value that occurred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Percentiles {
    pub p50: u64,
    pub p99: u64,
    pub max: u64,
}

impl Percentiles {
    fn of(values: impl Iterator<Item = u64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_unstable();
        let max = *values.last()?;
        let rank = |percent: usize| values[(values.len() * percent).div_ceil(100) - 1];
        Some(Self { p50: rank(50), p99: rank(99), max })
    }
}

fn ratio(part: u128, whole: u128) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn cost<'a>(arrivals: impl Iterator<Item = &'a Arrival>) -> u128 {
    arrivals.map(|arrival| u128::from(arrival.cost)).sum()
}

/// What all of a report's runs are measured against.
pub struct Yardstick<'a> {
    pub scenario: &'a Scenario,
    pub arrivals: &'a [Arrival],
    /// Whether the central limiter admits each arrival.
    pub central: &'a [bool],
    pub windows: Windows,
    /// The key that is offered the most. A limit is for one key, so this one is held against it.
    pub busiest: u32,
}

impl Yardstick<'_> {
    pub fn measure(&self, run: &Run) -> Measures {
        assert_eq!(run.records.len(), self.arrivals.len(), "one record for each arrival");
        let audit = audit(self.scenario, self.arrivals, &run.records, self.windows.offset_ms);
        let admitted = || self.admissions(run).map(|(arrival, _)| arrival);
        let busiest = admitted().filter(|arrival| arrival.key == self.busiest);
        Measures {
            scope: run.scope,
            of_central: ratio(cost(admitted()), cost(self.central_admissions())),
            of_limit: ratio(cost(busiest), self.windows.allowance(0..self.windows.count)),
            worst_overshoot: self.worst_overshoot(run),
            total: self.counts(run, &audit, None),
            regions: (0..self.scenario.regions.len())
                .map(|region| self.counts(run, &audit, Some(region)))
                .collect(),
            replication: run.replication,
            timeline: timeline::scope_steps(self, run, &audit),
        }
    }

    pub fn admissions<'r>(
        &'r self,
        run: &'r Run,
    ) -> impl Iterator<Item = (&'r Arrival, &'r Record)> {
        self.arrivals.iter().zip(&run.records).filter(|(_, record)| record.admitted)
    }

    pub fn central_admissions(&self) -> impl Iterator<Item = &Arrival> {
        self.arrivals.iter().zip(self.central).filter_map(|(one, admitted)| admitted.then_some(one))
    }

    fn counts(&self, run: &Run, audit: &Audit, region: Option<usize>) -> Counts {
        let here = |&index: &usize| region.is_none_or(|only| self.arrivals[index].region == only);
        let records: Vec<_> =
            (0..run.records.len()).filter(here).map(|i| &run.records[i]).collect();
        let count = |test: fn(&Record) -> bool| records.iter().filter(|r| test(r)).count() as u64;
        let audited = |indices: &[usize]| indices.iter().copied().filter(here).count() as u64;
        Counts {
            offered: records.len() as u64,
            admitted: count(|record| record.admitted),
            denied: count(|record| !record.admitted && !record.failed),
            failed: count(|record| record.failed),
            over_limit: audited(&audit.over_limit),
            wrongly_denied: audited(&audit.wrongly_denied),
            waited: count(|record| record.waited_ms.is_some()),
            wait_ms: Percentiles::of(records.iter().filter_map(|record| record.waited_ms)),
            latency_us: Percentiles::of(records.iter().filter_map(|record| record.latency_us)),
        }
    }

    fn worst_overshoot(&self, run: &Run) -> f64 {
        let mut admitted = BTreeMap::<(i64, u32), u128>::new();
        for (arrival, record) in self.admissions(run) {
            let window = self.windows.index(record.decided_ms);
            *admitted.entry((window, arrival.key)).or_default() += u128::from(arrival.cost);
        }
        let rule = &self.scenario.rule;
        let overshoot = |((window, _), cost): ((i64, u32), u128)| {
            let limit = self.windows.limit(window);
            // A full bucket rightly gives its burst on top of what drains during the window.
            let burst = if rule.algorithm.is_bucket() { rule.burst.unwrap_or(limit) } else { 0 };
            let ceiling = u128::from(limit + burst);
            ratio(cost.saturating_sub(ceiling), ceiling)
        };
        admitted.into_iter().filter_map(overshoot).fold(0.0, f64::max)
    }
}
