//! Answering "why was I throttled?".

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_api::Reason;
use weir_core::cell::Cell;
use weir_core::replication::Ledger;
use weir_core::rules::{Request, Scope, address_key};
use weir_core::{Millis, Sharing};
use weir_store::StoreError;

use super::whose::parse_id;
use super::{BanRecord, Errand, Event, Listed, Override, Whose};
use crate::bulletin::{Notice, ban_id};
use crate::plan::Part;
use crate::privacy::Customer;
use crate::standing::Standing;
use crate::{Limiter, Refusal};

const MAX_EVENTS: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Inspection {
    pub counters: Vec<Counter>,
    pub events: Vec<Event>,
    /// The regions whose usage may be out of date, because this one does not hear them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_touch: Vec<String>,
}

/// One of a customer's counters, as this region sees it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Counter {
    pub rule: Arc<str>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub customer: Customer,
    pub limit: u64,
    /// Why `limit` is not the one that the rule states, for people to read.
    pub limit_note: Option<String>,
    #[schema(value_type = u64)]
    pub window_ms: Millis,
    pub remaining: u64,
    #[schema(value_type = u64)]
    pub reset_ms: Millis,
    /// Why one more would be denied, if it would.
    pub reason: Option<Reason>,
    /// What each region has used: of a shared counter, in the current window. `None` for a region
    /// that did not answer.
    pub used: BTreeMap<String, Option<u64>>,
    /// What a shared counter still counts of its usage before the current window.
    pub carried: u64,
    /// Overshoot that is being repaid.
    pub debt: u64,
    /// Unused allowance that was saved.
    pub saved: u64,
    pub overrides: Vec<Listed<Override>>,
    pub ban: Option<Listed<BanRecord>>,
}

/// A counter keeps the limit of its latest check but not the attributes behind it, so this names all
/// that can bear on it.
fn limit_note(part: &Part, is_overridden: bool) -> Option<String> {
    let rule = &part.rule.definition;
    let causes = [
        is_overridden.then(|| "an override".into()),
        rule.tiers
            .as_ref()
            .filter(|_| !is_overridden)
            .map(|tiers| format!("their {} (tiers)", tiers.by)),
        rule.scale_by.as_ref().map(|attribute| format!("their {attribute} (scale_by)")),
        rule.adaptive.map(|_| "the backend's health (adaptive)".into()),
        (rule.scope == Scope::RegionalShare).then(|| "this region's share".into()),
    ];
    let causes: Vec<String> = causes.into_iter().flatten().collect();
    (part.claim.terms.limit != rule.limit && !causes.is_empty()).then(|| {
        format!("The rule's limit is {}; this one depends on {}.", rule.limit, causes.join(" and "))
    })
}

impl Limiter {
    pub async fn inspect(&self, whose: &Whose<'_>) -> Result<Inspection, Refusal> {
        let (policy, check) = (self.service.policy.load_full(), whose.check());
        let request = Request::new(&check);
        let found = self.counters_of(&policy, whose.rule.as_deref(), &request).await?;
        let (mut parts, customers): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut counters = Vec::new();
        for (part, customer) in parts.iter_mut().zip(customers) {
            counters.push(self.counter(part, customer).await?);
        }
        let regions = &self.service.regions;
        let is_local = |part: &&Part| part.claim.terms.spec.sharing == Sharing::Local;
        let keys: Vec<_> = parts.iter().filter(is_local).map(|part| part.claim.key).collect();
        if !keys.is_empty() {
            let answers =
                self.await_errand(self.send_errand(Errand { reset: false, keys }).await?).await;
            for (index, (_, counter)) in
                parts.iter().zip(&mut counters).filter(|(part, _)| is_local(part)).enumerate()
            {
                let used = answers
                    .iter()
                    .map(|answer| answer.as_ref().and_then(|usage| usage.0.get(index).copied()));
                counter.used = used
                    .enumerate()
                    .map(|(region, used)| (regions.name(region).into(), used))
                    .collect();
            }
        }
        let mut events = self.all_events().await?;
        events.retain(|event| {
            parts.iter().any(|part| parse_id(&event.customer_id) == Some(part.claim.customer))
        });
        events.truncate(MAX_EVENTS);
        Ok(Inspection { counters, events, out_of_touch: self.out_of_touch() })
    }

