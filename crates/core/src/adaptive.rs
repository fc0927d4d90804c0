//! A limit that follows what a backend can take.
//!
//! A backend that queues or sheds is working flat out, so the calls that it completes then are its
//! capacity. The controller cuts until the strain is over, brings the traffic back to a little under
//! that capacity, and then probes for more: gently at first, and faster once that has gone well.
//!
//! Feedback is old: by the time that a report takes, and by the latency itself. So a correction
//! counts the changes that have yet to show, and a slow backend is probed more slowly.
//!
//! It compares calls only with calls, so it needs to know neither the number of keys, nor how much
//! of the limit is used, nor what part of the calls is reported.

use serde::{Deserialize, Serialize};

use crate::Millis;

/// The part of a strained backend's capacity that it is sent afterwards.
const HEADROOM: f64 = 0.9;
/// The steps that a report takes to reach the controller, on average.
const REPORT_LAG: f64 = 0.5;
/// The usual latency is the mean over about this many times the target.
const MEMORY: f64 = 1.5;
/// A rise that would pass the target if it happened this many more times is acted on now.
const FORESIGHT: f64 = 2.0;
/// A rise of fewer standard errors than this is taken for chance.
const CHANCE: f64 = 3.0;
/// A latency that falls by this part in a step shows a queue being worked off, and needs no cut.
const DRAINING: f64 = 0.125;
/// Each this many milliseconds of queue halve the limit.
const HALVING_QUEUE: f64 = 400.0;
/// Strain that outlasts a cut takes at least this much more at each step.
const MIN_CUT: f64 = 0.05;
/// Fewer failures than this are taken for the backend's usual ones.
const USUAL_FAILURES: f64 = 0.05;
/// A change takes about this many of the backend's latencies to show in full.
const SETTLING: f64 = 3.0;
/// One step's count is noisy, so each makes up only this much of a shortfall.
const GAIN: f64 = 0.28;
/// The most by which one step multiplies the limit, with feedback and without any.
const MAX_RISE: f64 = 1.7;
const BLIND_RISE: f64 = 1.1;
/// Silence within this many steps of a cut may be a backend that hangs, so the limit stays.
const BLIND_WAIT: u32 = 5;
/// Each calm step asks for this much more, which finds a quick backend's capacity again.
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
    /// The factor that the calls now being reported were admitted under: `factor`, lagging.
    felt: f64,
    /// The recent mean latency, up to the target, and the number of calls that it rests on.
    usual: f64,
    weight: f64,
    /// The last step's mean latency, or 0, and its successful calls.
    latency: f64,
    served: f64,
    /// The successful calls a step to steer for.
    goal: f64,
    /// Steps since the last cut.
    calm: u32,
}

impl Default for Controller {
    fn default() -> Self {
        Self {
            factor: 1.0,
            felt: 1.0,
            usual: 0.0,
            weight: 0.0,
            latency: 0.0,
            served: 0.0,
            goal: 0.0,
            calm: PATIENCE,
        }
    }
}

impl Controller {
    /// Takes in a step's feedback, without acting on it.
    fn observe(self, sample: Sample, target: f64) -> Self {
        let timed = sample.timed as f64;
        let latency = sample.latency / timed.max(1.0);
        let weight = timed + self.weight * (1.0 - 1.0 / (1.0 + MEMORY * steps(target)));
        Self {
            felt: self.felt + (self.factor - self.felt) / (1.0 + REPORT_LAG + steps(latency)),
            usual: self.usual + (latency.min(target) - self.usual) * timed / weight.max(1.0),
            weight,
            latency,
            served: sample.calls.saturating_sub(sample.failed) as f64,
            ..self
        }
    }
}

fn steps(milliseconds: f64) -> f64 {
    milliseconds / Adaptive::STEP as f64
}

impl Adaptive {
    /// How often the controller takes a step.
    pub const STEP: Millis = 1000;

    pub fn limit(&self, limit: u64, factor: f64) -> u64 {
        ((limit as f64 * factor).round() as u64).clamp(self.floor.min(limit), limit)
    }

    pub fn step(&self, state: Controller, sample: Sample, limit: u64) -> Controller {
        let target = self.target_latency as f64;
        let mut next = state.observe(sample, target);
        let (latency, served, timed) = (next.latency, next.served, sample.timed as f64);
        // The standard error of a mean, as a part of it: latencies spread about half as widely.
        let error = 0.5 / timed.max(1.0).sqrt();
        // The first few calls to end are the quick ones, and no measure for the rest.
        let rise = if state.weight > timed / 2.0 { latency - state.usual } else { 0.0 };
        let is_rising = rise > CHANCE * error * state.usual;
        let is_slow =
            latency > target * (1.0 + error) || (is_rising && latency + FORESIGHT * rise > target);
        let failures = sample.failed as f64 / sample.calls.max(1) as f64;
        let is_failing = failures > USUAL_FAILURES;
        let was_cut = state.calm == 0;
        let is_draining = was_cut && latency < (1.0 - DRAINING) * state.latency;
        // The change already made that this feedback does not show.
        let pending = state.factor / next.felt;
        let slowness = 1.0 + SETTLING * steps(state.usual);

        let change = if is_slow && is_draining && !is_failing {
            1.0
        } else if is_slow || is_failing {
            // One step alone may be chance, or the backend may have been idle for a part of it.
            let before = if was_cut { state.served } else { state.goal };
            (next.goal, next.calm) = (HEADROOM * served.max(before), 0);
            if was_cut && !is_failing {
                // The last calls of a queue end thinly, which is no loss of capacity.
                next.goal = next.goal.max(state.goal + (next.goal - state.goal) / slowness);
            }
            let growth = if is_rising { (latency - state.latency).max(0.0) } else { 0.0 };
            let queue = (latency - target).max(0.0) + growth;
            let cut = HEADROOM * (1.0 - failures) * (-queue / HALVING_QUEUE).exp2();
            (cut / pending.min(1.0)).min(1.0 - MIN_CUT / slowness)
        } else if is_rising {
            // A queue may be forming, long before it reaches a generous target: no time to probe.
            next.calm = state.calm.max(1);
            1.0
        } else {
            next.calm = state.calm.saturating_add(1);
            let haste = HASTE * f64::from(next.calm.saturating_sub(PATIENCE));
            let probe = 1.0 + (PROBE + haste) / slowness;
            next.goal = if haste > 0.0 { served } else { state.goal * probe };
            if sample.calls == 0 {
                if next.calm > BLIND_WAIT { BLIND_RISE } else { 1.0 }
            } else {
                let shortfall = (next.goal / (served * pending.max(1.0))).max(1.0);
                (probe * shortfall.powf(GAIN / (1.0 + steps(latency) / 2.0))).min(MAX_RISE)
            }
        };
        // A factor of 0 could never rise again.
        let least = self.floor.max(1) as f64 / limit.max(1) as f64;
        Controller { factor: (state.factor * change).max(least).min(1.0), ..next }
    }
}
