//! Keeps the count when a rule's scope changes between `global`, where a cell counts all regions'
//! usage, and `exact`, where it counts its own region's.

use super::Draft;
use crate::cell::{Usage, UsageKind};
use crate::{Meter, Sharing};

impl Draft<'_> {
    pub(super) fn recount(&mut self) {
        let spec = self.cell.spec;
        let own_only = spec.sharing == Sharing::Exact;
        if spec.sharing == Sharing::Local
            || std::mem::replace(&mut self.ledger.counts_own_only, own_only) == own_only
        {
            return;
        }
        let kind = if own_only { UsageKind::Refunded } else { UsageKind::Charged };
        let (now, slot) = (self.cell.time, self.cell.time / spec.slot());
        let own = self.ledger.clone().with_own(&self.cell, self.regions.own_id());
        let own_usage: u64 = (slot.saturating_sub(1)..=slot)
            .map(|slot| own.used_by(self.regions.own_id(), slot))
            .sum();
        self.ledger.logs.clear();

        for region in self.regions.peers().map(|peer| self.regions.id(peer)) {
            for slot in slot.saturating_sub(1)..=slot {
                let lines = self
                    .ledger
                    .last_used
                    .iter()
                    .filter(|(line, _)| (line.origin.region, line.slot) == (region, slot));
                let Some(at) = lines.map(|(_, at)| *at).max() else { continue };
                let amount = self.ledger.used_by(region, slot);
                // The peers' cells are recounted when they hear of this one.
                (self.changed, self.amendment.publish) = (true, true);
                if spec.meter != Meter::Bucket {
                    self.count(Usage { kind, at, amount });
                }
                if spec.meter == Meter::Log && own_only {
                    self.ledger.logs.entry(region).or_default().add(at, amount, &spec);
                }
            }
            if spec.meter == Meter::Bucket && !own_only {
                self.count(Usage {
                    kind,
                    at: now,
                    amount: self.ledger.report(region).map_or(0, |report| report.level),
                });
            }
        }
        if spec.meter == Meter::Bucket && own_only && self.amendment.publish {
            self.count(Usage {
                kind,
                at: now,
                amount: self.cell.current.saturating_sub(own_usage),
            });
        }
    }
}
