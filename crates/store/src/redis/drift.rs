//! Redis's clock as seen from this process's steady one, which shows when it has been stepped.
//! `lua/8-step.lua` has what is done about it.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use weir_core::Millis;

use crate::Clock;

/// The steps forward that counters are carried over. Smaller ones pass for time, and so do larger
/// ones, which the counters have not outlived.
pub const MIN_STEP: i64 = 5000;
pub const MAX_STEP: Millis = 4_200_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// What Redis's clock would have shown when the step was noticed.
    pub from: Millis,
    pub length: Millis,
}

/// What a call tells the script. The one that meets a step is thus carried over it already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Expected {
    /// 0 until Redis has told the time.
    pub now: Millis,
    pub step: Step,
}

pub struct Drift {
    pub clock: Clock,
    /// Redis's clock was ahead of ours in its last answer by at least this much.
    least: AtomicI64,
    /// And by at most this much; and the last step.
    known: Mutex<Option<(i64, Step)>>,
}

impl Drift {
    pub fn new(clock: Clock) -> Self {
        Self { clock, least: AtomicI64::new(0), known: Mutex::new(None) }
    }

    pub fn now(&self) -> Millis {
        (self.clock)().saturating_add_signed(self.least.load(Relaxed))
    }

    pub fn expected(&self) -> Expected {
        let known = *self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let expected =
            |(most, step)| Expected { now: (self.clock)().saturating_add_signed(most), step };
        known.map(expected).unwrap_or_default()
    }

    /// Notes that Redis's clock showed `theirs` at some moment since ours showed `asked`. A slow
    /// answer only widens the bounds, so it is never taken for a step.
    pub fn observe(&self, asked: Millis, theirs: Millis) {
        let (least, most) = (theirs as i64 - (self.clock)() as i64, theirs as i64 - asked as i64);
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let went_back = most + MIN_STEP <= self.least.swap(least, Relaxed);
        let step = match *known {
            Some((before, _)) if (MIN_STEP..=MAX_STEP as i64).contains(&(least - before)) => {
                let length = (least - before) as Millis;
                tracing::warn!(by_ms = length, "Redis's clock has been stepped forward");
                Step { from: theirs - length, length }
            }
            Some((_, step)) if !went_back && theirs < step.from + step.length + MAX_STEP => step,
            _ => Step::default(),
        };
        *known = Some((most, step));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicU64;

    use super::*;

    const HOUR: Millis = 3_600_000;

    /// Ours shows 1 s, and has just seen Redis's show ten hours.
    fn drift() -> (Arc<AtomicU64>, Drift) {
        let ours = Arc::new(AtomicU64::new(1000));
        let shared = ours.clone();
        let drift = Drift::new(Arc::new(move || shared.load(Relaxed)));
        drift.observe(1000, 10 * HOUR);
        (ours, drift)
    }

    #[test]
    fn a_step_is_remembered_until_the_clock_is_set_back() {
        let (ours, drift) = drift();
        let step = Step { from: 10 * HOUR, length: HOUR };
        drift.observe(1000, 11 * HOUR);
        ours.store(1500, Relaxed);
        drift.observe(1500, 11 * HOUR + 500);
        assert_eq!(drift.expected(), Expected { now: 11 * HOUR + 500, step });
        drift.observe(1500, 10 * HOUR + 500);
        assert_eq!(drift.expected().step, Step::default());
    }

    #[test]
    fn a_stall_on_either_side_is_no_step() {
        for answered_after in [0, 60_000] {
            let (ours, drift) = drift();
            ours.store(61_000, Relaxed);
            drift.observe(1000, 10 * HOUR + answered_after);
            assert_eq!(drift.expected().step, Step::default());
            drift.observe(61_000, 10 * HOUR + 60_000);
            assert_eq!(
                drift.expected(),
                Expected { now: 10 * HOUR + 60_000, ..Default::default() }
            );
        }
    }
}
