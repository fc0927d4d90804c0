use std::sync::Arc;

use arc_swap::ArcSwap;
use prometheus_client::registry::Registry;
use weir_core::Regions;
use weir_core::rules::RuleSet;
use weir_store::Clock;

use crate::denials::Denials;
use crate::fallback::Fallback;
use crate::metrics::{Metrics, RuleCollector};
use crate::policy::Policy;
use crate::waiters::Waiters;

/// What all the threads of one check server share.
pub struct Service {
    pub(crate) regions: Regions,
    pub(crate) policy: Arc<ArcSwap<Policy>>,
    pub(crate) waiters: Waiters,
    pub(crate) denials: Denials,
    pub(crate) fallback: Fallback,
    pub(crate) metrics: Metrics,
}

impl Service {
    /// `clock` times the counts that are kept while the store is down.
    pub fn new(regions: Regions, rules: RuleSet, clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            regions,
            policy: Arc::new(ArcSwap::from_pointee(Policy::new(rules, None))),
            waiters: Waiters::default(),
            denials: Denials::default(),
            fallback: Fallback::new(clock),
            metrics: Metrics::default(),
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
