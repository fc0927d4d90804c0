//! The five algorithms for one key, written from their definitions in exact integers.

use std::collections::VecDeque;

use crate::Algorithm;

/// A central limiter for one key. Windows are aligned to multiples of their length.
///
/// Every call brings its own limit, so counts are kept when the limit changes. A time earlier than
/// one already seen counts as that one.
///
/// ```
/// use weir_experiment::{Algorithm, Limiter};
///
/// let mut limiter = Limiter::new(Algorithm::FixedWindow, 1000);
/// assert!(limiter.admit(0, 100, 100, 100));
/// assert!(!limiter.admit(999, 1, 100, 100));
/// assert!(limiter.admit(1000, 1, 100, 100));
/// ```
#[derive(Clone, Debug)]
pub struct Limiter {
    window_ms: i64,
    now_ms: Option<i64>,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    Fixed {
        count: u128,
    },
    Sliding {
        previous: u128,
        current: u128,
    },
    Log {
        admissions: VecDeque<(i64, u64)>,
        sum: u128,
    },
    /// The level times the window's length, so that a millisecond drains a whole number: the limit.
    Bucket {
        scaled_level: u128,
    },
}

impl Limiter {
    /// # Panics
    /// If the window is empty.
    pub fn new(algorithm: Algorithm, window_ms: u64) -> Self {
        assert!(window_ms > 0, "a window lasts at least a millisecond");
        let state = match algorithm {
            Algorithm::FixedWindow => State::Fixed { count: 0 },
            Algorithm::SlidingCounter => State::Sliding { previous: 0, current: 0 },
            Algorithm::SlidingLog => State::Log { admissions: VecDeque::new(), sum: 0 },
            Algorithm::TokenBucket | Algorithm::LeakyBucket => State::Bucket { scaled_level: 0 },
        };
        Self { window_ms: window_ms as i64, now_ms: None, state }
    }

    /// Charges the cost if it fits. Only a bucket looks at `burst`.
    pub fn admit(&mut self, now_ms: i64, cost: u64, limit: u64, burst: u64) -> bool {
        if self.room(now_ms, limit, burst) < cost {
            return false;
        }
        match &mut self.state {
            State::Fixed { count } | State::Sliding { current: count, .. } => {
                *count += u128::from(cost);
            }
            State::Log { admissions, sum } => {
                admissions.push_back((self.now_ms.unwrap_or(now_ms), cost));
                *sum += u128::from(cost);
            }
            State::Bucket { scaled_level } => {
                *scaled_level += u128::from(cost) * self.window_ms as u128;
            }
        }
        true
    }

    /// The largest cost that would be admitted now.
    pub fn room(&mut self, now_ms: i64, limit: u64, burst: u64) -> u64 {
        let now_ms = self.advance(now_ms, limit);
        let window = self.window_ms as u128;
        let (used, capacity) = match self.state {
            State::Fixed { count: used } | State::Log { sum: used, .. } => (used, limit),
            State::Sliding { previous, current } => {
                let elapsed = now_ms.rem_euclid(self.window_ms) as u128;
                (previous * (window - elapsed) / window + current, limit)
            }
            State::Bucket { scaled_level } => (scaled_level.div_ceil(window), burst),
        };
        u128::from(capacity).saturating_sub(used) as u64
    }

    /// Lets time pass, and returns the time reached. A bucket drains at `limit` for all the time
    /// since the last call, so call this with the old limit at the moment that it changes.
    pub fn advance(&mut self, now_ms: i64, limit: u64) -> i64 {
        let before_ms = self.now_ms.unwrap_or(now_ms);
        let now_ms = *self.now_ms.insert(now_ms.max(before_ms));
        let turns = now_ms.div_euclid(self.window_ms) - before_ms.div_euclid(self.window_ms);
        match &mut self.state {
            State::Fixed { .. } | State::Sliding { .. } if turns == 0 => {}
            State::Fixed { count } => *count = 0,
            State::Sliding { previous, current } => {
                *previous = if turns == 1 { *current } else { 0 };
                *current = 0;
            }
            State::Log { admissions, sum } => {
                let expired = |&mut (at_ms, _): &mut (i64, u64)| at_ms + self.window_ms <= now_ms;
                while let Some((_, cost)) = admissions.pop_front_if(expired) {
                    *sum -= u128::from(cost);
                }
            }
            State::Bucket { scaled_level } => {
                let drained = u128::from(now_ms.abs_diff(before_ms)) * u128::from(limit);
                *scaled_level = scaled_level.saturating_sub(drained);
            }
        }
        now_ms
    }
}
