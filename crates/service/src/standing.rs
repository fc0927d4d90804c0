//! What a counter's state means for the caller: what is left, and when to try again.

use weir_api::{Decision, Quota, Reason};
use weir_core::cell::Cell;
use weir_core::exact::Market;
use weir_core::replication::Ledger;
use weir_core::rules::Algorithm;
use weir_core::{Millis, Regions};
use weir_store::Checked;

use crate::plan::Part;

/// When to try again if the other regions have room that they are likely to need themselves.
const CONTENDED_RETRY: Millis = 250;

/// How one rule stands after a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub remaining: u64,
    pub reset: Millis,
    pub delay: Millis,
    pub denial: Option<Denial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denial {
    pub reason: Reason,
    /// `None` when waiting cannot help.
    pub retry: Option<Millis>,
}

/// Runs `read` on an `exact` counter as it stands in all regions.
pub fn in_market<T>(cell: &Cell, regions: &Regions, read: impl FnOnce(&Market) -> T) -> T {
    read(&Market::new(cell, &Ledger::of(cell, regions.own_id()), regions))
}

impl Standing {
    pub fn denied(reason: Reason, retry: Option<Millis>) -> Self {
        Self {
            denial: Some(Denial { reason, retry }),
            reset: retry.unwrap_or(0),
            ..Self::default()
        }
    }

    /// For a rule whose counter was not asked.
    pub fn unknown(part: &Part) -> Self {
        if !part.can_ever_fit() {
            return Self::denied(Reason::CostExceedsLimit, None);
        }
        Self { remaining: part.claim.terms.spec.capacity, ..Self::default() }
    }

    pub fn of(part: &Part, cell: &Cell, checked: &Checked, regions: &Regions) -> Self {
        let (cost, room) = (part.cost(), cell.room());
        let mut standing =
            Self { remaining: room.max(0) as u64, reset: cell.reset_in(), ..Self::default() };
        if cell.rights.is_some() {
            standing.remaining = match cell.merged {
                None => cell.spec.capacity.saturating_sub(cell.load(0)).max(standing.remaining),
                Some(_) => in_market(cell, regions, |market| market.remaining()),
            };
        }
        let closed = cell.rights.is_some() && !checked.recovered;
        standing.denial = if checked.admitted || room >= cost as i64 && !closed {
            None
        } else if !part.can_ever_fit() {
            Some(Denial { reason: Reason::CostExceedsLimit, retry: None })
        } else if closed {
            Some(Denial { reason: Reason::RegionUnreachable, retry: None })
        } else if cell.rights.is_some() {
            in_market(cell, regions, |market| exact_denial(part, cell, market, checked, regions))
        } else {
            Some(Denial { reason: Reason::OverLimit, retry: cell.wait_for(cost) })
        };
        match standing.denial {
            Some(Denial { retry, .. }) => {
                standing.remaining = standing.remaining.min(cost - 1);
                standing.reset = retry.unwrap_or(standing.reset);
            }
            None if part.rule.definition.algorithm() == Algorithm::LeakyBucket => {
                standing.delay =
                    cell.time_to_drain_to(if part.peek { 0 } else { cost }).ceil() as Millis;
            }
            None => {}
        }
        standing
    }
}

fn exact_denial(
    part: &Part,
    cell: &Cell,
    market: &Market,
    checked: &Checked,
    regions: &Regions,
) -> Option<Denial> {
    let cost = part.cost();
    if market.obtainable(checked.reachable) >= cost {
        return (!part.peek)
            .then_some(Denial { reason: Reason::OverLimit, retry: Some(CONTENDED_RETRY) });
    }
    let all_reachable = regions.peers().all(|peer| checked.reachable.contains(peer));
    let reason = if all_reachable || market.remaining() < cost {
        Reason::OverLimit
    } else {
        Reason::RegionUnreachable
    };
    let retry = if all_reachable { market.wait_for(cost) } else { cell.wait_for(cost) };
    Some(Denial { reason, retry: retry.map(|retry| retry.max(1)) })
}

/// The answer names the rule with the longest wait, or else the smallest fraction left.
pub fn summarise(parts: &[Part], standings: &[Standing]) -> Decision {
    let rank = |(part, standing): &(&Part, &Standing)| {
        let used = 1.0 - standing.remaining as f64 / part.claim.terms.spec.capacity.max(1) as f64;
        (standing.denial.map(|denial| denial.retry.unwrap_or(Millis::MAX)), used)
    };
    let tightest = parts
        .iter()
        .zip(standings)
        .reduce(|best, other| if rank(&other) > rank(&best) { other } else { best });
    let Some((part, &Standing { remaining, reset, denial, .. })) = tightest else {
        return Decision { allowed: true, ..Decision::default() };
    };
    Decision {
        allowed: denial.is_none(),
        quota: Some(Quota {
            rule: part.rule.name.clone(),
            limit: part.claim.terms.limit,
            remaining,
            reset_ms: reset,
            window_ms: part.claim.window,
        }),
        retry_after_ms: denial.and_then(|denial| denial.retry),
        reason: denial.map(|denial| denial.reason),
        delay_ms: standings
            .iter()
            .map(|standing| standing.delay)
            .max()
            .filter(|delay| *delay > 0 && denial.is_none()),
        ..Decision::default()
    }
}
