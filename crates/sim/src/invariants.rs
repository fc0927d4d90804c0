//! What must hold in every run, whatever goes wrong in it.

use std::collections::BTreeMap;
use std::fmt;

use weir_experiment::{Arrival, FaultKind, Limiter, Scenario, Scope};

use crate::Outcome;

/// How long undisturbed regions take to hear all that the others did under an earlier limit.
const CATCH_UP: i64 = 1500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// A central limiter would have denied this admission.
    Exceeded {
        arrival: Arrival,
        decided_ms: i64,
        limit: u64,
    },
    Disagreed,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exceeded { arrival: Arrival { region, key, cost, .. }, decided_ms, limit } => {
                write!(
                    formatter,
                    "at {decided_ms} ms region {region} admitted {cost} for key {key} beyond the limit of {limit}"
                )
            }
            Self::Disagreed => {
                formatter.write_str("the regions still disagreed after the faults had ended")
            }
        }
    }
}

/// Checks that `exact` admitted nothing that a central limiter would deny, and that the regions
/// ended in agreement. The only allowances are for spends that a store lost before any other region
/// had them, and for a higher limit that a region has, or may not yet know the others had.
pub fn violations(scenario: &Scenario, arrivals: &[Arrival], outcome: &Outcome) -> Vec<Violation> {
    let lasting =
        |kind: FaultKind| !kind.is_instant() && !matches!(kind, FaultKind::ChangedLimit { .. });
    let all_end =
        scenario.faults.iter().all(|fault| fault.until_ms.is_some() || !lasting(fault.kind));
    let mut found =
        if all_end && !outcome.agreed_at_end { vec![Violation::Disagreed] } else { Vec::new() };
    if outcome.run.scope != Scope::Exact {
        return found;
    }
    let records = outcome.run.records.iter().zip(arrivals).enumerate();
    let mut admissions: Vec<_> = records
        .filter(|(index, (record, _))| record.admitted && !outcome.forgotten.contains(index))
        .collect();
    admissions.sort_by_key(|(_, (record, _))| record.decided_ms);

    let (rule, allowed) = (scenario.rule, allowed_limits(scenario));
    let highest = |from, to| {
        allowed
            .iter()
            .filter(|(start, end, _)| *start <= to && from < *end)
            .map(|(.., limit)| *limit)
            .max()
            .unwrap_or(0)
    };
    let mut limiters = BTreeMap::new();
    for (_, (record, arrival)) in admissions {
        let now = record.decided_ms;
        let (limiter, last) = limiters
            .entry(arrival.key)
            .or_insert_with(|| (Limiter::new(rule.algorithm, rule.window_ms), now));
        limiter.advance(now, highest(std::mem::replace(last, now), now));
        let limit = highest(now, now);
        if !limiter.admit(now, arrival.cost, limit, rule.burst.unwrap_or(limit)) {
            found.push(Violation::Exceeded { arrival: *arrival, decided_ms: now, limit });
        }
    }
    found
}

/// Each limit that was in force anywhere, with the time during which a run may go by it.
fn allowed_limits(scenario: &Scenario) -> Vec<(i64, i64, u64)> {
    let skews = scenario.faults.iter().map(|fault| match fault.kind {
        FaultKind::ClockSkew { offset_ms, .. } => offset_ms.abs(),
        _ => 0,
    });
    let (skew, rule) = (skews.max().unwrap_or(0), scenario.rule);
    let mut start = i64::MIN;
    let allow = |(limit, end): (u64, i64)| {
        // What a bucket took in under a limit drains on that limit's terms, within three fill times.
        let fill_time = rule.window_ms * rule.burst.unwrap_or(limit).div_ceil(limit.max(1));
        let draining = if rule.algorithm.is_bucket() { 3 * fill_time as i64 } else { 0 };
        (
            std::mem::replace(&mut start, end).saturating_sub(skew),
            caught_up(scenario, end).saturating_add(skew + draining),
            limit,
        )
    };
    scenario.limits().during(-1..i64::MAX).map(allow).collect()
}

/// When the regions have first been undisturbed for long enough since `from`.
fn caught_up(scenario: &Scenario, mut from: i64) -> i64 {
    let disturbs =
        |kind| !matches!(kind, FaultKind::ChangedLimit { .. } | FaultKind::Duplication { .. });
    let spans = scenario.faults.iter().filter(|fault| disturbs(fault.kind)).map(|fault| {
        let end = if fault.kind.is_instant() { Some(fault.from_ms) } else { fault.until_ms };
        (fault.from_ms as i64, end.map_or(i64::MAX, |end| end as i64))
    });
    while let Some((_, end)) =
        spans.clone().find(|(start, end)| *start < from.saturating_add(CATCH_UP) && from < *end)
    {
        from = end;
    }
    from.saturating_add(CATCH_UP)
}
