//! The one path by which every front end's checks reach the store.

use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::{Instant, sleep};
use weir_api::Reason;
use weir_core::cell::{Charge, Intent};
use weir_store::{Charges, Checked, StoreError};

use crate::Limiter;
use crate::plan::Part;
use crate::standing::{Standing, in_market};
use crate::waiters::Ticket;

/// In the order of the parts.
pub type Standings = SmallVec<[Standing; 2]>;

pub struct Verdict {
    pub standings: Standings,
    pub degraded: bool,
    pub waited: Option<Duration>,
}

impl Verdict {
    pub fn allowed(&self) -> bool {
        self.standings.iter().all(|standing| standing.denial.is_none())
    }
}

impl Limiter {
    /// Charges all the parts, or none. Each must be on a different counter.
    pub(crate) async fn decide(&self, parts: &[Part<'_>]) -> Verdict {
        let service = &*self.service;
        if let Some(standings) = self.foregone(parts) {
            return Verdict { standings, degraded: false, waited: None };
        }
        let mut result =
            self.store.check(parts.iter().map(Part::charge).collect(), &service.regions).await;
        let mut waited = None;
        if let Ok(checked) = &result
            && !checked.admitted
            && checked.cells.iter().any(|cell| cell.rights.is_some())
        {
            waited = Box::pin(self.borrow(parts, &mut result)).await;
        }
        match &result {
            Ok(checked) => {
                let standing = |(part, cell)| Standing::of(part, cell, checked, &service.regions);
                let standings: Standings = parts.iter().zip(&checked.cells).map(standing).collect();
                if !checked.admitted && self.remembers_denials {
                    parts
                        .iter()
                        .zip(&standings)
                        .for_each(|(part, standing)| service.denials.note(part, standing));
                }
                Verdict { standings, degraded: false, waited }
            }
            Err(failure) => {
                let standings =
                    Box::pin(service.fallback.decide(parts, failure, &service.regions)).await;
                Verdict { standings, degraded: true, waited }
            }
        }
    }

    /// The standings, if the store need not be asked: there is no rule, or one is sure to deny.
    fn foregone(&self, parts: &[Part]) -> Option<Standings> {
        let known = |part: &Part| match part.claim.terms.limit {
            _ if part.banned.is_some() => Some(Standing::denied(Reason::Banned, part.banned)),
            0 => Some(Standing::unknown(part)),
            _ if self.remembers_denials => self.service.denials.get(part),
            _ => None,
        };
        let mut found = parts.iter().enumerate().filter_map(|(at, part)| Some((at, known(part)?)));
        let Some(first) = found.next() else { return parts.is_empty().then(Standings::new) };
        let mut standings: Standings = parts.iter().map(Standing::unknown).collect();
        std::iter::once(first).chain(found).for_each(|(at, known)| standings[at] = known);
        Some(standings)
    }

    /// Tries a denied check again, whole, for as long as a loan is likely to let it pass. Each try
    /// states what is waiting, which is how the other regions hear of it.
    async fn borrow(
        &self,
        parts: &[Part<'_>],
        result: &mut Result<Checked, StoreError>,
    ) -> Option<Duration> {
        let (waiters, started) = (&self.service.waiters, Instant::now());
        let (mut tickets, mut waited) = (Vec::new(), false);
        for tries in 0.. {
            let Some(max_wait) = result
                .as_ref()
                .ok()
                .and_then(|checked| self.queue_up(parts, checked, &mut tickets))
            else {
                break;
            };
            if tries > 0 {
                let left = max_wait.saturating_sub(started.elapsed());
                if left.is_zero() {
                    break;
                }
                waited = true;
                sleep(waiters.pause().min(left)).await;
            }
            let waiting = |charge: Charge| match charge.intent {
                Intent::Peek => charge,
                _ => Charge { intent: Intent::Wait(waiters.cost(charge.key)), ..charge },
            };
            let charges: Charges = parts.iter().map(Part::charge).map(waiting).collect();
            *result = self.store.check(charges, &self.service.regions).await;
        }
        waited
            .then(|| started.elapsed())
            .inspect(|waited| self.service.metrics.waits.observe(waited.as_secs_f64()))
    }

    /// Takes a ticket for each counter that is short, and returns how long the check may wait in
    /// all. `None` if there is nothing to wait for, or something that no loan will cure.
    fn queue_up<'a>(
        &'a self,
        parts: &[Part],
        checked: &Checked,
        tickets: &mut Vec<Ticket<'a>>,
    ) -> Option<Duration> {
        if checked.admitted || !checked.recovered {
            return None;
        }
        let mut max_wait = None;
        for (part, cell) in
            parts.iter().zip(&checked.cells).filter(|(part, cell)| cell.room() < part.cost() as i64)
        {
            if cell.rights.is_none() || !part.can_ever_fit() || parts.iter().all(|part| part.peek) {
                return None;
            }
            let (key, cost) = (part.claim.key, part.cost());
            in_market(cell, &self.service.regions, |market| {
                if tickets.iter().any(|ticket| ticket.key == key) {
                    return (market.obtainable(checked.reachable) >= cost).then_some(());
                }
                self.service
                    .waiters
                    .join(key, cost, market.worth_waiting_for(checked.reachable))
                    .map(|ticket| tickets.push(ticket))
            })?;
            let own = Duration::from_millis(part.rule.definition.max_wait());
            max_wait = Some(max_wait.map_or(own, |other| own.min(other)));
        }
        max_wait
    }
}
