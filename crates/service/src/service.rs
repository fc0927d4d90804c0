use std::sync::Arc;

use arc_swap::ArcSwap;
use prometheus_client::registry::Registry;
use weir_core::Regions;
use weir_core::rules::RuleSet;
use weir_store::Clock;

use crate::Privacy;
use crate::activity::Activity;
use crate::bulletin::Bulletin;
use crate::denials::Denials;
use crate::fallback::Fallback;
use crate::metrics::{Metrics, RuleCollector};
use crate::policy::Policy;
use crate::throttles::Throttles;
use crate::waiters::Waiters;

/// What all the threads of one check server share.
pub struct Service {
    pub(crate) regions: Regions,
    pub(crate) policy: Arc<ArcSwap<Policy>>,
    pub(crate) waiters: Waiters,
    pub(crate) denials: Denials,
    pub(crate) fallback: Fallback,
    pub(crate) metrics: Metrics,
    pub(crate) bulletin: Bulletin,
    pub(crate) throttles: Throttles,
    pub(crate) activity: Activity,
    pub(crate) privacy: Privacy,
    /// One for each value of a byte of a counter's key.
    pub(crate) turns: Vec<tokio::sync::Mutex<()>>,
}

impl Service {
    /// `clock` times the counts that are kept while the store is down.
    pub fn new(regions: Regions, rules: RuleSet, clock: Clock, privacy: Privacy) -> Arc<Self> {
        Arc::new(Self {
            regions,
            policy: Arc::new(ArcSwap::from_pointee(Policy::new(rules, None))),
            waiters: Waiters::default(),
            denials: Denials::default(),
            fallback: Fallback::new(clock),
            metrics: Metrics::default(),
            bulletin: Bulletin::default(),
            throttles: Throttles::default(),
            activity: Activity::default(),
            privacy,
            turns: (0..=u8::MAX).map(|_| Default::default()).collect(),
        })
    }

    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    /// Checks under way finish with the rules that they began with.
    pub fn set_rules(&self, rules: RuleSet) {
        self.policy.store(Arc::new(Policy::new(rules, Some(&self.policy.load()))));
    }

    pub fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
        registry.register_collector(Box::new(RuleCollector(self.policy.clone())));
    }
}
