//! A limit that follows what a backend can take.
//!
//! A backend that queues or sheds is working flat out, so the calls that it completes then are its
//! capacity. The controller cuts until the strain is over, brings the traffic back to a little under
//! that capacity, and then probes for more: gently at first, and faster once that has gone well.
//!
//! It compares calls only with calls, so it needs to know neither the number of keys, nor how much
//! of the limit is used, nor what part of the calls is reported.

use serde::{Deserialize, Serialize};

use crate::Millis;

/// The part of a strained backend's capacity that it is sent afterwards.
const HEADROOM: f64 = 0.88;
/// A latency that will pass the target within this many steps is acted on now.
const FORESIGHT: f64 = 4.0;
/// A rise of fewer standard errors than this is taken for chance.
const CHANCE: f64 = 6.0;
/// A latency that falls by this part in a step shows a queue being worked off, and needs no cut.
const DRAINING: f64 = 0.1;
/// A queue of this many milliseconds halves the limit at each step.
const HALVING_QUEUE: f64 = 500.0;
/// Fewer failures than this are taken for the backend's usual ones.
const USUAL_FAILURES: f64 = 0.05;
/// Feedback is a step or two old, so each step makes up only this much of a shortfall.
const GAIN: f64 = 0.38;
/// The most by which one step multiplies the limit, with feedback and without any.
const MAX_RISE: f64 = 1.7;
const BLIND_RISE: f64 = 1.1;
/// Silence within this many steps of a cut may be a backend that hangs, so the limit stays.
const BLIND_WAIT: u32 = 5;
/// Each calm step asks for this much more, which finds the same capacity again within `PATIENCE`.
const PROBE: f64 = 0.008;
/// After this many calm steps the capacity must have grown, and each step adds `HASTE` to the probe.
const PATIENCE: u32 = 28;
const HASTE: f64 = 0.025;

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
    /// The last step's mean latency and successful calls.
    latency: Option<f64>,
    served: f64,
    /// The successful calls a step to steer for.
    goal: f64,
    /// Steps since the last cut.
    calm: u32,
}

impl Default for Controller {
    fn default() -> Self {
        Self { factor: 1.0, latency: None, served: 0.0, goal: 0.0, calm: PATIENCE }
    }
}

impl Adaptive {
    /// How often the controller takes a step.
    pub const STEP: Millis = 1000;

    pub fn limit(&self, limit: u64, factor: f64) -> u64 {
        ((limit as f64 * factor).round() as u64).clamp(self.floor.min(limit), limit)
    }

    pub fn step(&self, state: Controller, sample: Sample, limit: u64) -> Controller {
        let target = self.target_latency as f64;
        let latency = (sample.timed > 0).then(|| sample.latency / sample.timed as f64);
        let level = latency.unwrap_or(0.0);
        let rise = latency.zip(state.latency).map_or(0.0, |(now, before)| now - before);
        // The standard error of a mean, as a part of it: latencies spread about half as widely.
        let error = 0.5 / (sample.timed.max(1) as f64).sqrt();
        let is_slow = level > target * (1.0 + error);
        let soon_slow = rise > CHANCE * error * (level - rise) && level + FORESIGHT * rise > target;
        let served = sample.calls.saturating_sub(sample.failed) as f64;
        let failures = sample.failed as f64 / sample.calls.max(1) as f64;
        let is_failing = failures > USUAL_FAILURES;

        let mut next = Controller { latency, served, ..state };
        let change = if is_slow && rise < -DRAINING * level && !is_failing {
            1.0
        } else if is_slow || soon_slow || is_failing {
            // One step alone may be chance, or the backend may have been idle for a part of it.
            let before = if state.calm == 0 { state.served } else { state.goal };
            (next.goal, next.calm) = (HEADROOM * served.max(before), 0);
            let queue = (level - target).max(rise).max(0.0);
            let cut = (1.0 - failures) / (1.0 + queue / HALVING_QUEUE);
            // The step after a cut still shows the time before it.
            cut.min(if state.calm == 0 { 1.0 - 4.0 * PROBE } else { HEADROOM })
        } else {
            next.calm = state.calm.saturating_add(1);
            let haste = HASTE * f64::from(next.calm.saturating_sub(PATIENCE));
            next.goal = if haste > 0.0 { served } else { state.goal * (1.0 + PROBE) };
            if sample.calls == 0 {
                if next.calm > BLIND_WAIT { BLIND_RISE } else { 1.0 }
            } else {
                // A slow backend's feedback is older still.
                let gain = GAIN / (1.0 + 2.0 * level / Self::STEP as f64);
                ((1.0 + PROBE + haste) * (next.goal / served).max(1.0).powf(gain)).min(MAX_RISE)
            }
        };
        // A factor of 0 could never rise again.
        let least = self.floor.max(1) as f64 / limit.max(1) as f64;
        Controller { factor: (state.factor * change).max(least).min(1.0), ..next }
    }
}
