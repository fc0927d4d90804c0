//! From a call's descriptors to checks.

use weir_api::{Check, MAX_AMOUNT, MAX_ATTRIBUTES, MAX_TEXT_BYTES};
use weir_core::rules::Rule;
use weir_core::rules::envoy::{Domains, Levels, Limit, Unit, attribute};

use super::messages::{Descriptor, Override, RateLimitRequest};
use crate::{Refusal, Service};

const MAX_DESCRIPTORS: usize = 64;
/// An empty attribute is absent, but an entry with an empty value is counted like any other.
const EMPTY: &str = "(empty)";

/// What one descriptor asks.
pub struct Asked<'a> {
    /// For Weir's own rules.
    pub own: Check<'a>,
    /// For the rule of `limit`, or for `overriding`.
    pub listed: Check<'a>,
    /// The limit that it matches in Envoy's files.
    pub limit: Option<&'a Limit>,
    /// The limit that it brings with it, in place of all others.
    pub overriding: Option<Box<Rule>>,
    pub is_refund: bool,
}

impl Asked<'_> {
    /// The files' limit, unless the descriptor's own takes its place.
    pub fn in_force(&self) -> Option<&Limit> {
        self.limit.filter(|_| self.overriding.is_none())
    }
}

pub fn read<'a>(
    call: &'a RateLimitRequest,
    domains: &'a Domains,
    service: &Service,
) -> Result<Vec<Asked<'a>>, Refusal> {
    if !(1..=MAX_TEXT_BYTES).contains(&call.domain.len()) {
        return Err(Refusal::Input(format!("domain: must have 1 to {MAX_TEXT_BYTES} bytes")));
    }
    if !(1..=MAX_DESCRIPTORS).contains(&call.descriptors.len()) {
        return Err(Refusal::Input(format!("descriptors: there must be 1 to {MAX_DESCRIPTORS}")));
    }
    let each = call.descriptors.iter().map(|descriptor| one(call, descriptor, domains, service));
    let mut all: Vec<Asked> = each
        .collect::<Result<_, _>>()
        .map_err(|cause| Refusal::Input(format!("descriptors: {cause}")))?;

    let limits =
        all.iter().filter(|asked| asked.overriding.is_none()).flat_map(|asked| asked.limit);
    let replaced: Vec<&String> = limits.flat_map(|limit| &limit.replaces).collect();
    for asked in &mut all {
        asked.limit.take_if(|limit| limit.position.is_some() && replaced.contains(&&limit.name));
    }
    Ok(all)
}

fn one<'a>(
    call: &'a RateLimitRequest,
    descriptor: &'a Descriptor,
    domains: &'a Domains,
    service: &Service,
) -> Result<Asked<'a>, String> {
    let entries = || descriptor.entries.iter().map(|entry| (&*entry.key, entry.text()));
    if descriptor.entries.len() > MAX_ATTRIBUTES {
        return Err(format!("entries: there are more than the limit of {MAX_ATTRIBUTES}"));
    }
    // A proxy lets a request through on an error, so a long value is counted, not refused. The
    // limit on the whole message bounds it.
    let cost = descriptor.hits_addend.unwrap_or(call.hits_addend.max(1).into()).min(MAX_AMOUNT);
    let mut own = Check::default().costing(cost).with("domain", &*call.domain);
    for (key, value) in entries() {
        match key {
            "endpoint" | "path" => own.endpoint = Some(value.into()),
            "method" => own.method = Some(value.into()),
            _ => {}
        }
        own = own.with(attribute(key), value);
    }

    let limit = domains.find(&call.domain, entries());
    let (mut listed, mut overriding) = (Check::default().costing(cost), None);
    let values = entries().map(|(_, value)| if value.is_empty() { EMPTY } else { value });
    // Where there are files, a domain that they lack has no limits, not even those sent with it.
    let may_override = domains.is_empty() || domains.has(&call.domain);
    if let Some(sent) = descriptor.limit.as_ref().filter(|_| may_override) {
        let levels = entries().fold(Levels::default(), |levels, (key, _)| levels.and(Some(key)));
        for (name, value) in levels.iter().flatten().zip(values) {
            listed = listed.with(name.to_owned(), value);
        }
        overriding = Some(Box::new(overriding_rule(&call.domain, &levels, sent, service)?));
    } else if let Some(limit) = limit {
        for (name, value) in limit.levels.iter().zip(values) {
            if let Some(name) = name {
                listed = listed.with(name, value);
            }
        }
    }
    Ok(Asked { own, listed, limit, overriding, is_refund: descriptor.is_negative_hits })
}

fn overriding_rule(
    domain: &str,
    levels: &Levels,
    sent: &Override,
    service: &Service,
) -> Result<Rule, String> {
    let unit = Unit::numbered(sent.unit).ok_or("limit: unit: must be one from SECOND to YEAR")?;
    let definition =
        unit.rule(format!("{domain} override"), levels.names(), sent.requests_per_unit);
    Rule::new(definition, &service.regions, service.privacy.secret())
        .map_err(|(field, cause)| format!("limit: {field} {cause}"))
}
