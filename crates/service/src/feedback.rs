//! Feedback for `adaptive` rules.
//!
//! Every server reports what it was told. The oldest server runs each rule's controller on all the
//! reports, and the others copy its state, so that all have one limit and any can take over.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weir_api::Feedback;
use weir_core::adaptive::{Adaptive, Controller, Sample};

use crate::stripes::lock;
use crate::{Limiter, Refusal};

/// One call that hung must not outweigh all the others.
const MAX_TARGETS: f64 = 50.0;

#[derive(Default)]
pub struct AdaptiveState {
    /// The bits of 1 less the controller's factor, for checks to read without a lock.
    cut: AtomicU64,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    controller: Controller,
    /// What this server has been told and has not yet reported.
    own: Sample,
    /// What all servers have reported since the last step.
    heard: Sample,
}

impl AdaptiveState {
    pub fn factor(&self) -> f64 {
        1.0 - f64::from_bits(self.cut.load(Relaxed))
    }

    pub fn hear(&self, sample: Sample) {
        lock(&self.inner).heard += sample;
    }

    pub fn follow(&self, controller: Controller) {
        lock(&self.inner).controller = controller;
        self.cut.store((1.0 - controller.factor).to_bits(), Relaxed);
    }

    /// Takes a step if this server leads, and returns what it has to report.
    pub fn step(&self, adaptive: Adaptive, limit: u64, leads: bool) -> (Sample, Controller) {
        let mut inner = lock(&self.inner);
        let (own, mut all) = (std::mem::take(&mut inner.own), std::mem::take(&mut inner.heard));
        all += own;
        let controller =
            if leads { adaptive.step(inner.controller, all, limit) } else { inner.controller };
        drop(inner);
        self.follow(controller);
        (own, controller)
    }
}

impl Limiter {
    /// Rules that are not adaptive are passed over, so that callers need not know which are.
    pub fn feedback(&self, feedback: &Feedback) -> Result<(), Refusal> {
        if feedback.latency_ms.is_some_and(|latency| latency < 0.0) {
            return Err(Refusal::Input("latency_ms: must not be negative".into()));
        }
        if feedback.rules.is_empty() {
            return Err(Refusal::Input("rules: must name at least one rule".into()));
        }
        let policy = self.service.policy.load();
        let positions: Vec<usize> =
            feedback.rules.iter().map(|name| policy.position(name)).collect::<Result<_, _>>()?;
        for position in positions {
            let Some(adaptive) = policy.rules.all()[position].definition.adaptive else { continue };
            let latency = feedback
                .latency_ms
                .map(|latency| latency.min(MAX_TARGETS * adaptive.target_latency as f64));
            let sample = Sample {
                calls: 1,
                failed: feedback.failed.into(),
                timed: latency.is_some().into(),
                latency: latency.unwrap_or(0.0),
            };
            lock(&policy.tallies[position].adaptive.inner).own += sample;
        }
        Ok(())
    }
}
