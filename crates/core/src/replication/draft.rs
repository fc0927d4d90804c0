use crdts::{CmRDT, Dot};

use super::{Delta, Ledger};
use crate::cell::{Amendment, Ceiling, Cell, Deal, MAX_TOTAL, Moment, Piece, Usage, UsageKind};
use crate::exact::Market;
use crate::{Key, Meter, Millis, Origin, RegionSet, Regions, Sharing, Spec};

/// A `global` bucket is charged in full for usage that arrives within this time, however much its
/// sender has drained since. Discounting it by age would let every region use the whole rate.
const BUCKET_GRACE: Millis = 2000;

/// A delta, and when it was sent.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub delta: &'a Delta,
    pub sent_at: Millis,
}

/// Works out, on a copy of a cell, the amendment that merges deltas into it and makes its loans.
pub struct Draft<'a> {
    pub(super) regions: &'a Regions,
    moment: Moment,
    pub(super) cell: Cell,
    pub(super) ledger: Ledger,
    pub(super) amendment: Amendment,
    pub(super) changed: bool,
}

impl<'a> Draft<'a> {
    /// Starts from what the store holds, if anything, under these terms.
    pub fn new(
        key: Key,
        stored: Option<Cell>,
        spec: Spec,
        moment: Moment,
        regions: &'a Regions,
    ) -> Self {
        let mut cell = stored.unwrap_or_else(|| Cell::new(spec, moment.now));
        // Both are part of the key, so only a corrupt frame can bring others.
        let spec = if (spec.meter, spec.window) == (cell.spec.meter, cell.spec.window) {
            spec
        } else {
            cell.spec
        };
        cell.touch(moment);
        let amendment = Amendment {
            key,
            spec,
            share: 0,
            revision: cell.revision(),
            ceiling: None,
            ledger: Vec::new(),
            clear: false,
            usage: Vec::new(),
            max_debt: 0,
            min_level: 0,
            deal: Deal::default(),
            loans: Vec::new(),
            publish: false,
        };
        let ledger = Ledger::of(&cell, regions.own_id());
        let mut draft = Self { regions, moment, cell, ledger, amendment, changed: false };
        draft.adopt(spec);
        draft
    }

    fn adopt(&mut self, spec: Spec) {
        let peers =
            if spec.sharing == Sharing::Global { self.regions.count() as u64 - 1 } else { 0 };
        self.amendment.spec = spec;
        self.amendment.share =
            if spec.sharing == Sharing::Exact { self.regions.own_share(spec.capacity) } else { 0 };
        self.amendment.max_debt = (peers * spec.limit.max(spec.capacity)).min(MAX_TOTAL);
        self.cell.adopt(spec, self.amendment.share);
        self.recount();
    }

    pub(super) fn origin(&self) -> Origin {
        Origin { region: self.regions.own_id(), incarnation: self.moment.incarnation }
    }

    pub fn merge(&mut self, source: Source) {
        let spec = source.delta.spec;
        if (spec.meter, spec.window) != (self.cell.spec.meter, self.cell.spec.window) {
            return;
        }
        if spec != self.amendment.spec {
            self.adopt(spec);
        }
        let reset = source.delta.ledger.reset_at > self.ledger.reset_at;
        if reset {
            self.ledger.reset_at = source.delta.ledger.reset_at;
            self.clear();
            // An `exact` bucket's new level is known only here.
            self.amendment.publish |= spec.sharing == Sharing::Exact;
        }
        let poured = self.merge_totals(&source.delta.ledger);
        // An `exact` bucket's level comes with its origin's report instead.
        if spec.meter == Meter::Bucket && spec.sharing == Sharing::Global {
            self.pour(source, poured, reset);
        }
        if spec.sharing == Sharing::Exact {
            self.merge_rights(source.delta);
        }
    }

    pub(super) fn clear(&mut self) {
        self.cell.clear();
        if self.cell.spec.meter == Meter::Bucket {
            self.amendment.usage.clear();
            self.amendment.min_level = 0;
        }
        (self.amendment.clear, self.changed) = (true, true);
    }

    /// Counts the totals' growth, except in a bucket, for which it is returned by kind.
    pub(super) fn merge_totals(&mut self, theirs: &Ledger) -> [u64; 3] {
        let spec = self.cell.spec;
        let slot = self.cell.time / spec.slot();
        let (mut poured, mut latest) = ([0; 3], None);
        for (origin, total) in theirs.totals() {
            let is_ours = origin == self.origin() && total.kind == UsageKind::Checked;
            if is_ours || !(slot.saturating_sub(1)..=slot).contains(&(total.at / spec.slot())) {
                continue;
            }
            let mut growth = Usage { amount: self.ledger.record(origin, total, &spec), ..total };
            if growth.amount == 0 {
                continue;
            }
            self.changed = true;
            // Totals that arrive together are logged at their last use, so a refund must look there.
            let line = (origin, total.at / spec.slot());
            growth.at = latest
                .filter(|(before, _)| *before == line)
                .map_or(growth.at, |(_, at)| growth.at.max(at));
            latest = Some((line, growth.at));
            // Under `exact` the cell carries this region's load alone.
            let counts_here =
                spec.sharing != Sharing::Exact || origin.region == self.regions.own_id();
            if counts_here && spec.meter == Meter::Bucket {
                let sum = &mut poured[growth.kind as usize];
                *sum = (*sum + growth.amount).min(MAX_TOTAL);
            } else if counts_here {
                self.count(growth);
            } else if spec.meter == Meter::Log {
                let log = self.ledger.logs.entry(origin.region).or_default();
                match growth.kind {
                    UsageKind::Refunded => log.remove(growth.at, growth.amount),
                    _ => log.add(growth.at, growth.amount, &spec),
                }
            }
        }
        poured
    }

