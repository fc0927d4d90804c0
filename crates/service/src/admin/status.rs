//! The whole deployment at a glance, from the reports that reach this server.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::Millis;

use super::Point;
use crate::bulletin::Notice;
use crate::privacy::Customer;
use crate::{Limiter, ReplicatorReport};

const MAX_RULES: usize = 1000;
const MOST_THROTTLED: usize = 20;
const THROTTLED_WITHIN: Millis = 300_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The region that answers.
    pub region: String,
    #[schema(value_type = u64)]
    pub now_ms: Millis,
    pub store_available: bool,
    pub regions: Vec<RegionStatus>,
    pub rule_count: usize,
    /// The first thousand.
    pub rules: Vec<RuleStatus>,
    pub checks: Vec<Point>,
    /// In the last five minutes, from the sampled events.
    pub most_throttled: Vec<Throttled>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RegionStatus {
    pub name: String,
    pub share: u32,
    /// Those heard from lately. Reports pass through the region's store, so none come while it is down.
    pub servers: usize,
    pub store_evicts: bool,
    pub replicator: Option<ReplicatorReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleStatus {
    pub name: Arc<str>,
    pub key: Vec<String>,
    /// The attribute that a look-up needs besides the key, to find the customer's month.
    pub anchor: Option<String>,
    pub limit: u64,
    pub window: String,
    pub algorithm: String,
    pub scope: String,
    pub shadow: bool,
    pub rollover: u64,
    pub tiers: Option<TiersStatus>,
    pub scale_by: Option<String>,
    pub ban: Option<BanStatus>,
    pub adaptive: Option<AdaptiveStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TiersStatus {
    pub by: String,
    pub limits: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BanStatus {
    pub after: u64,
    pub within_ms: u64,
    pub for_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdaptiveStatus {
    /// The limit that the rule has now.
    pub limit: u64,
    pub floor: u64,
    pub target_latency_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Throttled {
    pub rule: Arc<str>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub customer: Customer,
    pub denials: u64,
}

impl Limiter {
    /// With the checks of each second from `since` on.
    pub fn status(&self, since: Millis) -> Status {
        let (service, now) = (&*self.service, self.store.now());
        let (regions, policy, servers) =
            (&service.regions, service.policy.load(), service.bulletin.servers(now));
        let replicators = self.replicators(now);
        let region = |index| {
            let name = regions.name(index);
            let own = || servers.iter().filter(|(_, report)| report.region == name);
            RegionStatus {
                name: name.into(),
                share: regions.weight(index),
                servers: own().count(),
                store_evicts: own().any(|(_, report)| report.store_evicts),
                replicator: replicators.iter().find(|report| report.region == name).cloned(),
            }
        };
        let rules = policy.rules.all().iter().zip(&policy.tallies).take(MAX_RULES).map(
            |(rule, tallies)| {
                let definition = &rule.definition;
                RuleStatus {
                    name: rule.name.clone(),
                    key: definition.key.iter().cloned().collect(),
                    anchor: definition.anchor.clone(),
                    limit: definition.limit,
                    window: definition.window.to_string(),
                    algorithm: definition.algorithm().to_string(),
                    scope: definition.scope.to_string(),
                    shadow: definition.shadow,
                    rollover: definition.rollover,
                    tiers: definition.tiers.as_ref().map(|tiers| TiersStatus {
                        by: tiers.by.clone(),
                        limits: tiers.limits.clone(),
                    }),
                    scale_by: definition.scale_by.clone(),
                    ban: definition.ban.map(|ban| BanStatus {
                        after: ban.after,
                        within_ms: ban.within,
                        for_ms: ban.first,
                    }),
                    adaptive: definition.adaptive.map(|adaptive| AdaptiveStatus {
                        limit: adaptive.limit(definition.limit, tallies.adaptive.factor()),
                        floor: adaptive.floor,
                        target_latency_ms: adaptive.target_latency,
                    }),
                }
            },
        );
        Status {
            region: regions.name(regions.own()).into(),
            now_ms: now,
            store_available: self.store.health().available,
            regions: (0..regions.count()).map(region).collect(),
            rule_count: policy.rules.all().len(),
            rules: rules.collect(),
            checks: service.activity.points(since),
            most_throttled: self.most_throttled(now),
        }
    }

    fn replicators(&self, now: Millis) -> Vec<ReplicatorReport> {
        self.service.bulletin.collect(|note, notice| match notice {
            Notice::Replicator(report) if note.expires_at > now => Some(report.clone()),
            _ => None,
        })
    }

    /// The regions that this one does not hear: all the others, if it has no replicator.
    pub(crate) fn out_of_touch(&self) -> Vec<String> {
        let (regions, reports) = (&self.service.regions, self.replicators(self.store.now()));
        let own = reports.iter().filter(|report| report.region == regions.name(regions.own()));
        let heard: Vec<_> =
            own.flat_map(|report| &report.peers).filter(|peer| peer.reachable).collect();
        let peers = regions.peers().map(|peer| regions.name(peer));
        peers.filter(|name| heard.iter().all(|peer| peer.name != *name)).map(Into::into).collect()
    }

    fn most_throttled(&self, now: Millis) -> Vec<Throttled> {
        let mut denials = BTreeMap::new();
        for event in self
            .service
            .activity
            .events()
            .into_iter()
            .filter(|event| !event.shadow && event.time_ms + THROTTLED_WITHIN > now)
        {
            *denials.entry((event.rule, event.customer)).or_default() += event.denials;
        }
        let mut all: Vec<Throttled> = denials
            .into_iter()
            .map(|((rule, customer), denials)| Throttled { rule, customer, denials })
            .collect();
        all.sort_by_key(|throttled| Reverse(throttled.denials));
        all.truncate(MOST_THROTTLED);
        all
    }
}
