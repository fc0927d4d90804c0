//! Resets, overrides and bans. Each reaches every region, and is logged where it was made.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use weir_api::{Attributes, MAX_AMOUNT};
use weir_core::ban::Sentence;
use weir_core::cell::Cell;
use weir_core::replication::Ledger;
use weir_core::rules::{Request, Terms, parse_duration};
use weir_core::{Key, Millis, Regions, Sharing, Spec};

use super::whose::parse_id;
use super::{BanRecord, BanSet, Errand, Override, OverrideSet, Reset, Whose};
use crate::bulletin::{Notice, ban_id};
use crate::privacy::Customer;
use crate::{Limiter, Refusal};

const MAX_REASON_BYTES: usize = 500;
/// Of one customer or rule. Each check looks through them.
const MAX_OVERRIDES: usize = 32;
const MAX_LISTED: usize = 10_000;
/// Long enough for a server to hear of a change that another in its region has made.
const NEWS_ARRIVES: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetOverride<'a> {
    #[schema(examples("messages"))]
    pub rule: String,
    /// Without any, the override is for the whole rule.
    #[serde(default, borrow)]
    pub attributes: Attributes<'a>,
    pub limit: u64,
    /// A time such as `2027-01-31T09:00:00Z`, or how long from now.
    pub start: Option<String>,
    /// A time, or how long after the start.
    pub end: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetBan<'a> {
    #[schema(examples("messages"))]
    pub rule: String,
    #[serde(borrow)]
    pub attributes: Attributes<'a>,
    /// A time, or how long from now.
    #[schema(examples("10m"))]
    pub end: String,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Override,
    Ban,
}

/// An override or a ban, with the id by which it is taken back.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Listed<T> {
    pub id: String,
    #[serde(flatten)]
    pub entry: T,
}

impl<T> Listed<T> {
    pub(crate) fn new(id: Key, entry: T) -> Self {
        Self { id: id.to_string(), entry }
    }
}

fn moment(field: &str, text: &str, from: Millis) -> Result<Millis, Refusal> {
    let absolute = text
        .trim()
        .parse::<jiff::Timestamp>()
        .ok()
        .and_then(|time| time.as_millisecond().try_into().ok());
    let cause = || {
        format!(
            "{field}: must be a time with its zone, such as 2027-01-31T09:00:00Z, or a duration such as 2h"
        )
    };
    absolute
        .or_else(|| Some(from + parse_duration(text).ok()?))
        .ok_or_else(|| Refusal::Input(cause()))
}

fn end(text: &str, start: Millis, now: Millis) -> Result<Millis, Refusal> {
    let end = moment("end", text, start)?;
    if end > start.max(now) {
        Ok(end)
    } else {
        Err(Refusal::Input("end: must be in the future, and after the start".into()))
    }
}

fn reason(reason: Option<&String>) -> Result<Option<String>, Refusal> {
    if reason.is_some_and(|reason| reason.len() > MAX_REASON_BYTES) {
        return Err(Refusal::Input(format!(
            "reason: is longer than the limit of {MAX_REASON_BYTES} bytes"
        )));
    }
    Ok(reason.cloned())
}

/// Whether any region has usage on a shared counter. An `exact` one's load is only this region's.
fn is_used(cell: &Cell, regions: &Regions) -> bool {
    let (own, slot) = (regions.own_id(), cell.time / cell.spec.slot());
    let ledger = Ledger::of(cell, own).with_own(cell, own);
    let first = if cell.spec.meter.is_fixed() { slot } else { slot.saturating_sub(1) };
    let has_used = |region| (first..=slot).any(|slot| ledger.used_by(regions.id(region), slot) > 0);
    cell.load(cell.spec.capacity as i64) > 0 || (0..regions.count()).any(has_used)
}

