//! One simulated region: a clock, a store, a check server and a replicator.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use weir_core::rules::{KeySecret, RuleSet};
use weir_core::{Millis, Regions};
use weir_experiment::{Scenario, Scope};
use weir_replicator::{Link, Metrics, Replicator};
use weir_service::{Limiter, Privacy, Service};
use weir_store::{Clock, MemoryShard, Shard, Store};

/// Puts something between a region and its store: a twin to compare with, or a fault on purpose.
pub type Wrap<'a> = &'a dyn Fn(Arc<MemoryShard>) -> Arc<dyn Shard>;

pub struct Node {
    pub regions: Regions,
    pub clock: Clock,
    pub skew: Arc<AtomicI64>,
    pub memory: Arc<MemoryShard>,
    pub limiter: Limiter,
    pub metrics: Metrics,
    pub service: Arc<Service>,
    store: Store,
    limit: u64,
    link: Arc<Mutex<Link>>,
    replicator: Option<AbortOnDropHandle<()>>,
    sessions: u64,
}

pub fn rules(
    scenario: &Scenario,
    scope: Scope,
    limit: u64,
    regions: &Regions,
) -> Result<RuleSet, String> {
    let rule = scenario.rule;
    let mut fields = format!(
        "limit: {limit}, window: {}ms, algorithm: {}, scope: {scope}",
        rule.window_ms, rule.algorithm
    );
    if let Some(burst) = rule.burst.filter(|_| rule.algorithm.is_bucket()) {
        fields += &format!(", burst: {burst}");
    }
    if scope == Scope::Exact {
        fields += &format!(", max_wait: {}ms", rule.max_wait_ms);
    }
    let parsed = RuleSet::parse(
        &format!("- {{name: rule, key: key, {fields}}}"),
        regions,
        &KeySecret::new(""),
    );
    parsed.map_err(|mistakes| format!("under {scope}, the rule's {}", mistakes[0].cause))
}

impl Node {
    /// Its clock shows `start` now.
    pub fn new(
        scenario: &Scenario,
        scope: Scope,
        index: usize,
        start: Millis,
        link: Link,
        wrap: Wrap,
    ) -> Result<Self, String> {
        let shares = scenario.regions.iter().map(|region| (&*region.name, region.share));
        let regions = Regions::new(shares, &scenario.regions[index].name)
            .map_err(|error| error.to_string())?;

        // A clock that is set back stands still until it is right, as one that is slewed nearly does.
        let (started, skew, latest) =
            (Instant::now(), Arc::new(AtomicI64::new(0)), AtomicU64::new(0));
        let offset = skew.clone();
        let clock: Clock = Arc::new(move || {
            let now = (start + started.elapsed().as_millis() as Millis)
                .saturating_add_signed(offset.load(Relaxed));
            latest.fetch_max(now, Relaxed).max(now)
        });
        let memory = Arc::new(MemoryShard::new(clock.clone(), usize::MAX));
        let store = Store::new(wrap(memory.clone()));
        let limit = scenario.rule.limit;
        let service = Service::new(
            regions.clone(),
            rules(scenario, scope, limit, &regions)?,
            clock.clone(),
            Privacy::default(),
        );
        Ok(Self {
            limiter: Limiter::new(service.clone(), store.clone()),
            metrics: Metrics::default(),
            link: Arc::new(Mutex::new(link)),
            replicator: None,
            sessions: (index as u64) << 48,
            regions,
            clock,
            skew,
            memory,
            service,
            store,
            limit,
        })
    }

    pub fn set_limit(
        &mut self,
        scenario: &Scenario,
        scope: Scope,
        limit: u64,
    ) -> Result<(), String> {
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.service.set_rules(rules(scenario, scope, limit, &self.regions)?);
        }
        Ok(())
    }

    pub fn set_replicating(&mut self, running: bool) {
        if !running {
            self.replicator = None;
        } else if self.replicator.is_none() {
            self.sessions += 1 << 32;
            let fingerprint = watch::channel(Default::default()).1;
            let replicator = Replicator::new(
                self.store.clone(),
                self.regions.clone(),
                self.sessions,
                fingerprint,
                self.metrics.clone(),
            );
            let link = self.link.clone();
            self.replicator = Some(AbortOnDropHandle::new(tokio::spawn(async move {
                let mut link = link.lock().await;
                // It reads from the end of its peers' topics, as one on Kafka does.
                while link.inlet.try_recv().is_ok() {
                    tokio::task::yield_now().await;
                }
                replicator.run(&mut link).await;
            })));
        }
    }
}
