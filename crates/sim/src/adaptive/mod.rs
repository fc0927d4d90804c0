//! Three regions in front of one backend, whose capacity drops and returns.

mod backend;

use std::ops::Range;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use weir_api::{Check, Feedback};
use weir_core::rules::{KeySecret, RuleSet};
use weir_experiment::{AdaptiveReport, Rate, Scenario, Scope, Second, Traffic};
use weir_replicator::local_links;

use crate::node::Node;
use crate::world::{EPOCH, conditions};
use backend::Backend;

const OUTAGE_S: Range<usize> = 20..100;
const DURATION_S: usize = 170;
/// The healthy backend's capacity, and the traffic offered, as multiples of the limit.
const CAPACITY: f64 = 1.25;
const OFFERED: f64 = 1.5;

/// The `adaptive` scenario.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Calls a second. The floor is a fiftieth of it.
    pub limit: u64,
    pub target_latency_ms: f64,
    pub base_latency_ms: f64,
    /// The backend fails a call that would queue for longer.
    pub max_queue_ms: f64,
    /// The part of the capacity that is left during the outage.
    pub left: f64,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            limit: 400,
            target_latency_ms: 200.0,
            base_latency_ms: 50.0,
            max_queue_ms: 30_000.0,
            left: 0.25,
        }
    }
}

impl Setup {
    /// # Panics
    /// If the limit and the target make no valid rule.
    pub fn simulate(self, seed: u64) -> AdaptiveReport {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let timeline =
            runtime.expect("a runtime without I/O needs nothing").block_on(self.play(seed));
        AdaptiveReport::new(seed, self.target_latency_ms, OUTAGE_S, timeline)
    }

    fn capacity_at(&self, second: u64) -> f64 {
        let left = if OUTAGE_S.contains(&(second as usize)) { self.left } else { 1.0 };
        CAPACITY * self.limit as f64 * left
    }

    async fn play(self, seed: u64) -> Vec<Second> {
        let Self { limit, target_latency_ms: target, .. } = self;
        let rate = Rate::PerSecond(OFFERED * limit as f64);
        let scenario = Scenario {
            traffic: vec![Traffic::steady(rate, [0.5, 0.3, 0.2])],
            duration_ms: 1000 * DURATION_S as u64,
            ..Scenario::default()
        };
        let rules = format!(
            "- {{name: db, limit: {limit}, window: 1, adaptive: {{target_latency: {target}ms, floor: {}}}}}",
            limit / 50
        );
        let (mut random, mut wires, mut nodes) =
            (ChaCha8Rng::seed_from_u64(seed), Vec::new(), Vec::new());
        let links = local_links(scenario.regions.len(), seed << 16, |from, to| {
            let (wire, end) = watch::channel(conditions(&scenario, from, to, None));
            wires.push(wire);
            end
        });
        for (index, link) in links.into_iter().enumerate() {
            let mut node =
                Node::new(&scenario, Scope::Global, index, EPOCH, link, &|memory| memory)
                    .expect("the default scenario is valid");
            let rules = RuleSet::parse(&rules, &node.regions, &KeySecret::new(""));
            node.service.set_rules(rules.expect("the rule is valid"));
            node.set_replicating(true);
            // Real servers do not take their steps at the same instant.
            let (limiter, phase) = (node.limiter.clone(), random.random_range(0..1000));
            tokio::spawn(async move {
                sleep(Duration::from_millis(phase)).await;
                limiter.upkeep(index as u64).await;
            });
            nodes.push(node);
        }

        let (start, mut backend) = (Instant::now(), Backend::new(self));
        let efforts = rand_distr::Gamma::new(4.0, 0.25).expect("the shape and scale are positive");
        let second = |at| Second { capacity: self.capacity_at(at as u64), ..Second::default() };
        let mut timeline: Vec<Second> = (0..DURATION_S).map(second).collect();
        for arrival in scenario.arrivals(seed) {
            sleep_until(start + Duration::from_millis(arrival.at_ms)).await;
            let limiter = nodes[arrival.region].limiter.clone();
            let decision = limiter.check(&Check::default()).await.expect("the check is valid");
            let now = &mut timeline[arrival.at_ms as usize / 1000];
            now.limit = decision.quota.expect("the rule matches every check").limit as f64;
            if !decision.allowed {
                continue;
            }
            now.admitted += 1.0;
            let latency_ms = backend.call(arrival.at_ms as f64, random.sample(efforts));
            let end_ms = arrival.at_ms + latency_ms.unwrap_or(0.0) as u64;
            match (timeline.get_mut(end_ms as usize / 1000), latency_ms) {
                (Some(end), Some(latency)) => {
                    end.served += 1.0;
                    end.latency_ms += (latency - end.latency_ms) / end.served;
                }
                (Some(end), None) => end.failed += 1.0,
                (None, _) => {}
            }
            tokio::spawn(async move {
                sleep_until(start + Duration::from_millis(end_ms)).await;
                let feedback =
                    Feedback { rules: vec!["db".into()], latency_ms, failed: latency_ms.is_none() };
                limiter.feedback(&feedback).expect("the rule exists");
            });
        }
        timeline
    }
}