impl Limiter {
    /// Forgives a customer's usage and debt in every region.
    pub async fn reset(&self, whose: &Whose<'_>) -> Result<Reset, Refusal> {
        let (policy, check) = (self.service.policy.load_full(), whose.check());
        let (request, regions) = (Request::new(&check), &self.service.regions);
        let found = self.counters_of(&policy, whose.rule.as_deref(), &request).await?;
        let (mut local, mut used) = (Vec::new(), Vec::new());
        for (part, customer) in &found {
            let key = part.claim.key;
            let mut read = self.store.shard(key).read(&[key]).await?;
            // Under the counter's own terms: support does not know the customer's tier.
            match read.cells.pop().flatten() {
                _ if part.claim.terms.spec.sharing == Sharing::Local => local.push(key),
                Some(cell) => {
                    used.extend(is_used(&cell.at(read.now), regions).then_some(key));
                    self.store.adjust(key, cell.spec, regions, |draft| draft.reset()).await?
                }
                None => {}
            }
            self.service.denials.forget(key);
            tracing::info!(rule = &*part.rule.name, customer = %json!(customer), "reset a counter");
        }
        if !local.is_empty() {
            let errand = self.send_errand(Errand { reset: true, keys: local.clone() }).await?;
            let answers = self.await_errand(errand).await;
            for (index, key) in local.into_iter().enumerate() {
                // A region that has not answered may have usage, and will forgive it.
                let mut loads = answers.iter().map(|answer| answer.as_ref()?.0.get(index));
                used.extend(loads.any(|load| load != Some(&0)).then_some(key));
            }
        }
        let rules = |is_used| {
            let parts = found.iter().filter(|(part, _)| used.contains(&part.claim.key) == is_used);
            parts.map(|(part, _)| part.rule.name.clone()).collect()
        };
        let banned = found.iter().filter(|(part, _)| part.banned.is_some());
        Ok(Reset {
            reset: rules(true),
            unused: rules(false),
            banned: banned.map(|(part, _)| part.rule.name.clone()).collect(),
            out_of_touch: self.out_of_touch(),
        })
    }

    async fn one_customer(
        &self,
        rule: &str,
        attributes: &Attributes<'_>,
    ) -> Result<(Key, Customer), Refusal> {
        let (policy, whose) =
            (self.service.policy.load_full(), Whose { rule: None, attributes: attributes.clone() });
        let check = whose.check();
        let request = Request::new(&check);
        let (part, customer) = self.counters_of(&policy, Some(rule), &request).await?.remove(0);
        if part.rule.definition.key.is_empty() {
            return Err(Refusal::Input(
                "attributes: the rule has no `key`, so it has no customers".into(),
            ));
        }
        Ok((part.claim.customer, customer))
    }

    /// It replaces only an override of the same rule and customer that has the same start, or like
    /// it has none. Counts are kept.
    pub async fn set_override(&self, set: &SetOverride<'_>) -> Result<OverrideSet, Refusal> {
        let (policy, now) = (self.service.policy.load_full(), self.store.now());
        let rule = &policy.rules.all()[policy.position(&set.rule)?];
        if set.limit > MAX_AMOUNT {
            return Err(Refusal::Input(format!("limit: must be at most {MAX_AMOUNT}")));
        }
        Terms::new(&rule.definition, set.limit, &self.service.regions)
            .map_err(|(field, cause)| Refusal::Input(format!("limit: a {field} {cause}")))?;
        // An empty value is a mistake, and must not turn one customer's override into everyone's.
        let (owner, customer) = match set.attributes == Attributes::default() {
            true => (rule.own_key, None),
            false => self
                .one_customer(&set.rule, &set.attributes)
                .await
                .map(|(id, customer)| (id, Some(customer)))?,
        };
        let start_ms = set.start.as_deref().map(|text| moment("start", text, now)).transpose()?;
        let end_ms =
            set.end.as_deref().map(|text| end(text, start_ms.unwrap_or(now), now)).transpose()?;
        let entry = Override {
            rule: set.rule.clone(),
            customer,
            limit: set.limit,
            set_ms: now,
            start_ms: start_ms.filter(|start| *start > now),
            end_ms,
            reason: reason(set.reason.as_ref())?,
        };
        let id = entry.counterpart(owner);
        let others = self.service.bulletin.overrides_of(owner, now);
        let replaced = others.iter().find(|other| other.entry.start_ms == entry.start_ms);
        if replaced.is_none() && others.len() >= MAX_OVERRIDES {
            return Err(Refusal::Input(format!(
                "start: there are already {MAX_OVERRIDES} overrides in force or to come here; take one back"
            )));
        }
        self.post(id, Notice::Override(entry.clone()), end_ms.unwrap_or(now + Spec::MAX_PERIOD))
            .await?;
        tracing::info!(%id, change = %json!(entry), "set an override");
        Ok(OverrideSet {
            id: id.to_string(),
            entry,
            replaced: replaced.map(|old| old.entry.clone()),
            out_of_touch: self.out_of_touch(),
        })
    }

