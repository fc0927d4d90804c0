use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::feedback::AdaptiveState;
use crate::policy::Policy;

/// What a rule did with a check. `Degraded` is counted besides the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Allowed,
    Denied,
    /// It had room, but another rule denied.
    DeniedElsewhere,
    Skipped,
    ShadowAllowed,
    ShadowDenied,
    Degraded,
}

const OUTCOMES: [&str; 7] = [
    "allowed",
    "denied",
    "denied_elsewhere",
    "skipped",
    "shadow_allowed",
    "shadow_denied",
    "degraded",
];

/// How often one rule has had each outcome, and what it has learnt. It outlives a reload.
#[derive(Default)]
pub struct Tallies {
    counts: [AtomicU64; OUTCOMES.len()],
    pub adaptive: AdaptiveState,
}

impl Tallies {
    pub fn add(&self, outcome: Outcome) {
        self.counts[outcome as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub fn get(&self, outcome: Outcome) -> u64 {
        self.counts[outcome as usize].load(Ordering::Relaxed)
    }
}

/// Reads the tallies when scraped, so that a check looks up no labels.
pub struct RuleCollector(pub Arc<ArcSwap<Policy>>);

impl fmt::Debug for RuleCollector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("RuleCollector")
    }
}

impl Collector for RuleCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let policy = self.0.load();
        let mut family = encoder.encode_descriptor(
            "weir_decisions",
            "What each rule decided.",
            None,
            MetricType::Counter,
        )?;
        for (rule, tallies) in policy.rules.all().iter().zip(&policy.tallies) {
            for (index, (outcome, count)) in OUTCOMES.iter().zip(&tallies.counts).enumerate() {
                let count = count.load(Ordering::Relaxed);
                if count > 0 || index <= Outcome::Denied as usize {
                    let labels = [("rule", &*rule.name), ("outcome", *outcome)];
                    family
                        .encode_family(&labels)?
                        .encode_counter::<NoLabelSet, _, u64>(&count, None)?;
                }
            }
        }
        let mut family = encoder.encode_descriptor(
            "weir_adaptive_limit",
            "An adaptive rule's limit now.",
            None,
            MetricType::Gauge,
        )?;
        for (rule, tallies) in policy.rules.all().iter().zip(&policy.tallies) {
            if let Some(adaptive) = rule.definition.adaptive {
                let limit = adaptive.limit(rule.definition.limit, tallies.adaptive.factor()) as i64;
                family.encode_family(&[("rule", &*rule.name)])?.encode_gauge(&limit)?;
            }
        }
        Ok(())
    }
}

/// A check server's metrics. Their number grows only with the rules.
#[derive(Clone)]
pub struct Metrics {
    pub duration: Histogram,
    pub waits: Histogram,
    pub refused: Counter,
    pub shed: Counter,
    pub written_back: Counter,
    pub bans: Counter,
    pub store_up: Gauge,
    pub store_evicts: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            duration: Histogram::new([
                0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5,
            ]),
            waits: Histogram::new([0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0]),
            refused: Counter::default(),
            shed: Counter::default(),
            written_back: Counter::default(),
            bans: Counter::default(),
            store_up: Gauge::default(),
            store_evicts: Gauge::default(),
        }
    }
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let all = self.clone();
        let registry = registry.sub_registry_with_prefix("weir");
        registry.register(
            "call_duration_seconds",
            "Time from a call's arrival to its answer",
            all.duration,
        );
        registry.register(
            "wait_seconds",
            "Time that checks waited to borrow from other regions",
            all.waits,
        );
        registry.register(
            "refused_calls",
            "Calls refused for bad input or a missing token",
            all.refused,
        );
        registry.register("shed_connections", "Connections turned away at the limit", all.shed);
        registry.register(
            "written_back",
            "Counters whose usage during an outage has reached the store",
            all.written_back,
        );
        registry.register("bans", "Bans that this server has imposed", all.bans);
        registry.register("store_up", "1 while the store answers", all.store_up);
        registry.register(
            "store_evicts",
            "1 while Redis is set to evict keys, which resets counters",
            all.store_evicts,
        );
    }
}