    fn pour(
        &mut self,
        Source { delta, sent_at }: Source,
        [checked, charged, refunded]: [u64; 3],
        reset: bool,
    ) {
        let (spec, at) = (delta.spec, self.cell.time);
        // Usage that has drained where it was admitted must not lock a client out here.
        let age = at.saturating_sub(sent_at) as f64;
        let left_after = |ms: f64| {
            (delta.level as f64 - ms * spec.limit as f64 / spec.window as f64).ceil() as u64
        };
        let amount = (checked + charged)
            .saturating_sub(refunded)
            .min(left_after(age - BUCKET_GRACE as f64).saturating_add(spec.rollover));
        let kind = if charged > 0 { UsageKind::Charged } else { UsageKind::Checked };
        self.count(Usage { kind, at, amount });
        if !reset {
            self.count(Usage {
                kind: UsageKind::Refunded,
                at,
                amount: refunded.saturating_sub(checked + charged),
            });
        }
        // A slow bucket holds usage that is older than any total.
        if !self.moment.recovered && delta.whole {
            self.fill_to(left_after(age));
        }
    }

    pub(super) fn count(&mut self, usage: Usage) {
        if usage.amount > 0 {
            self.cell.absorb(usage, self.amendment.max_debt);
            self.amendment.usage.push(usage);
            self.changed = true;
        }
    }

    fn fill_to(&mut self, level: u64) {
        self.changed |= level > self.cell.current;
        self.cell.fill_to(level);
        self.amendment.min_level = self.amendment.min_level.max(level);
    }

    fn merge_rights(&mut self, delta: &Delta) {
        let (own, now) = (self.origin(), self.cell.time);
        for Dot { actor: loan, counter } in delta.ledger.lent.iter() {
            if loan.end > now && counter > self.ledger.lent.get(loan) {
                self.ledger.lent.apply(Dot::new(*loan, counter));
                self.changed = true;
            }
        }
        for (origin, report) in &delta.ledger.reports {
            let known = self.ledger.reports.get(origin);
            let newer =
                known.is_none_or(|known| (report.at, report.level) > (known.at, known.level));
            if *origin != own && newer && report.is_live(now, &delta.spec) {
                self.ledger.reports.insert(*origin, *report);
                self.changed = true;
                if origin.region == own.region {
                    self.fill_to(report.level);
                    // The peers must hear the level from this incarnation.
                    self.amendment.publish |= report.level > 0;
                }
            }
        }
        let (capacity, until) = delta.deal;
        if until > now {
            let deal = Deal { capacity, share: self.regions.own_share(capacity), until };
            let rights = self.cell.rights.get_or_insert_default();
            let before = rights.deal;
            rights.raise_deal(deal);
            self.changed |= rights.deal != before;
        }
        self.restate_loans();
    }

    /// The pieces run to the end of the last loan between any two regions, which keeps the cell,
    /// and so the record of that loan, for a lender that may lose its own.
    fn restate_loans(&mut self) {
        let own = self.regions.own_id();
        let piece = |until: Millis| Piece { until, net: self.ledger.net(own, until - 1) };
        let loans = self.ledger.loan_edges(self.cell.time).into_iter().map(piece).collect();
        self.cell.rights.get_or_insert_default().loans = loans;
    }

    /// Lends what the `reachable` regions need more than this one does.
    pub fn lend(&mut self, reachable: RegionSet) {
        if self.cell.rights.is_none() || !self.moment.recovered {
            return;
        }
        let offer =
            Market::new(&self.cell, &self.ledger, self.regions).offer(reachable, self.origin());
        if offer.loans.is_empty() {
            return;
        }
        for (loan, amount) in offer.loans {
            self.ledger
                .lent
                .apply(Dot::new(loan, self.ledger.lent.get(&loan).saturating_add(amount)));
        }
        self.restate_loans();
        let slot = self.cell.time / self.cell.spec.slot();
        self.amendment.ceiling =
            Some(Ceiling { slot, total: self.cell.own.current.total + offer.slack });
        self.amendment.publish = true;
        self.changed = true;
    }

    /// `None` when the deltas held nothing new.
    pub fn finish(self) -> Option<Amendment> {
        let (deal, loans) =
            self.cell.rights.map(|rights| (rights.deal, rights.loans)).unwrap_or_default();
        self.changed.then(|| Amendment {
            ledger: self.ledger.encode(),
            deal,
            loans,
            ..self.amendment
        })
    }
}