    pub async fn set_ban(&self, set: &SetBan<'_>) -> Result<BanSet, Refusal> {
        let ((key, customer), now) =
            (self.one_customer(&set.rule, &set.attributes).await?, self.store.now());
        let sentence = Sentence {
            until: end(&set.end, now, now)?,
            ..self.service.bulletin.sentence(key).unwrap_or_default()
        };
        let entry = BanRecord {
            rule: set.rule.clone(),
            customer,
            sentence,
            reason: reason(set.reason.as_ref())?,
        };
        self.post(ban_id(key), Notice::Ban(entry.clone()), sentence.until).await?;
        tracing::info!(id = %ban_id(key), change = %json!(entry), "set a ban");
        Ok(BanSet { id: ban_id(key).to_string(), entry, out_of_touch: self.out_of_touch() })
    }

    /// Takes back an override, or lifts a ban and clears its record. Says whether there was one.
    pub async fn withdraw(&self, kind: Kind, id: &str) -> Result<bool, Refusal> {
        let Some(id) = parse_id(id) else {
            return Ok(false);
        };
        // It may have been set on another server a moment ago.
        if self.service.bulletin.read(id, |_| Some(())).is_none() {
            tokio::time::sleep(NEWS_ARRIVES).await;
        }
        let now = self.store.now();
        let (old, new) = match self.service.bulletin.read(id, |notice| Some(notice.clone())) {
            Some(Notice::Override(old)) if kind == Kind::Override => {
                (json!(old), Notice::Withdrawn)
            }
            Some(Notice::Ban(old)) if kind == Kind::Ban && old.sentence.until > now => (
                json!(old),
                Notice::Ban(BanRecord { sentence: Sentence { until: now, offences: 0 }, ..old }),
            ),
            _ => return Ok(false),
        };
        self.post(id, new, now + 60_000).await?;
        tracing::info!(%id, change = %old, "took back an override or a ban");
        Ok(true)
    }

    /// Those that are in force or still to come.
    pub fn overrides(&self) -> Vec<Listed<Override>> {
        let now = self.store.now();
        self.list(|notice| {
            if let Notice::Override(entry) = notice
                && entry.end_ms.is_none_or(|end| end > now)
            {
                Some(entry.clone())
            } else {
                None
            }
        })
    }

    pub fn bans(&self) -> Vec<Listed<BanRecord>> {
        let now = self.store.now();
        self.list(|notice| {
            if let Notice::Ban(entry) = notice
                && entry.sentence.until > now
            {
                Some(entry.clone())
            } else {
                None
            }
        })
    }

    /// The newest first.
    fn list<T>(&self, pick: impl Fn(&Notice) -> Option<T>) -> Vec<Listed<T>> {
        let mut all = self
            .service
            .bulletin
            .collect(|note, notice| Some((note.stamp, Listed::new(note.id, pick(notice)?))));
        all.sort_by_key(|(stamp, _)| std::cmp::Reverse(*stamp));
        all.into_iter().take(MAX_LISTED).map(|(_, listed)| listed).collect()
    }
}
