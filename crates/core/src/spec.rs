use std::fmt;

use serde::{Deserialize, Serialize};
use weir_api::MAX_AMOUNT;

use crate::Millis;

/// Names a counter: a keyed hash of its rule's identity and the values that the rule counts by.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Serialize, Deserialize,
)]
pub struct Key(pub [u8; Self::BYTES]);

impl Key {
    /// Among a billion counters, the chance that any two have one key is two in a billion.
    pub const BYTES: usize = 11;

    /// Another key that belongs to this one, for a purpose.
    pub fn derive(self, purpose: impl Serialize) -> Self {
        Self(
            *blake3::hash(&crate::to_bytes(&(self, purpose)))
                .as_bytes()
                .first_chunk()
                .expect("a hash has 32 bytes"),
        )
    }

    /// The key's own for a time, such as the end of a calendar period. Doing it again undoes it.
    pub fn at(self, time: Millis) -> Self {
        let mut key = self;
        key.0.iter_mut().rev().zip(time.to_le_bytes()).for_each(|(byte, mask)| *byte ^= mask);
        key
    }
}

/// For maps from keys. A key is a cryptographic hash already, so a quick, seeded one is safe here.
pub type KeyHasher = foldhash::fast::RandomState;

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

/// How usage fades with time. Token and leaky buckets count alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Meter {
    Fixed,
    Counter,
    Log,
    Bucket,
    /// One day, week or month: a single fixed window from the epoch, as long as it takes to reach
    /// that period's end. Each period has a counter of its own, so none inherits debt.
    Calendar,
}

impl Meter {
    /// Whether usage is forgotten all at once when its window ends.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed | Self::Calendar)
    }
}

/// What other regions have to do with a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Sharing {
    /// Nothing.
    Local,
    /// Their usage is added to ours.
    Global,
    /// They hold part of the right to spend.
    Exact,
}

/// The terms of one counter. Cells and frames carry it, so replication needs no rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Spec {
    pub meter: Meter,
    pub sharing: Sharing,
    pub window: Millis,
    /// At least 1: a limit of 0 is denied without a counter.
    pub limit: u64,
    /// The most that fits at once: a bucket's burst, or a region's fixed share of a sliding counter.
    /// Otherwise it is the limit.
    pub capacity: u64,
    /// The most unused allowance that is saved for later.
    pub rollover: u64,
}

impl Spec {
    /// The longest window, and the longest that a full bucket may take to drain: 100 years.
    pub const MAX_PERIOD: Millis = 36_525 * 86_400_000;

    /// Whether the arithmetic on these terms stays in range.
    pub fn is_sound(&self) -> bool {
        let amounts = 1..=MAX_AMOUNT;
        amounts.contains(&self.limit)
            && amounts.contains(&self.capacity)
            && self.rollover <= MAX_AMOUNT
            && self.window > 0
            && self.period()
                <= if self.meter == Meter::Calendar {
                    8 * Self::MAX_PERIOD
                } else {
                    Self::MAX_PERIOD
                }
    }

    /// The stretch of time that one replicated total covers. Totals older than the previous slot
    /// are dropped, so a bucket's slot is long enough for any link.
    pub fn slot(&self) -> Millis {
        if self.meter == Meter::Bucket { self.window.max(1000) } else { self.window }
    }

    /// The stretch of time that one loan covers: whole windows, enough for any usage to fade.
    pub fn period(&self) -> Millis {
        self.window.saturating_mul(self.capacity.div_ceil(self.limit))
    }

    /// The time that a counter goes by. A check that was sent in a calendar period is decided in
    /// it, though it may reach the store a moment after.
    pub fn time(&self, now: Millis) -> Millis {
        if self.meter == Meter::Calendar { now.min(self.window - 1) } else { now }
    }

    /// When the period that holds `time` ends.
    pub fn period_end(&self, time: Millis) -> Millis {
        let period = self.period();
        (time / period + 1) * period
    }

    /// When an admission at `time` has surely stopped counting.
    pub fn horizon(&self, time: Millis) -> Millis {
        self.period_end(time) + if self.meter.is_fixed() { 0 } else { self.period() }
    }
}
