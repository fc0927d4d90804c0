use serde::{Deserialize, Serialize};

use super::{Cell, Change, Deal, MAX_TOTAL, Moment, Piece};
use crate::{Key, Meter, Millis, Spec};

/// A change to a cell that was worked out from an earlier reading of it.
///
/// Checks do not disturb it, so a busy key never makes a replicator try again: only another
/// amendment does, or spending that passes the `ceiling`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Amendment {
    pub key: Key,
    pub spec: Spec,
    pub share: u64,
    /// The revision that was read.
    pub revision: u64,
    pub ceiling: Option<Ceiling>,
    /// Replaces the ledger, which now holds the retired totals.
    pub ledger: Vec<u8>,
    /// Cancels debt and empties a bucket, before any usage is counted.
    pub clear: bool,
    pub usage: Vec<Usage>,
    pub max_debt: u64,
    /// A bucket is filled to at least this.
    pub min_level: u64,
    pub deal: Deal,
    pub loans: Vec<Piece>,
    pub publish: bool,
}

/// How far this region's own total in a slot may have grown for a loan to be still covered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ceiling {
    pub slot: u64,
    pub total: u64,
}

/// Usage that no check on this cell has counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub kind: UsageKind,
    pub at: Millis,
    pub amount: u64,
}

/// Each kind has a G-Counter of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UsageKind {
    /// Admitted by a check. Only this kind can become debt.
    Checked,
    /// Recorded after the fact.
    Charged,
    Refunded,
}

impl Cell {
    pub fn revision(&self) -> u64 {
        self.merged.as_ref().map_or(0, |merged| merged.revision)
    }

    /// Applies the amendment, or refuses it with [`Change::None`].
    pub fn amend(&mut self, amendment: &Amendment, moment: Moment) -> Change {
        self.touch(moment);
        let covered = amendment.ceiling.is_none_or(|ceiling| {
            self.time / self.spec.slot() == ceiling.slot && self.own.current.total <= ceiling.total
        });
        if self.revision() != amendment.revision || !covered {
            return Change::None;
        }
        self.adopt(amendment.spec, amendment.share);
        let merged = self.merged.get_or_insert_default();
        merged.revision += 1;
        merged.ledger.clone_from(&amendment.ledger);
        merged.retired.clear();
        if amendment.clear {
            self.clear();
        }
        for usage in &amendment.usage {
            self.absorb(*usage, amendment.max_debt);
        }
        self.fill_to(amendment.min_level);
        if let Some(rights) = &mut self.rights {
            rights.raise_deal(amendment.deal);
            rights.loans.clone_from(&amendment.loans);
        }
        if amendment.publish { Change::PublishNow } else { Change::Store }
    }

    pub(crate) fn fill_to(&mut self, level: u64) {
        if level > 0 && level >= self.current {
            (self.current, self.drained) = (level, 0.0);
        }
    }

    pub(crate) fn clear(&mut self) {
        let merged = self.merged.get_or_insert_default();
        (merged.debt, merged.previous_debt, merged.excess) = (0, 0, 0);
        if self.spec.meter == Meter::Bucket {
            (self.current, self.drained) = (0, 0.0);
        }
    }

    /// Counts usage. What checked usage reveals beyond the limit becomes debt.
    pub(crate) fn absorb(&mut self, Usage { kind, at, mut amount }: Usage, max_debt: u64) {
        let Spec { meter, window, limit, capacity, rollover, .. } = self.spec;
        let at = at.min(self.time);
        let windows_ago = if meter == Meter::Bucket { 0 } else { self.time / window - at / window };
        if windows_ago > 1 {
            return;
        }
        if kind == UsageKind::Refunded {
            return self.give_back(at, amount, windows_ago);
        }
        if windows_ago == 0 {
            amount = self.after_savings(amount);
        } else if rollover > 0 {
            // That window had less to save than it seemed.
            let paid = amount.min(self.saved);
            (self.saved, amount) = (self.saved - paid, amount - paid);
        }
        if meter == Meter::Bucket {
            let most = if kind == UsageKind::Checked { capacity + max_debt } else { MAX_TOTAL };
            self.current = self.current.max((self.current + amount).min(most).min(MAX_TOTAL));
            return;
        }
        if meter == Meter::Log && at + window > self.time && amount > 0 {
            self.log.add(at, amount, &self.spec);
        }
        let merged = self.merged.get_or_insert_default();
        let room = limit.saturating_sub(self.current + merged.debt);
        let mut over = if kind == UsageKind::Checked { amount } else { 0 };
        if windows_ago == 0 {
            self.current = (self.current + amount).min(MAX_TOTAL);
        } else {
            over = over
                .saturating_sub(limit.saturating_sub(self.previous + merged.previous_debt))
                .min(max_debt);
            self.previous = (self.previous + amount).min(MAX_TOTAL);
            merged.debt += over.min(room);
        }
        merged.excess = (merged.excess + over.saturating_sub(room)).min(max_debt);
    }

    fn give_back(&mut self, at: Millis, amount: u64, windows_ago: u64) {
        self.log.remove(at, amount);
        if windows_ago == 1 {
            self.previous = self.previous.saturating_sub(amount);
            return;
        }
        let merged = self.merged.get_or_insert_default();
        let over = (self.current + merged.debt).saturating_sub(self.spec.limit);
        merged.excess = merged.excess.saturating_sub(amount.min(over));
        self.current = self.current.saturating_sub(amount);
        if self.current == 0 {
            self.drained = 0.0;
        }
    }
}
