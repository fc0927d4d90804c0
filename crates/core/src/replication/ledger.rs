use std::collections::BTreeMap;

use crdts::{CmRDT, Dot, VClock};
use serde::{Deserialize, Serialize};

use crate::cell::{Cell, Demand, Log, MAX_TOTAL, Retired, Usage, UsageKind};
use crate::{Millis, Origin, RegionId, Spec};

const VERSION: u8 = 1;

/// One origin's entry in the G-Counter of one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    pub slot: u64,
    pub origin: Origin,
    pub kind: UsageKind,
}

/// The G-Counter entry for what one origin has lent a region for one period. It is never taken
/// back: the borrower can only lend in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Loan {
    pub from: Origin,
    pub to: RegionId,
    pub start: Millis,
    pub end: Millis,
}

/// How an `exact` counter stood in one origin. The latest wins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub at: Millis,
    /// A bucket's level.
    pub level: u64,
    pub demand: Demand,
}

/// What is known of one counter, origin by origin. Totals merge by maximum, so hearing something
/// twice, late or through a third region changes nothing.
///
/// A `VClock` is the inside of the `crdts` crate's `GCounter`, which has no way to read one entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub used: VClock<Line>,
    pub last_used: BTreeMap<Line, Millis>,
    /// When the counter was last reset.
    pub reset_at: Millis,
    pub lent: VClock<Loan>,
    pub reports: BTreeMap<Origin, Report>,
    /// When the other regions' usage of an `exact` log was heard to grow. Not sent.
    pub logs: BTreeMap<RegionId, Log>,
    /// Whether the cell's count leaves the other regions' usage out, as under `exact`. Not sent.
    pub counts_own_only: bool,
}

impl Ledger {
    /// What a cell in region `own` knows of every origin but its current one.
    pub fn of(cell: &Cell, own: RegionId) -> Self {
        let Some(merged) = &cell.merged else { return Self::default() };
        let mut ledger: Self = super::decode(VERSION, &merged.ledger).unwrap_or_default();
        for retired in &merged.retired {
            ledger.record_own(own, *retired, &cell.spec);
        }
        ledger.expire(cell.time, &cell.spec);
        ledger
    }

    pub fn encode(&self) -> Vec<u8> {
        super::encode(VERSION, self)
    }

    /// Raises an origin's total in the slot of `total.at`, and returns by how much.
    pub fn record(&mut self, origin: Origin, total: Usage, spec: &Spec) -> u64 {
        let line = Line { slot: total.at / spec.slot(), origin, kind: total.kind };
        let growth = total.amount.saturating_sub(self.used.get(&line));
        if growth > 0 {
            self.used.apply(Dot::new(line, total.amount));
            self.last_used.insert(line, total.at);
        }
        growth
    }

    fn record_own(&mut self, region: RegionId, own: Retired, spec: &Spec) {
        let total = Usage { kind: UsageKind::Checked, at: own.at, amount: own.total };
        self.record(Origin { region, incarnation: own.incarnation }, total, spec);
    }

    /// Adds what checks have admitted in this region, which the cell keeps outside its ledger.
    #[must_use]
    pub fn with_own(mut self, cell: &Cell, own: RegionId) -> Self {
        cell.own_totals().for_each(|total| self.record_own(own, total, &cell.spec));
        self
    }

    /// Each total with its origin: slot by slot, and an origin's refunds after what they refund.
    pub fn totals(&self) -> impl Iterator<Item = (Origin, Usage)> {
        let total = |line: &Line, at| Usage { kind: line.kind, at, amount: self.used.get(line) };
        self.last_used.iter().map(move |(line, at)| (line.origin, total(line, *at)))
    }

    /// What a region has used in a slot, in all its incarnations and after refunds.
    pub fn used_by(&self, region: RegionId, slot: u64) -> u64 {
        let lines = self
            .used
            .iter()
            .filter(|dot| dot.actor.origin.region == region && dot.actor.slot == slot);
        let signed = lines.map(|dot| {
            i128::from(dot.counter) * if dot.actor.kind == UsageKind::Refunded { -1 } else { 1 }
        });
        signed.sum::<i128>().clamp(0, MAX_TOTAL.into()) as u64
    }

    /// A region's latest report.
    pub fn report(&self, region: RegionId) -> Option<&Report> {
        let reports = self.reports.iter().filter(|(origin, _)| origin.region == region);
        reports.map(|(_, report)| report).max_by_key(|report| report.at)
    }

    /// What a region has borrowed, less what it has lent, for the instant `time`.
    pub fn net(&self, region: RegionId, time: Millis) -> i64 {
        let live = self.lent.iter().filter(|dot| (dot.actor.start..dot.actor.end).contains(&time));
        let net: i128 = live
            .map(|Dot { actor: loan, counter }| {
                i128::from(counter)
                    * (i128::from(loan.to == region) - i128::from(loan.from.region == region))
            })
            .sum();
        let most = i128::from(MAX_TOTAL);
        net.clamp(-most, most) as i64
    }

    /// The times after `from` at which a loan starts or ends, in order.
    pub fn loan_edges(&self, from: Millis) -> Vec<Millis> {
        let edges = self.lent.dots.keys().flat_map(|loan| [loan.start, loan.end]);
        let mut edges: Vec<Millis> = edges.filter(|edge| *edge > from).collect();
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    /// Drops what no longer counts. Merging refuses the same, so nothing dropped is charged again.
    pub(super) fn expire(&mut self, now: Millis, spec: &Spec) {
        let slot = now / spec.slot();
        self.used.dots.retain(|line, _| line.slot + 1 >= slot);
        self.last_used.retain(|line, _| line.slot + 1 >= slot);
        self.lent.dots.retain(|loan, _| loan.end > now);
        self.reports.retain(|_, report| report.is_live(now, spec));
        self.logs.retain(|_, log| {
            log.expire(now, spec.window);
            log.sum > 0
        });
    }
}

impl Report {
    pub(super) fn is_live(&self, now: Millis, spec: &Spec) -> bool {
        now < spec.horizon(self.at).max(self.at + super::SILENCE)
    }
}
