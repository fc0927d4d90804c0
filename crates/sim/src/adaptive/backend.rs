//! A backend: one queue, and workers of which some go away for a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Setup;

pub struct Backend {
    setup: Setup,
    /// When each busy worker is done, in microseconds.
    busy: BinaryHeap<Reverse<u64>>,
    /// When the latest call leaves the queue.
    last_start: u64,
}

impl Backend {
    pub fn new(setup: Setup) -> Self {
        Self { setup, busy: BinaryHeap::new(), last_start: 0 }
    }

    /// The latency in milliseconds of a call that comes now, or `None` if the queue is too long to
    /// take it. `effort` is its work as a multiple of the usual.
    pub fn call(&mut self, now_ms: f64, effort: f64) -> Option<f64> {
        let now = (now_ms * 1000.0) as u64;
        let mut start = now.max(self.last_start);
        let service_ms = loop {
            let capacity = self.setup.capacity_at(start / 1_000_000);
            let workers = (capacity * self.setup.base_latency_ms / 1000.0).floor().max(1.0);
            match self.busy.peek() {
                Some(&Reverse(done)) if done <= start || self.busy.len() >= workers as usize => {
                    start = start.max(done);
                    self.busy.pop();
                }
                _ => break 1000.0 * workers / capacity,
            }
        };
        self.last_start = start;
        let wait_ms = (start - now) as f64 / 1000.0;
        (wait_ms <= self.setup.max_queue_ms).then(|| {
            self.busy.push(Reverse(start + (1000.0 * service_ms * effort) as u64));
            wait_ms + service_ms * effort
        })
    }
}
