//! From what support knows of a customer to that customer's counters.

use serde::Deserialize;
use utoipa::ToSchema;
use weir_api::{Attributes, Check};
use weir_core::Key;
use weir_core::rules::{Request, Rule};

use super::Event;
use crate::bulletin::{Notice, ban_id};
use crate::plan::Part;
use crate::policy::Policy;
use crate::privacy::{Customer, MAX_SHOWN_BYTES};
use crate::{Limiter, Refusal};

/// The most counters that one call looks at or resets.
const MAX_COUNTERS: usize = 200;

/// A customer, under one rule or under all that count by their attributes.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Whose<'a> {
    #[schema(examples("messages"))]
    pub rule: Option<String>,
    #[serde(default, borrow)]
    pub attributes: Attributes<'a>,
}

impl Whose<'_> {
    pub(super) fn check(&self) -> Check<'_> {
        Check { attributes: self.attributes.clone(), ..Check::default() }
    }
}

pub(super) fn parse_id(id: &str) -> Option<Key> {
    let key = Key(*u128::from_str_radix(id, 16).ok()?.to_be_bytes().last_chunk()?);
    key.to_string().eq_ignore_ascii_case(id).then_some(key)
}

impl Limiter {
    /// The customer's counters, whatever endpoints and conditions their rules have, each with the
    /// customer as it may be shown.
    pub(super) async fn counters_of<'a>(
        &self,
        policy: &'a Policy,
        name: Option<&str>,
        request: &Request<'_>,
    ) -> Result<Vec<(Part<'a>, Customer)>, Refusal> {
        let rules = policy.rules.all();
        let positions = match name {
            Some(name) => vec![policy.position(name)?],
            None => (0..rules.len()).filter(|at| !rules[*at].definition.key.is_empty()).collect(),
        };
        let (mut found, mut events, mut is_unknown) = (Vec::new(), None, false);
        for position in positions {
            let rule = &rules[position];
            let Some(mut key) = rule.key(rule.key_values(request)) else {
                if name.is_none() {
                    continue;
                }
                let key: Vec<&str> = rule.definition.key.iter().map(String::as_str).collect();
                return Err(Refusal::Input(format!(
                    "attributes: the rule counts by {}, so give a value for each",
                    key.join(" and ")
                )));
            };
            let mut customer = self.service.privacy.customer(rule, request);
            let has_fingerprint = self.keep_fingerprints(&mut customer, request);
            if has_fingerprint || may_be_cut_short(request) {
                let events = match &events {
                    Some(events) => events,
                    None => events.insert(self.all_events().await?),
                };
                match self.recall(rule, &customer, events) {
                    Some(known) => key = known,
                    None if has_fingerprint => {
                        is_unknown = true;
                        continue;
                    }
                    None => {}
                }
            }
            found.push((self.part_of(key, rule, &policy.tallies[position], request, 1)?, customer));
        }
        if found.is_empty() && is_unknown {
            return Err(Refusal::Input(
                "attributes: no recent event, override or ban has this fingerprint; give the value itself".into(),
            ));
        }
        if found.len() > MAX_COUNTERS {
            return Err(Refusal::Input(format!(
                "rule: {} rules count by these attributes, and the limit is {MAX_COUNTERS}; name one",
                found.len()
            )));
        }
        for (part, _) in found.iter_mut().filter(|(part, _)| part.rolls_over_by_calendar()) {
            self.add_rollover(part, request).await;
        }
        Ok(found)
    }

    /// A secret that was given as its fingerprint stays that. Says whether there was one.
    fn keep_fingerprints(&self, customer: &mut Customer, request: &Request) -> bool {
        let mut any = false;
        for (name, shown) in customer {
            if let Some(given) = request.check.attributes.get(name)
                && self.service.privacy.is_secret(name)
                && given.starts_with("fp:")
            {
                (*shown, any) = (given.into(), true);
            }
        }
        any
    }

    /// What is shown of a customer cannot always be hashed into their key, but whatever showed it
    /// has the key beside it.
    fn recall(&self, rule: &Rule, customer: &Customer, events: &[Event]) -> Option<Key> {
        let is_theirs = |name: &str, other: &Customer| name == &*rule.name && other == customer;
        let event = events.iter().find(|event| is_theirs(&event.rule, &event.customer));
        event.and_then(|event| parse_id(&event.customer_id)).or_else(|| {
            let mut keys = self.service.bulletin.collect(|note, notice| match notice {
                Notice::Override(entry) => is_theirs(&entry.rule, entry.customer.as_ref()?)
                    .then(|| entry.counterpart(note.id)),
                // `ban_id` is its own inverse.
                Notice::Ban(entry) => {
                    is_theirs(&entry.rule, &entry.customer).then(|| ban_id(note.id))
                }
                _ => None,
            });
            keys.pop()
        })
    }
}

/// A long value is shown up to the last whole character that fits.
fn may_be_cut_short(request: &Request) -> bool {
    let lengths = MAX_SHOWN_BYTES - 3..=MAX_SHOWN_BYTES;
    request.check.attributes.iter().any(|(_, value)| lengths.contains(&value.len()))
}
