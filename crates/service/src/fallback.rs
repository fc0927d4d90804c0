//! Deciding without the store, and telling it afterwards.

use futures_util::{StreamExt, stream};
use weir_api::Reason;
use weir_core::cell::Charge;
use weir_core::rules::OnStoreFailure;
use weir_core::{Key, Meter, Regions, Sharing, Spec};
use weir_store::{Charges, Clock, MemoryShard, Shard, Store, StoreError};

use crate::decide::Standings;
use crate::plan::Part;
use crate::standing::Standing;
use crate::stripes::{STRIPES, Stripes};

/// Past this many counters, checks on new ones pass uncounted.
const MAX_COUNTERS: usize = 250_000;
const WRITES_AT_ONCE: usize = 64;

pub struct Fallback {
    counters: MemoryShard,
    /// What has been admitted here and is not yet in the store.
    unwritten: Stripes<(Spec, u64)>,
}

/// The region's allowance, as a counter of its own.
fn alone(part: &Part, regions: &Regions) -> Charge {
    let charge = part.charge();
    let mut spec = Spec { sharing: Sharing::Local, rollover: 0, ..charge.spec };
    if charge.spec.sharing == Sharing::Exact {
        spec.capacity = charge.share;
        if spec.meter != Meter::Counter {
            spec.limit = regions.own_share(spec.limit).max(1);
        }
    }
    Charge { spec, share: 0, ..charge }
}

impl Fallback {
    pub fn new(clock: Clock) -> Self {
        Self { counters: MemoryShard::new(clock, MAX_COUNTERS), unwritten: Stripes::default() }
    }

    pub async fn decide(
        &self,
        parts: &[Part<'_>],
        failure: &StoreError,
        regions: &Regions,
    ) -> Standings {
        let without_counter = |part: &Part| match part.rule.definition.on_store_failure() {
            OnStoreFailure::Closed if part.can_ever_fit() => {
                Standing::denied(Reason::StoreUnavailable, None)
            }
            OnStoreFailure::Local
                if part.can_ever_fit() && part.cost() > alone(part, regions).spec.capacity =>
            {
                Standing::denied(Reason::StoreUnavailable, None)
            }
            _ => Standing::unknown(part),
        };
        let mut standings: Standings = parts.iter().map(without_counter).collect();
        let local = || {
            parts.iter().enumerate().filter(|(_, part)| {
                part.rule.definition.on_store_failure() == OnStoreFailure::Local
            })
        };
        if standings.iter().any(|standing| standing.denial.is_some()) {
            return standings;
        }
        let charges: Charges = local().map(|(_, part)| alone(part, regions)).collect();
        let Ok(checked) = self.counters.check(charges).await else { return standings };
        for ((index, part), cell) in local().zip(&checked.cells) {
            standings[index] = Standing::of(part, cell, &checked, regions);
            // A spend that got no answer may be in the store already.
            if checked.admitted && !part.peek && !matches!(failure, StoreError::Unanswered(_)) {
                self.owe(part.claim.key, part.claim.terms.spec, part.claim.cost);
            }
        }
        standings
    }

    fn owe(&self, key: Key, spec: Spec, cost: u64) {
        let mut unwritten = self.unwritten.of(key);
        if unwritten.contains_key(&key) || unwritten.len() < 2 * MAX_COUNTERS / STRIPES {
            let (_, owed) = unwritten.entry(key).or_insert((spec, 0));
            *owed = owed.saturating_add(cost);
        }
    }

    /// Charges the store with what still counts of the usage here. Returns for how many counters.
    pub async fn write_back(&self, store: &Store, regions: &Regions) -> u64 {
        let owed: Vec<_> =
            self.unwritten.all().flat_map(|mut stripe| std::mem::take(&mut *stripe)).collect();
        let writes = stream::iter(owed)
            .map(|(key, (spec, cost))| self.write(key, spec, cost, store, regions));
        writes.buffer_unordered(WRITES_AT_ONCE).filter_map(std::future::ready).count().await as u64
    }

    async fn write(
        &self,
        key: Key,
        spec: Spec,
        cost: u64,
        store: &Store,
        regions: &Regions,
    ) -> Option<()> {
        let read = self.counters.read(&[key]).await.ok()?;
        let counted = Some(read.cells[0].as_ref()?.at(read.now).load(0).min(cost))
            .filter(|counted| *counted > 0)?;
        let written = store.adjust(key, spec, regions, |draft| draft.charge(counted)).await;
        if written.as_ref().is_err_and(|failure| !matches!(failure, StoreError::Unanswered(_))) {
            self.owe(key, spec, counted);
        }
        written.ok().map(drop)
    }
}
