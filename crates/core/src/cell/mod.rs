//! One counter as a region stores it.
//!
//! Everything here that changes a [`Cell`] has a twin in the Redis store's Lua script, and tests
//! hold the two equal. Lua has only doubles: whole numbers stay below 2^53, and where a float is
//! used, both sides do the same operations in the same order.

mod amend;
mod check;
mod forecast;
mod log;
mod rights;
mod time;

pub use amend::{Amendment, Ceiling, Usage, UsageKind};
pub use check::{Change, Charge, Intent, check};
pub use forecast::first_time;
pub use log::Log;
pub use rights::{Deal, Demand, Piece, Rights};

use crate::{MAX_SKEW, Meter, Millis, Sharing, Spec};

/// Where sums of usage stop growing, so that adding two of them is still exact in a double.
pub const MAX_TOTAL: u64 = 4_000_000_000_000_000;

/// How many former incarnations' totals a cell keeps until a replicator files them.
const MAX_RETIRED: usize = 16;

/// How long an idle counter keeps what it has saved: 35 days.
const SAVINGS_LAST: Millis = 35 * 86_400_000;

/// A counter. Amounts are in units of cost, so a changed limit keeps the count.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub spec: Spec,
    /// The time that the fields below hold for.
    pub time: Millis,
    /// Usage in this window, or a bucket's level, rounded up.
    pub current: u64,
    /// Usage in the window before.
    pub previous: u64,
    /// How far a bucket's top unit has drained, from 0 up to the window's length.
    pub drained: f64,
    /// Allowance left unused, under `rollover`.
    pub saved: u64,
    pub own: Own,
    pub log: Log,
    pub merged: Option<Box<Merged>>,
    pub rights: Option<Box<Rights>>,
}

/// This region's entry in the G-Counters of the current and the previous slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Own {
    pub incarnation: u64,
    pub current: Tally,
    pub previous: Tally,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub total: u64,
    /// How far into the slot the last admission came. Only a log needs it; in others it is 0.
    pub offset: Millis,
}

/// A running total that an incarnation reached at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retired {
    pub incarnation: u64,
    pub at: Millis,
    pub total: u64,
}

/// What a cell gains once other origins have used it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// The part of this window's limit that repays earlier overshoot.
    pub debt: u64,
    pub previous_debt: u64,
    /// Overshoot that the next windows will repay.
    pub excess: u64,
    /// Counts the amendments, so that one made from a stale reading is refused.
    pub revision: u64,
    /// An encoded [`Ledger`](crate::replication::Ledger). Stores never look inside.
    pub ledger: Vec<u8>,
    pub retired: Vec<Retired>,
}

/// The state of the store in which a cell is read or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub now: Millis,
    pub incarnation: u64,
    /// Whether the peers have told this incarnation what the region had used and lent.
    pub recovered: bool,
}

impl Cell {
    pub fn new(spec: Spec, now: Millis) -> Self {
        Self {
            spec,
            time: spec.time(now),
            current: 0,
            previous: 0,
            drained: 0.0,
            saved: 0,
            own: Own::default(),
            log: Log::default(),
            merged: None,
            rights: None,
        }
    }

    /// Brings the cell up to the moment.
    pub fn touch(&mut self, moment: Moment) {
        self.advance(moment.now);
        if self.own.incarnation != 0 && self.own.incarnation != moment.incarnation {
            let totals: Vec<Retired> = self.own_totals().collect();
            let retired = &mut self.merged.get_or_insert_default().retired;
            retired.extend(totals);
            retired.drain(..retired.len().saturating_sub(MAX_RETIRED));
            self.own = Own::default();
        }
    }

    /// What this region has admitted in the previous and the current slot.
    pub fn own_totals(&self) -> impl Iterator<Item = Retired> + use<> {
        let (own, slot) = (self.own, self.spec.slot());
        let start = self.time - self.time % slot;
        [(start.saturating_sub(slot), own.previous), (start, own.current)]
            .into_iter()
            .filter(|(_, tally)| tally.total > 0)
            .map(move |(start, tally)| Retired {
                incarnation: own.incarnation,
                at: start + tally.offset,
                total: tally.total,
            })
    }