    /// It only reads: support need not know the customer's tier, and must not change their counter.
    async fn counter(
        &self,
        part: &mut Part<'_>,
        customer: Customer,
    ) -> Result<Counter, StoreError> {
        let (service, key) = (&*self.service, part.claim.key);
        let mut read = self.store.shard(key).read(&[key]).await?;
        let moment = read.header.moment(read.now);
        let (stored, terms) = (read.cells.pop().flatten(), &mut part.claim.terms);
        let varies =
            part.rule.definition.tiers.is_some() || part.rule.definition.scale_by.is_some();
        let is_overridden =
            service.bulletin.about(part.rule, part.claim.customer, || read.now).0.is_some();
        if let Some(cell) = stored.as_ref().filter(|_| varies && !is_overridden) {
            (terms.limit, terms.spec) = (cell.spec.limit, cell.spec);
            terms.share = cell.rights.as_ref().map_or(0, |rights| rights.share);
        }
        let cell = (terms.limit > 0).then(|| {
            let mut cell = stored.unwrap_or_else(|| Cell::new(terms.spec, read.now));
            cell.touch(moment);
            cell.adopt(terms.spec, terms.share);
            cell
        });
        part.peek = true;
        let mut standing = cell.as_ref().map_or(Standing::unknown(part), |cell| {
            let reachable = service.regions.peers().collect();
            let checked = weir_store::Checked {
                admitted: false,
                recovered: moment.recovered,
                reachable,
                cells: Default::default(),
            };
            Standing::of(part, cell, &checked, &service.regions)
        });
        let spec = part.claim.terms.spec;
        let is_shared = spec.sharing != Sharing::Local;
        let taken = if is_shared { spec.capacity.saturating_sub(standing.remaining) } else { 0 };
        if part.banned.is_some() {
            standing = Standing::denied(Reason::Banned, part.banned);
        }
        let (regions, own) = (&service.regions, service.regions.own_id());
        let ledger = cell
            .as_ref()
            .map(|cell| (Ledger::of(cell, own).with_own(cell, own), cell.time / cell.spec.slot()));
        let used = |region| {
            ledger.as_ref().map_or(0, |(ledger, slot)| ledger.used_by(regions.id(region), *slot))
        };
        let merged = cell.as_ref().and_then(|cell| cell.merged.as_deref());
        let debt = merged.map_or(0, |merged| merged.debt + merged.excess);
        let listed = |id| service.bulletin.read(id, |notice| Some((id, notice.clone())));
        let as_ban = |(id, notice)| {
            if let Notice::Ban(entry) = notice { Some(Listed::new(id, entry)) } else { None }
        };
        Ok(Counter {
            rule: part.rule.name.clone(),
            customer,
            limit: part.claim.terms.limit,
            limit_note: limit_note(part, is_overridden),
            window_ms: part.claim.window,
            remaining: standing.remaining,
            reset_ms: standing.reset,
            reason: standing.denial.map(|denial| denial.reason),
            used: (0..regions.count())
                .map(|region| (regions.name(region).into(), Some(used(region))))
                .collect(),
            carried: taken.saturating_sub(debt + (0..regions.count()).map(used).sum::<u64>()),
            debt,
            saved: cell.as_ref().map_or(0, |cell| {
                cell.saved
                    + if part.rolls_over_by_calendar() {
                        cell.spec.capacity.saturating_sub(part.claim.terms.limit)
                    } else {
                        0
                    }
            }),
            overrides: [part.claim.customer, part.rule.own_key]
                .into_iter()
                .flat_map(|owner| service.bulletin.overrides_of(owner, read.now))
                .collect(),
            ban: listed(ban_id(part.claim.customer))
                .filter(|_| part.banned.is_some())
                .and_then(as_ban),
        })
    }

    /// Recent throttle events, the newest first. `customer` is any one value that a rule counts by:
    /// as it was sent, or its fingerprint.
    pub async fn events(
        &self,
        customer: Option<&str>,
        rule: Option<&str>,
    ) -> Result<Vec<Event>, Refusal> {
        if let Some(name) = rule {
            self.service.policy.load().position(name)?;
        }
        let spellings_of = |value: &str| {
            [value.into(), self.service.privacy.fingerprint(value), address_key(value).into_owned()]
        };
        // The other commands take `name=value`, and a value may have `=` in it too.
        let spellings = customer.map(|text| {
            let values = [text].into_iter().chain(text.split_once('=').map(|(_, value)| value));
            values.flat_map(spellings_of).collect::<Vec<_>>()
        });
        let mut events = self.all_events().await?;
        events.retain(|event| {
            rule.is_none_or(|rule| rule == &*event.rule)
                && spellings.as_ref().is_none_or(|spellings| {
                    event.customer.values().any(|value| spellings.contains(value))
                })
        });
        events.truncate(MAX_EVENTS);
        Ok(events)
    }

    /// This region's history, and the sample that the other regions' servers report.
    pub(super) async fn all_events(&self) -> Result<Vec<Event>, StoreError> {
        let regions = &self.service.regions;
        let own = self.store.board().events().await?;
        let others = self
            .service
            .activity
            .events()
            .into_iter()
            .filter(|event| event.region != regions.name(regions.own()));
        let mut events: Vec<Event> = own
            .iter()
            .filter_map(|event| serde_json::from_slice(event).ok())
            .chain(others)
            .collect();
        events.sort_by_key(|event| Reverse(event.time_ms));
        Ok(events)
    }
}
