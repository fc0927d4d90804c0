//! What the passing of time does to a cell.

use super::{Cell, Tally};
use crate::{MAX_SKEW, Meter, Millis};

impl Cell {
    /// Moves the cell to `now`. If the clock is a little behind the cell, the cell waits for it.
    pub fn advance(&mut self, now: Millis) {
        let now = self.spec.time(now);
        if now + MAX_SKEW < self.time {
            return self.rewind(now);
        }
        if now <= self.time {
            return;
        }
        let slot = self.spec.slot();
        let slots = now / slot - self.time / slot;
        if self.spec.meter == Meter::Bucket {
            self.drain(now);
        } else if slots > 0 {
            self.turn_windows(slots);
        }
        if slots > 0 {
            self.own.previous = if slots == 1 { self.own.current } else { Tally::default() };
            self.own.current = Tally::default();
        }
        self.log.expire(now, self.spec.window);
        if let Some(rights) = &mut self.rights {
            rights.expire(now);
        }
        self.time = now;
    }

    /// The clock was set back. Usage stays as it is and ages from here: waiting for the clock would
    /// lock the client out, and starting anew would give it a free burst.
    fn rewind(&mut self, now: Millis) {
        let slot = self.spec.slot();
        if now / slot != self.time / slot {
            (self.own.current, self.own.previous) = Default::default();
        }
        self.log.rewind(self.time - now);
        self.time = now;
    }

    fn turn_windows(&mut self, windows: u64) {
        let limit = self.spec.limit;
        if self.spec.rollover > 0 {
            let owed =
                self.current + self.debt() + self.merged.as_ref().map_or(0, |merged| merged.excess);
            self.save(windows as f64 * self.spec.capacity as f64 - owed as f64);
        }
        self.previous = if windows == 1 { self.current } else { 0 };
        self.current = 0;
        let Some(merged) = &mut self.merged else { return };
        if windows > 1 {
            merged.excess = merged.excess.saturating_sub((windows - 2).saturating_mul(limit));
        }
        for _ in 0..windows.min(2) {
            merged.previous_debt = merged.debt;
            merged.debt = merged.excess.min(limit);
            merged.excess -= merged.debt;
        }
    }

    fn save(&mut self, unused: f64) {
        self.saved = (self.saved as f64 + unused.max(0.0)).min(self.spec.rollover as f64) as u64;
    }

    fn drain(&mut self, now: Millis) {
        let elapsed = match &self.rights {
            Some(rights) => rights.held_time(self.spec.capacity, self.time, now),
            None => (now - self.time) as f64,
        };
        let window = self.spec.window as f64;
        let drained = self.drained + elapsed * self.spec.limit as f64;
        let rest = drained % window;
        let units = ((drained - rest) / window + 0.5).floor();
        if units >= self.current as f64 {
            self.save(units - self.current as f64);
            (self.current, self.drained) = (0, 0.0);
        } else {
            (self.current, self.drained) = (self.current - units as u64, rest);
        }
    }
}
