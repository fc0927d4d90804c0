use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;
use smallvec::SmallVec;
use weir_api::MAX_AMOUNT;

use super::address::{self, IP_ADDRESS};
use super::values::parse_amount;
use super::{Definition, Request, Scope, Window, calendar};
use crate::{Key, Meter, Millis, Regions, Sharing, Spec};

/// Keys the hash that names counters, so that nobody without it can tell whose a counter is.
#[derive(Clone)]
pub struct KeySecret([u8; 32]);

impl KeySecret {
    pub fn new(secret: &str) -> Self {
        Self(blake3::derive_key("weir counter keys, version 1", secret.as_bytes()))
    }

    /// A digest of `value` that only holders of the secret can make.
    pub fn digest(&self, value: &impl serde::Serialize) -> [u8; 32] {
        *blake3::keyed_hash(&self.0, &crate::to_bytes(value)).as_bytes()
    }
}

/// An attribute that a rule cannot use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("attributes: {attribute}: must be {expected}")]
pub struct BadAttribute {
    pub attribute: String,
    pub expected: &'static str,
}

/// One limit of a rule, as it applies in this region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// As the rule states it, for all regions.
    pub whole: u64,
    /// As answers show it. 0 blocks.
    pub limit: u64,
    pub spec: Spec,
    /// This region's share of the capacity, under `exact`.
    pub share: u64,
}

/// What a request asks of a rule's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The same in every calendar period.
    pub customer: Key,
    pub key: Key,
    pub terms: Terms,
    pub cost: u64,
    /// The window's length, for answers.
    pub window: Millis,
}

/// A rule, made ready for one region.
#[derive(Debug)]
pub struct Rule {
    pub name: Arc<str>,
    pub definition: Definition,
    /// Names the rule as a whole, as [`Rule::key`] names one of its counters.
    pub own_key: Key,
    hash_key: [u8; 32],
    zone: TimeZone,
    terms: Terms,
    tiers: BTreeMap<String, Terms>,
}

impl Terms {
    /// The terms for a limit that was worked out at run time. One that is too small to be shared
    /// out blocks.
    pub fn nearest(rule: &Definition, limit: u64, regions: &Regions) -> Self {
        Self::new(rule, limit, regions)
            .or_else(|_| Self::new(rule, 0, regions))
            .expect("a limit of 0 is always valid")
    }

    /// The rule's terms for a `limit`, which scales its burst too. On failure, names the field.
    pub fn new(
        rule: &Definition,
        mut limit: u64,
        regions: &Regions,
    ) -> Result<Self, (&'static str, String)> {
        let whole = limit;
        let scaled = |burst: u64| {
            (u128::from(burst) * u128::from(limit) / u128::from(rule.limit.max(1)))
                .clamp(1, MAX_AMOUNT.into())
        };
        let capacity = rule.burst.filter(|_| limit > 0).map_or(limit, |burst| scaled(burst) as u64);
        let sharing = match rule.scope {
            Scope::Global if regions.count() > 1 => Sharing::Global,
            Scope::Exact if regions.count() > 1 => Sharing::Exact,
            _ => Sharing::Local,
        };
        let window = if let Window::Every(window) = rule.window { window } else { 1 };
        let mut spec =
            Spec { meter: rule.meter(), sharing, window, limit, capacity, rollover: rule.rollover };
        if limit == 0 {
            return Ok(Self { whole, limit, spec, share: 0 });
        }
        if rule.scope == Scope::RegionalShare {
            let count = regions.count() as u64;
            if let Some((field, amount)) = [("limit", limit), ("burst", capacity)]
                .into_iter()
                .find(|(_, amount)| *amount < count)
            {
                let cause = format!(
                    "of {amount} is too small to give each of {count} regions a share of 1; raise it, or use scope: exact"
                );
                return Err((field, cause));
            }
            (limit, spec.capacity) = (regions.own_share(limit), regions.own_share(capacity));
            spec.rollover = regions.own_share(spec.rollover);
            // A sliding counter needs the whole limit to know how far it may round down.
            if spec.meter != Meter::Counter {
                spec.limit = limit;
            }
        }
        if !spec.is_sound() {
            return Err((
                "burst",
                "is so large that the bucket would take over 100 years to drain".into(),
            ));
        }
        Ok(Self {
            whole,
            limit,
            spec,
            share: if sharing == Sharing::Exact { regions.own_share(capacity) } else { 0 },
        })
    }
}

impl Rule {
    pub fn new(
        definition: Definition,
        regions: &Regions,
        secret: &KeySecret,
    ) -> Result<Self, (&'static str, String)> {
        let tier = |(name, limit): (&String, &u64)| {
            let terms = Terms::new(&definition, *limit, regions);
            Ok((
                name.clone(),
                terms.map_err(|(field, cause)| ("tiers", format!("{name}: {field} {cause}")))?,
            ))
        };
        let hash_key = secret.digest(&definition.identity());
        Ok(Self {
            name: definition.name().into(),
            own_key: Key::default().derive(hash_key),
            hash_key,
            zone: definition
                .timezone
                .as_deref()
                .and_then(|name| TimeZone::get(name).ok())
                .unwrap_or(TimeZone::UTC),
            terms: Terms::new(&definition, definition.limit, regions)?,
            tiers: definition
                .tiers
                .iter()
                .flat_map(|tiers| &tiers.limits)
                .map(tier)
                .collect::<Result<_, _>>()?,
            definition,
        })
    }

