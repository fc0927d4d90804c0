//! Sends feedback in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use weir_api::Feedback;

use crate::Client;

/// Reports beyond this many at once are dropped: a sample steers as well as the whole.
const MAX_REPORTS: usize = 256;

#[derive(Clone)]
pub struct Reporter(Arc<Shared>);

struct Shared {
    client: Client,
    rules: Vec<String>,
    places: Semaphore,
    is_failing: AtomicBool,
}

/// Reports when it is dropped, so that a request which is abandoned for being slow counts too.
pub struct Stopwatch {
    shared: Arc<Shared>,
    runtime: Handle,
    started: Instant,
    failed: bool,
}

impl Reporter {
    pub fn new(client: Client, rules: Vec<String>) -> Self {
        let places = Semaphore::new(MAX_REPORTS);
        Self(Arc::new(Shared { client, rules, places, is_failing: false.into() }))
    }

    pub fn start(&self) -> Stopwatch {
        let (runtime, started) = (Handle::current(), Instant::now());
        Stopwatch { shared: self.0.clone(), runtime, started, failed: false }
    }
}

impl Stopwatch {
    pub fn stop(mut self, failed: bool) {
        self.failed = failed;
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let (shared, failed) = (self.shared.clone(), self.failed);
        let latency_ms = Some(self.started.elapsed().as_secs_f64() * 1000.0);
        self.runtime.spawn(async move {
            let Ok(_place) = shared.places.try_acquire() else { return };
            let feedback = Feedback { rules: shared.rules.clone(), latency_ms, failed };
            let sent = shared.client.feedback(&feedback).await;
            if let (false, Err(error)) = (shared.is_failing.swap(sent.is_err(), Relaxed), sent) {
                tracing::warn!(%error, "Weir does not take feedback");
            }
        });
    }
}
