//! What a cell says about the future. Nothing here changes a cell, so nothing here has a twin.

use super::Cell;
use crate::{Meter, Millis, Spec};

/// The first time in `from..=to` at which `holds`, given that it holds from then on.
pub fn first_time(
    mut from: Millis,
    mut to: Millis,
    holds: impl Fn(Millis) -> bool,
) -> Option<Millis> {
    if !holds(to) {
        return None;
    }
    while from < to {
        let middle = from + (to - from) / 2;
        if holds(middle) { to = middle } else { from = middle + 1 }
    }
    Some(to)
}

impl Cell {
    /// The cell as it will be if nothing is admitted until `time`.
    pub fn at(&self, time: Millis) -> Self {
        if self.spec.time(time) < time {
            return Self::new(self.spec, time);
        }
        let mut later = self.clone();
        later.advance(time);
        later
    }

    /// How long until `cost` fits, if nothing else is admitted. `None` if it never does.
    pub fn wait_for(&self, cost: u64) -> Option<Millis> {
        let is_share = self.spec.meter == Meter::Counter && self.spec.capacity < self.spec.limit;
        if self.rights.is_some() || self.spec.rollover > 0 || is_share {
            let fits = |time| self.at(time).room() >= cost as i64;
            return first_time(self.time, self.expires_at(), fits).map(|time| time - self.time);
        }
        let most = self.spec.capacity.checked_sub(cost)?;
        if self.spec.meter == Meter::Bucket {
            return Some(self.time_to_drain_to(most).ceil() as u64);
        }
        // Load only falls within a window, but debt can raise it where the next one starts.
        let mut later;
        let mut cell = self;
        loop {
            if let Some(time) = cell.falls_to(most) {
                return Some(time - self.time);
            }
            if cell.spec.meter == Meter::Calendar {
                return Some(cell.reset_in());
            }
            let excess = cell.merged.as_ref().map_or(0, |merged| merged.excess);
            let repaying =
                (excess / cell.spec.limit).saturating_mul(cell.spec.window).min(Spec::MAX_PERIOD);
            later = cell.at(cell.spec.period_end(cell.time) + repaying);
            cell = &later;
        }
    }

    /// The first time in this window at which the load is at most `most`.
    fn falls_to(&self, most: u64) -> Option<Millis> {
        let (window, end) = (self.spec.window, self.spec.period_end(self.time));
        let fading = most.checked_sub(self.current + self.debt())?;
        let time = match self.spec.meter {
            Meter::Counter if self.previous > fading => {
                let overlap =
                    (u128::from(fading + 1) * u128::from(window) - 1) / u128::from(self.previous);
                end - overlap as u64
            }
            Meter::Log if self.log.sum > self.current + fading => {
                let mut sum = self.log.sum;
                let mut entries = self.log.entries();
                let (at, _) = entries.find(|(_, amount)| {
                    sum -= amount;
                    sum <= self.current + fading
                })?;
                at + window
            }
            _ => self.time,
        };
        (time < end).then_some(time.max(self.time))
    }

    /// How long a bucket takes to drain to `level`, at its full rate.
    pub fn time_to_drain_to(&self, level: u64) -> f64 {
        let above = self.current.saturating_sub(level) as f64;
        (above * self.spec.window as f64 - self.drained).max(0.0) / self.spec.limit as f64
    }

    /// How long until the window ends, or a bucket or log frees its next unit.
    pub fn reset_in(&self) -> Millis {
        let window = self.spec.window;
        match self.spec.meter {
            Meter::Fixed | Meter::Calendar | Meter::Counter => {
                self.spec.period_end(self.time) - self.time
            }
            Meter::Log => self
                .log
                .entries()
                .next()
                .map_or(0, |(at, _)| (at + window).saturating_sub(self.time)),
            Meter::Bucket => self.time_to_drain_to(self.current.saturating_sub(1)).ceil() as u64,
        }
    }
}
