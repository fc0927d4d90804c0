//! A limit that follows what a backend can take.

use serde::{Deserialize, Serialize};

use crate::Millis;

/// The latency that the controller steers for, as a part of the target.
const AIM: f64 = 0.6;
/// A queue is worked off over about this many milliseconds.
const SETTLE: f64 = 4000.0;
/// Feedback is a step or two old, so each step corrects only this much of what it sees.
const GAIN: f64 = 0.5;
/// Fewer failures than this are taken for the backend's usual ones.
const USUAL_FAILURES: f64 = 0.05;
/// After this many calm steps in a row the limit rises faster with each.
const PATIENCE: u32 = 5;

/// A rule's `adaptive`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Adaptive {
    pub target_latency: Millis,
    pub floor: u64,
}

/// Feedback, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub calls: u64,
    pub failed: u64,
    /// The calls that came with a latency, and its sum.
    pub timed: u64,
    pub latency: f64,
}

impl std::ops::AddAssign for Sample {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.timed += other.timed;
        self.latency += other.latency;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Controller {
    /// The part of the rule's limit that is in force.
    pub factor: f64,
    latency: Option<f64>,
    calm: u32,
}

impl Default for Controller {
    fn default() -> Self {
        Self { factor: 1.0, latency: None, calm: 0 }
    }
}

impl Adaptive {
    /// How often the controller takes a step.
    pub const STEP: Millis = 1000;

    pub fn limit(&self, limit: u64, factor: f64) -> u64 {
        ((limit as f64 * factor).round() as u64).clamp(self.floor.min(limit), limit)
    }

    /// While a backend queues, its latency grows each second by the part of a second that it is sent
    /// too much. So the slope says how far off the limit is, and the level how much has queued.
    pub fn step(&self, state: Controller, sample: Sample, limit: u64) -> Controller {
        let target = self.target_latency as f64;
        let latency = (sample.timed > 0).then(|| sample.latency / sample.timed as f64);
        let rise = latency.zip(state.latency).map_or(0.0, |(now, before)| now - before);
        let level = latency.unwrap_or(0.0);
        let failures = sample.failed as f64 / sample.calls.max(1) as f64;

        let is_calm = level <= target && rise < 0.05 * target && failures <= USUAL_FAILURES;
        let calm = if is_calm { state.calm.saturating_add(1) } else { 0 };
        let excess = GAIN * (rise / Self::STEP as f64 + (level - AIM * target) / SETTLE);
        let mut change = (1.0 / (1.0 + excess.max(-0.1))).max(0.5);
        if failures > USUAL_FAILURES {
            change = change.min(1.0 - GAIN * failures);
        } else if is_calm {
            change = change.max(1.0) + (0.01 * f64::from(calm.saturating_sub(PATIENCE))).min(0.1);
        } else if level > target && rise > -0.05 * target {
            change = change.min(0.9);
        }
        let least = self.floor as f64 / limit.max(1) as f64;
        Controller { factor: (state.factor * change).max(least).min(1.0), latency, calm }
    }
}
