//! What servers and replicators say about themselves each second, and the last minutes of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::adaptive::{Controller, Sample};
use weir_core::{Key, Millis, RegionId};
use weir_store::{MAX_NOTES, Store, StoreError};

use crate::bulletin::Notice;
use crate::stripes::lock;
use crate::throttles::Event;

/// A process that has not reported for this long is taken to be gone.
pub const REPORT_LASTS: Millis = 4000;
const HISTORY: Millis = 300_000;
const MAX_POINTS: usize = 100_000;
const MAX_EVENTS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerReport {
    pub region: String,
    pub started_ms: Millis,
    pub time_ms: Millis,
    /// The time since the last report.
    pub covers_ms: Millis,
    pub store_evicts: bool,
    /// Allowed, denied and degraded checks since the last report, for the busiest rules.
    pub checks: BTreeMap<Arc<str>, [u64; 3]>,
    /// Some of the throttle events since then.
    pub events: Vec<Event>,
    pub adaptive: BTreeMap<Arc<str>, (Sample, Controller)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReplicatorReport {
    pub region: String,
    pub recovered: bool,
    pub peers: Vec<PeerHealth>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PeerHealth {
    pub name: String,
    pub reachable: bool,
    #[schema(value_type = Option<u64>)]
    pub lag_ms: Option<Millis>,
    pub differs: Vec<String>,
}

impl ReplicatorReport {
    pub async fn post(self, store: &Store) -> Result<(), StoreError> {
        let (id, author, now) = (
            Key::default().derive(("replicator", &self.region)),
            RegionId::of(&self.region),
            store.now(),
        );
        store
            .board()
            .post(
                &[Notice::Replicator(self).to_note(id, 0, now, now + REPORT_LASTS, author)],
                MAX_NOTES,
            )
            .await
            .map(drop)
    }
}

/// One rule's checks in one region and second.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Point {
    #[schema(value_type = u64)]
    pub time_ms: Millis,
    pub region: String,
    pub rule: Arc<str>,
    pub allowed: u64,
    pub denied: u64,
    pub degraded: u64,
}

type Second = (Millis, String, Arc<str>);

/// The recent reports of all servers, added up.
#[derive(Default)]
pub struct Activity {
    checks: Mutex<BTreeMap<Second, [u64; 3]>>,
    events: Mutex<VecDeque<Event>>,
}

impl Activity {
    pub fn add(&self, report: &ServerReport, now: Millis) {
        let mut checks = lock(&self.checks);
        // Reports drift against the clock, so each is spread over the seconds that it covers.
        // Otherwise a chart of steady traffic would have gaps.
        let length = report.covers_ms.clamp(1, REPORT_LASTS);
        let start = report.time_ms.saturating_sub(length);
        let until =
            |count: u64, time: Millis| count * time.saturating_sub(start).min(length) / length;
        for second in (start / 1000 * 1000..report.time_ms).step_by(1000) {
            for (rule, counts) in &report.checks {
                let sums = checks.entry((second, report.region.clone(), rule.clone())).or_default();
                for (sum, count) in sums.iter_mut().zip(*counts) {
                    *sum += until(count, second + 1000) - until(count, second);
                }
            }
        }
        while checks.len() > MAX_POINTS
            || checks.first_key_value().is_some_and(|((time, ..), _)| time + HISTORY < now)
        {
            checks.pop_first();
        }
        let mut events = lock(&self.events);
        events.extend(report.events.iter().cloned());
        let surplus = events.len().saturating_sub(MAX_EVENTS);
        events.drain(..surplus);
    }

    pub fn points(&self, since: Millis) -> Vec<Point> {
        let point =
            |((time_ms, region, rule), [allowed, denied, degraded]): (&Second, &[u64; 3])| Point {
                time_ms: *time_ms,
                region: region.clone(),
                rule: rule.clone(),
                allowed: *allowed,
                denied: *denied,
                degraded: *degraded,
            };
        lock(&self.checks).iter().filter(|((time, ..), _)| *time >= since).map(point).collect()
    }

    pub fn events(&self) -> Vec<Event> {
        lock(&self.events).iter().cloned().collect()
    }
}
