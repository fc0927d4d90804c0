use serde::{Deserialize, Serialize};

use crate::{Millis, Spec};

/// How long a count of waiting checks holds. They repeat it more often than this while they wait.
const WAITING_HOLDS: Millis = 50;

/// Keeps a rounding error from draining a shared bucket too fast.
const JUST_UNDER_ONE: f64 = 0.999_999_999_999;

/// How much of an `exact` limit this region holds, from now on: its share, plus what it has
/// borrowed, less what it has lent. At every instant the regions' holdings add up to the limit at
/// most, and each region keeps its own load within its holding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rights {
    pub share: u64,
    pub demand: Demand,
    pub deal: Deal,
    /// In order of time. After the last, the region holds its share.
    pub loans: Vec<Piece>,
}

/// Borrowed less lent, from the end of the piece before until this one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub until: Millis,
    pub net: i64,
}

/// A higher capacity than today's, under which rights have already been spent or lent.
///
/// Until it ends, holdings stay as they were dealt, and a region spends only what it holds beyond
/// the whole difference. That is safe whatever the others have spent, without asking them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deal {
    pub capacity: u64,
    pub share: u64,
    pub until: Millis,
}

/// What a region's clients are asking of a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Demand {
    /// Cost asked for, fading over [`Demand::memory`].
    pub recent: f64,
    pub asked_at: Millis,
    /// The cost of the checks that wait for a loan.
    pub waiting: u64,
    pub waiting_at: Millis,
}

impl Demand {
    pub fn memory(spec: &Spec) -> f64 {
        spec.window as f64 / 4.0
    }

    pub(super) fn ask(&mut self, cost: u64, now: Millis, spec: &Spec) {
        let memory = Self::memory(spec);
        let idle = now.saturating_sub(self.asked_at) as f64;
        self.recent = self.recent * memory / (memory + idle) + cost as f64;
        self.asked_at = now;
    }

    /// Each server states its own waiters. The largest figure stands, and the rest follow it.
    pub(super) fn wait(&mut self, waiting: u64, now: Millis) {
        if waiting >= self.waiting_at(now) {
            (self.waiting, self.waiting_at) = (waiting, now);
        }
    }

    pub fn waiting_at(&self, now: Millis) -> u64 {
        if now <= self.waiting_at + WAITING_HOLDS { self.waiting } else { 0 }
    }
}

impl Rights {
    pub(super) fn last_loan_end(&self) -> Millis {
        self.loans.last().map_or(0, |piece| piece.until)
    }

    pub(crate) fn raise_deal(&mut self, deal: Deal) {
        let until = self.deal.until.max(deal.until);
        self.deal =
            Deal { until, ..if deal.capacity > self.deal.capacity { deal } else { self.deal } };
    }

    pub(super) fn expire(&mut self, now: Millis) {
        self.loans.retain(|piece| piece.until > now);
        if self.deal.until <= now {
            self.deal = Deal::default();
        }
    }

    /// Calls `visit` for each stretch of `from..to` with its length, what is held in it, and out of
    /// how much.
    fn walk(
        &self,
        capacity: u64,
        mut from: Millis,
        to: Millis,
        mut visit: impl FnMut(Millis, i64, u64),
    ) {
        while from < to {
            let piece = self.loans.iter().find(|piece| piece.until > from);
            let mut until = piece.map_or(to, |piece| piece.until.min(to));
            let (mut share, mut whole) = (self.share, capacity);
            if from < self.deal.until && self.deal.capacity > capacity {
                (share, whole, until) =
                    (self.deal.share, self.deal.capacity, until.min(self.deal.until));
            }
            visit(until - from, share as i64 + piece.map_or(0, |piece| piece.net), whole);
            from = until;
        }
    }

    /// The load that this region may carry all through `from..to`.
    pub(super) fn allowance(&self, capacity: u64, from: Millis, to: Millis) -> i64 {
        let mut lowest = capacity as i64;
        self.walk(capacity, from, to, |_, held, whole| {
            lowest = lowest.min(held - (whole - capacity) as i64)
        });
        lowest
    }

    /// This region's part of the time `from..to`. A bucket's rate is shared as its capacity is.
    pub(super) fn held_time(&self, capacity: u64, from: Millis, to: Millis) -> f64 {
        let mut time = 0.0;
        self.walk(capacity, from, to, |length, held, whole| {
            if held >= whole as i64 {
                time += length as f64;
            } else if held > 0 {
                time += length as f64 * (held as f64 / whole as f64) * JUST_UNDER_ONE;
            }
        });
        time
    }
}
