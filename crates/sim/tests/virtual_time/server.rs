//! One check server on a twin store, with a clock that the test sets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;
use weir_api::{Check, Decision};
use weir_core::rules::{KeySecret, RuleSet};
use weir_core::{Millis, Regions};
use weir_service::{Limiter, Privacy, Service};
use weir_store::{Clock, MemoryShard, Store};

use crate::twin::{Twin, programs};

/// Thursday 1 January 2099, 00:00 UTC: the start of every window that these tests use.
pub const START: Millis = 4_070_908_800_000;
pub const DAY: Millis = 86_400_000;

pub fn manual_clock() -> (Arc<AtomicU64>, Clock) {
    let time = Arc::new(AtomicU64::new(START));
    (time.clone(), Arc::new(move || time.load(Relaxed)))
}

pub struct Server {
    pub limiter: Limiter,
    pub twin: Arc<Twin>,
    service: Arc<Service>,
    time: Arc<AtomicU64>,
}

fn parse(rules: &str, regions: &Regions) -> RuleSet {
    RuleSet::parse(rules, regions, &KeySecret::new("")).unwrap()
}

impl Server {
    pub fn new(rules: &str) -> Self {
        let (time, clock) = manual_clock();
        let twin = Twin::new(&programs()[0], Arc::new(MemoryShard::new(clock.clone(), 1000)));
        let service = Service::new(
            Regions::alone(),
            parse(rules, &Regions::alone()),
            clock,
            Privacy::default(),
        );
        Self {
            limiter: Limiter::new(service.clone(), Store::new(twin.clone())),
            twin,
            service,
            time,
        }
    }

    pub fn reload(&self, rules: &str) {
        self.service.set_rules(parse(rules, self.service.regions()));
    }

    /// Sets the clock to this long after [`START`].
    pub fn at(&self, ms: Millis) -> &Self {
        self.time.store(START + ms, Relaxed);
        self
    }

    pub fn wait(&self, ms: Millis) -> &Self {
        self.time.fetch_add(ms, Relaxed);
        self
    }

    pub async fn check(&self, body: Value) -> Decision {
        self.limiter.check(&request(body)).await.unwrap()
    }

    /// How many of `times` such checks pass.
    pub async fn passes(&self, times: usize, body: Value) -> usize {
        let checks = vec![request(body); times];
        self.limiter
            .check_all(&checks)
            .await
            .unwrap()
            .iter()
            .filter(|decision| decision.allowed)
            .count()
    }

    pub async fn remaining(&self, mut body: Value) -> u64 {
        body["cost"] = 0.into();
        self.check(body).await.quota.unwrap().remaining
    }
}

pub fn request(body: Value) -> Check<'static> {
    serde_json::from_str::<Check>(&body.to_string()).unwrap().to_static()
}