    /// A segment of the path that the rule names, or else one of the request's attributes.
    pub fn attribute<'a>(&self, name: &str, request: &'a Request) -> Option<&'a str> {
        let captured =
            |path| self.definition.endpoint.iter().find_map(|pattern| pattern.capture(name, path));
        request.path.as_deref().and_then(captured).or_else(|| request.check.attributes.get(name))
    }

    /// The attributes that the rule's endpoints make of a path.
    pub fn captured_names(&self) -> impl Iterator<Item = &str> {
        self.definition.endpoint.iter().flat_map(super::path::Pattern::names)
    }

    /// Whether the rule applies to a request whose endpoint matches.
    pub(super) fn applies(&self, request: &Request) -> bool {
        let Definition { method: methods, when, unless, .. } = &self.definition;
        let covers = |given: &str, method: &str| {
            given.eq_ignore_ascii_case(method)
                || method == "GET" && given.eq_ignore_ascii_case("HEAD")
        };
        let given = request.check.method.as_deref().unwrap_or_default();
        let attribute = |name: &str| self.attribute(name, request);
        (methods.is_empty()
            || given.is_empty() && !request.check.rules.is_empty()
            || methods.iter().any(|method| covers(given, method)))
            && when.as_ref().is_none_or(|when| when.holds(attribute))
            && !unless.as_ref().is_some_and(|unless| unless.holds(attribute))
    }

    /// The values that the rule counts by, in the order of their names. `None` for each one missing.
    pub fn key_values<'a>(
        &'a self,
        request: &'a Request,
    ) -> impl Iterator<Item = Option<Cow<'a, str>>> {
        self.definition.key.iter().map(|name| {
            let value = self.attribute(name, request)?;
            Some(if name == IP_ADDRESS { address::key(value) } else { value.into() })
        })
    }

    /// Names the counter for these values. Each has its length in front, so no two lists join alike.
    pub fn key<'a>(&self, values: impl Iterator<Item = Option<Cow<'a, str>>>) -> Option<Key> {
        let mut input = SmallVec::<[u8; 128]>::new();
        for value in values {
            let value = value?;
            input.extend_from_slice(&(value.len() as u32).to_le_bytes());
            input.extend_from_slice(value.as_bytes());
        }
        Some(Key(*blake3::keyed_hash(&self.hash_key, &input)
            .as_bytes()
            .first_chunk()
            .expect("a hash has 32 bytes")))
    }

    /// The terms for a request's tier.
    pub fn terms(&self, request: &Request) -> Terms {
        let tier =
            self.definition.tiers.as_ref().and_then(|tiers| self.attribute(&tiers.by, request));
        *tier.and_then(|tier| self.tiers.get(tier)).unwrap_or(&self.terms)
    }

    /// Reads an attribute that the rule may name, and that the request may have.
    fn read<T>(
        &self,
        name: Option<&str>,
        request: &Request,
        expected: &'static str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>, BadAttribute> {
        let given = name.and_then(|name| Some((name, self.attribute(name, request)?)));
        given
            .map(|(name, value)| {
                parse(value).ok_or_else(|| BadAttribute { attribute: name.into(), expected })
            })
            .transpose()
    }

    /// `None` if the request lacks the attribute that the cost comes from.
    pub fn cost(&self, request: &Request) -> Result<Option<u64>, BadAttribute> {
        match self.definition.cost_from.as_deref() {
            None => Ok(Some(request.check.cost)),
            name => self.read(name, request, "a whole number from 0 to 999999999999999", |text| {
                parse_amount(text).ok()
            }),
        }
    }

    /// What the request multiplies the limit by, if anything.
    pub fn scale(&self, request: &Request) -> Result<Option<f64>, BadAttribute> {
        let parse =
            |text: &str| text.parse().ok().filter(|scale: &f64| scale.is_finite() && *scale >= 0.0);
        self.read(
            self.definition.scale_by.as_deref(),
            request,
            "a number that is not negative",
            parse,
        )
    }

    /// The calendar period that holds `time`, if the rule has a calendar window.
    pub fn period(
        &self,
        request: &Request,
        time: impl FnOnce() -> Millis,
    ) -> Result<Option<Range<Millis>>, BadAttribute> {
        let Window::Calendar(calendar) = self.definition.window else { return Ok(None) };
        let expected = "a date such as 2026-01-31, or a day of the month";
        let anchor =
            self.read(self.definition.anchor.as_deref(), request, expected, calendar::anchor_day)?;
        Ok(Some(calendar.period(time(), &self.zone, anchor.unwrap_or(1))))
    }
}

impl Claim {
    /// A claim on `customer`'s counter, or on the one for a calendar `period`.
    pub fn new(customer: Key, mut terms: Terms, cost: u64, period: Option<Range<Millis>>) -> Self {
        let Some(Range { start, end }) = period else {
            return Self { customer, key: customer, terms, cost, window: terms.spec.window };
        };
        terms.spec.window = end;
        Self { customer, key: customer.at(end), terms, cost, window: end - start }
    }
}
