//! Changes to a counter that are not checks. They go the way of a merge, as growth of a G-Counter.

use super::{Draft, Ledger, Line};
use crate::cell::{MAX_TOTAL, Usage, UsageKind};
use crate::{Meter, Millis, Sharing};

impl Draft<'_> {
    /// Records a cost after the fact, even past the limit.
    pub fn charge(&mut self, amount: u64) -> u64 {
        self.add_own(Usage { kind: UsageKind::Charged, at: self.cell.time, amount });
        amount
    }

    /// Gives back `most`, or as much of it as this region has charged and still counts.
    pub fn refund(&mut self, most: u64) -> u64 {
        let mut left = most.min(self.cell.current + self.cell.previous);
        let wanted = left;
        for (at, counted) in self.refundable() {
            let amount = left.min(counted).min(self.still_counts(at));
            self.add_own(Usage { kind: UsageKind::Refunded, at, amount });
            left -= amount;
        }
        wanted - left
    }

    /// What this region has charged in the current and the previous slot, and when it last did.
    fn refundable(&self) -> [(Millis, u64); 2] {
        let (cell, own) = (&self.cell, self.regions.own_id());
        let length = cell.spec.slot();
        let start = cell.time - cell.time % length;
        if cell.spec.sharing == Sharing::Local {
            return [(cell.time, cell.current), (start.saturating_sub(1), cell.previous)];
        }
        let ledger = self.ledger.clone().with_own(cell, own);
        [start, start.saturating_sub(length)].map(|start| {
            let ours = ledger
                .last_used
                .iter()
                .filter(|(line, _)| line.origin.region == own && line.slot == start / length);
            (ours.map(|(_, at)| *at).max().unwrap_or(start), ledger.used_by(own, start / length))
        })
    }

    /// How much of what was charged in the slot of `at`, up to then, the cell still counts.
    fn still_counts(&self, at: Millis) -> u64 {
        let (cell, window) = (&self.cell, self.cell.spec.window);
        match cell.spec.meter {
            Meter::Log => cell
                .log
                .entries()
                .filter(|(time, _)| *time <= at && time / window == at / window)
                .map(|(_, amount)| amount)
                .sum(),
            _ if cell.spec.meter == Meter::Bucket || at / window == cell.time / window => {
                cell.current
            }
            Meter::Counter => cell.previous,
            _ => 0,
        }
    }

    fn add_own(&mut self, usage: Usage) {
        let spec = self.cell.spec;
        if spec.sharing != Sharing::Local {
            let line =
                Line { slot: usage.at / spec.slot(), origin: self.origin(), kind: usage.kind };
            let amount = (self.ledger.used.get(&line) + usage.amount).min(MAX_TOTAL);
            self.ledger.record(line.origin, Usage { amount, ..usage }, &spec);
            self.amendment.publish = true;
        }
        self.count(usage);
    }

    /// Refunds all usage that this region knows of, whoever admitted it, and cancels any debt.
    pub fn reset(&mut self) {
        self.clear();
        let spec = self.cell.spec;
        if spec.sharing == Sharing::Local {
            self.refund(MAX_TOTAL);
            return;
        }
        let known = self.ledger.clone().with_own(&self.cell, self.regions.own_id());
        let mut refunds = Ledger::default();
        for (origin, total) in known.totals().filter(|(_, total)| total.kind != UsageKind::Refunded)
        {
            let line = Line { slot: total.at / spec.slot(), origin, kind: UsageKind::Refunded };
            let at = total.at.max(refunds.last_used.get(&line).copied().unwrap_or(0));
            refunds.record(
                origin,
                Usage {
                    kind: line.kind,
                    at,
                    amount: (refunds.used.get(&line) + total.amount).min(MAX_TOTAL),
                },
                &spec,
            );
        }
        self.merge_totals(&refunds);
        self.ledger.reset_at = self.cell.time.max(self.ledger.reset_at + 1);
        self.amendment.publish = true;
    }
}