    /// Takes on new terms, with this region's `share` of their capacity. Says whether any changed.
    pub fn adopt(&mut self, spec: Spec, share: u64) -> bool {
        let before = (self.spec, self.rights.as_ref().map(|rights| rights.share));
        if spec.sharing == Sharing::Exact {
            let old = self.spec;
            let rights = self.rights.get_or_insert_default();
            if old.sharing == Sharing::Exact && spec.capacity < old.capacity {
                let until = old.horizon(self.time).max(rights.last_loan_end());
                rights.raise_deal(Deal { capacity: old.capacity, share: rights.share, until });
            }
            rights.share = share;
        } else {
            self.rights = None;
            // At the lower rate, a level from before could lock the client out for many windows.
            if spec.meter == Meter::Bucket
                && spec.limit < self.spec.limit
                && self.current > spec.capacity
            {
                self.spec = Spec { limit: self.spec.limit, rollover: self.spec.rollover, ..spec };
                return self.spec != before.0;
            }
        }
        if let Some(merged) = &mut self.merged
            && spec.limit < self.spec.limit
        {
            let scale = spec.limit as f64 / self.spec.limit as f64;
            merged.debt = (merged.debt as f64 * scale) as u64;
            merged.excess = (merged.excess as f64 * scale) as u64;
        }
        self.spec = spec;
        self.saved = self.saved.min(spec.rollover);
        before != (spec, self.rights.as_ref().map(|rights| rights.share))
    }

    fn debt(&self) -> u64 {
        self.merged.as_ref().map_or(0, |merged| merged.debt)
    }

    /// What counts against the limit now, for a region that may use `allowance` of it.
    ///
    /// A sliding counter's estimate is rounded down. Where regions split a limit, their fractions must
    /// not add up to a unit, so each may drop only a fraction below its part of the limit.
    pub fn load(&self, allowance: i64) -> u64 {
        self.debt()
            + match self.spec.meter {
                Meter::Fixed | Meter::Calendar | Meter::Bucket => self.current,
                Meter::Log => self.log.sum,
                Meter::Counter => {
                    let (whole, rest) = overlap(self.previous, self.time, self.spec.window);
                    let dropped = rest as f64 / (self.spec.window as f64)
                        < allowance as f64 / self.spec.limit as f64;
                    self.current + whole + u64::from(rest > 0 && !dropped)
                }
            }
    }

    /// What is left of the capacity.
    fn unspent(&self) -> i64 {
        let capacity = self.spec.capacity as i64;
        capacity - self.load(capacity) as i64
    }

    /// Pays out of savings what the capacity cannot cover of `amount`, and returns the rest.
    fn after_savings(&mut self, amount: u64) -> u64 {
        if self.saved == 0 {
            return amount;
        }
        let paid = amount.saturating_sub(self.unspent().max(0) as u64).min(self.saved);
        self.saved -= paid;
        amount - paid
    }

    /// The largest cost that this region may admit now; negative when it is past that.
    pub fn room(&self) -> i64 {
        let Some(rights) = &self.rights else { return self.unspent() + self.saved as i64 };
        let (end, horizon) = (self.spec.period_end(self.time), self.spec.horizon(self.time));
        let allowance = rights.allowance(self.spec.capacity, self.time, end);
        let room = allowance - self.load(allowance) as i64;
        if horizon == end {
            return room;
        }
        // What is admitted now still counts in the next period, and needs rights there too.
        room.min(rights.allowance(self.spec.capacity, end, horizon) - self.current as i64)
    }

    /// From this time on, the cell says nothing that a new one would not.
    pub fn expires_at(&self) -> Millis {
        let Spec { meter, sharing, window, limit, .. } = self.spec;
        let spans = |amount: u64| {
            (amount as f64 * window as f64 / limit as f64).min(Spec::MAX_PERIOD as f64).ceil()
                as u64
        };
        let kept = if self.spec.rollover > 0 { SAVINGS_LAST } else { 0 };
        let mut end = match meter {
            Meter::Fixed | Meter::Counter => self.spec.horizon(self.time),
            Meter::Calendar => return window + MAX_SKEW + 3 * kept,
            Meter::Log => self.time + window,
            Meter::Bucket => self.time + spans(self.current) + 1,
        };
        if sharing != Sharing::Local {
            // Totals are remembered for as long as a repeated frame could charge them again.
            let slot = self.spec.slot();
            let excess = self.merged.as_ref().map_or(0, |merged| merged.excess);
            end = end.max((self.time / slot + 2) * slot + spans(excess));
        }
        if let Some(rights) = &self.rights {
            end = end
                .max(self.spec.horizon(self.time))
                .max(rights.last_loan_end())
                .max(rights.deal.until);
        }
        end + kept
    }
}

/// The part of the `previous` window's usage that still counts at `time`: whole units, and a
/// remainder out of `window`.
pub(crate) fn overlap(previous: u64, time: Millis, window: Millis) -> (u64, u64) {
    let (weighted, window) =
        (u128::from(previous) * u128::from(window - time % window), u128::from(window));
    ((weighted / window) as u64, (weighted % window) as u64)
}
