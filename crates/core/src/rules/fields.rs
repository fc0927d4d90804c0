//! Reads one rule's fields, and checks that they make sense together.

use std::collections::{BTreeMap, BTreeSet};

use super::condition::Condition;
use super::definition::Tiers;
use super::path::Pattern;
use super::values::{choose, field, parse_amount, parse_duration, parse_latency, parse_switch};
use super::{
    Algorithm, Calendar, Definition, Mistake, Node, OnMissing, OnStoreFailure, Scope, Value, Window,
};
use crate::adaptive::Adaptive;
use crate::ban::Ban;
use crate::{Meter, Millis};

/// The longest name: it is sent in headers.
const MAX_NAME_BYTES: usize = 512;
const MAX_WAIT: Millis = 10_000;
/// Those of HTTP, WebDAV and its extensions, and the caches' PURGE. The usual ones come first, to
/// be suggested before others that are as near.
const METHODS: &str = "GET POST PUT PATCH DELETE HEAD OPTIONS CONNECT TRACE QUERY PURGE ACL \
    BASELINE-CONTROL BIND CHECKIN CHECKOUT COPY LABEL LINK LOCK MERGE MKACTIVITY MKCALENDAR MKCOL \
    MKREDIRECTREF MKWORKSPACE MOVE ORDERPATCH PROPFIND PROPPATCH REBIND REPORT SEARCH UNBIND \
    UNCHECKOUT UNLINK UNLOCK UPDATE UPDATEREDIRECTREF VERSION-CONTROL";

/// Reads one field into what is being built.
pub type Reader<T> = fn(&mut T, &Node) -> Result<(), Mistake>;

fn set<T>(field: &mut T, value: Result<impl Into<T>, Mistake>) -> Result<(), Mistake> {
    value.map(|value| *field = value.into())
}

fn word(node: &Node) -> Result<String, Mistake> {
    node.read(|text| match text.len() {
        ..=MAX_NAME_BYTES if text.contains(char::is_control) => {
            Err("must not hold a control character".into())
        }
        ..=MAX_NAME_BYTES => Ok(text.into()),
        _ => Err(format!("is longer than the limit of {MAX_NAME_BYTES} bytes")),
    })
}

fn attribute(node: &Node) -> Result<String, Mistake> {
    let name = word(node)?;
    if name.contains(',') {
        return Err(node.mistake(format!(
            "{name:?} is one attribute with a comma in it; a list is written [a, b]"
        )));
    }
    Ok(name)
}

fn all<T: Ord>(
    node: &Node,
    read: impl Fn(&Node) -> Result<T, Mistake>,
) -> Result<BTreeSet<T>, Mistake> {
    node.items()?.iter().map(read).collect()
}

fn method(text: &str) -> Result<String, String> {
    if !text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(&byte)) {
        return Err(format!(
            "must be a method such as POST, or a list such as [GET, POST], not {text:?}"
        ));
    }
    let method = text.to_ascii_uppercase();
    let known = || METHODS.split_whitespace();
    if known().any(|known| known == method) {
        return Ok(method);
    }
    let nearest = known().min_by_key(|known| strsim::damerau_levenshtein(known, &method));
    Err(format!("{text:?} is not an HTTP method; did you mean {}?", nearest.unwrap_or_default()))
}

fn window(text: &str) -> Result<Window, String> {
    if let Some(calendar) = choose(text, Calendar::NAMES) {
        return Ok(Window::Calendar(calendar));
    }
    let unit = choose(text, &[("second", 1000), ("minute", 60_000), ("hour", 3_600_000)]);
    let length = unit.map_or_else(|| parse_duration(text), Ok).map_err(|cause| {
        if text.contains(|letter: char| letter.is_ascii_digit()) {
            return cause;
        }
        format!(
            "must be seconds, a duration such as 5m, or one of second, minute, hour, day, week and month, not {text:?}"
        )
    })?;
    positive(length).map(Window::Every)
}

fn positive(number: u64) -> Result<u64, String> {
    if number == 0 { Err("must be above 0".into()) } else { Ok(number) }
}

fn max_wait(text: &str) -> Result<Millis, String> {
    let wait = parse_duration(text)?;
    if wait > MAX_WAIT {
        Err(format!("must be at most 10s, and {text:?} is more; milliseconds are written 500ms"))
    } else {
        Ok(wait)
    }
}

fn timezone(text: &str) -> Result<String, String> {
    let zone = jiff::tz::TimeZone::get(text)
        .map_err(|_| format!("{text:?} is not a time zone name such as Europe/Berlin"))?;
    Ok(zone.iana_name().unwrap_or(text).into())
}

fn tiers(node: &Node) -> Result<Tiers, Mistake> {
    let limits: Reader<Tiers> = |tiers, node| {
        let tier =
            |(name, limit): &(Node, Node)| Ok((name.text()?.into(), limit.read(parse_amount)?));
        set(
            &mut tiers.limits,
            node.entries("{pro: 1000}")?.iter().map(tier).collect::<Result<BTreeMap<_, _>, _>>(),
        )
    };
    let fields: &[(&str, Reader<Tiers>)] =
        &[("by", |tiers, node| set(&mut tiers.by, attribute(node))), ("limits", limits)];
    read_nested(node, fields, &["by", "limits"], "{by: plan, limits: {pro: 1000}}")
}

fn duration(node: &Node) -> Result<Millis, Mistake> {
    node.read(|text| positive(parse_duration(text)?))
}

fn count(node: &Node) -> Result<u64, Mistake> {
    node.read(|text| positive(parse_amount(text)?))
}

fn ban(node: &Node) -> Result<Ban, Mistake> {
    let fields: &[(&str, Reader<Ban>)] = &[
        ("after", |ban, node| set(&mut ban.after, count(node))),
        ("within", |ban, node| set(&mut ban.within, duration(node))),
        ("for", |ban, node| set(&mut ban.first, duration(node))),
        ("max", |ban, node| set(&mut ban.max, duration(node))),
    ];
    read_nested(node, fields, &["after", "within", "for"], "{after: 20, within: 60, for: 10m}")
}

fn adaptive(node: &Node) -> Result<Adaptive, Mistake> {
    let fields: &[(&str, Reader<Adaptive>)] = &[
        ("target_latency", |adaptive, node| {
            set(&mut adaptive.target_latency, node.read(|text| positive(parse_latency(text)?)))
        }),
        ("floor", |adaptive, node| set(&mut adaptive.floor, count(node))),
    ];
    read_nested(node, fields, &["target_latency", "floor"], "{target_latency: 200ms, floor: 10}")
}

/// A rule's fields, each with its reader.
pub const FIELDS: &[(&str, Reader<Definition>)] = &[
    ("name", |rule, node| set(&mut rule.name, word(node))),
    ("id", |rule, node| set(&mut rule.id, word(node))),
    ("endpoint", |rule, node| set(&mut rule.endpoint, all(node, |item| item.read(Pattern::parse)))),
    ("method", |rule, node| set(&mut rule.method, all(node, |item| item.read(method)))),
    ("key", |rule, node| set(&mut rule.key, all(node, attribute))),
    ("on_missing", |rule, node| set(&mut rule.on_missing, node.read(str::parse::<OnMissing>))),
    ("limit", |rule, node| set(&mut rule.limit, node.read(parse_amount))),
    ("window", |rule, node| set(&mut rule.window, node.read(window))),
    ("timezone", |rule, node| set(&mut rule.timezone, node.read(timezone))),
    ("anchor", |rule, node| set(&mut rule.anchor, attribute(node))),
    ("algorithm", |rule, node| set(&mut rule.algorithm, node.read(str::parse::<Algorithm>))),
    ("burst", |rule, node| set(&mut rule.burst, count(node))),
    ("scope", |rule, node| set(&mut rule.scope, node.read(str::parse::<Scope>))),
    ("max_wait", |rule, node| set(&mut rule.max_wait, node.read(max_wait))),
    ("cost_from", |rule, node| set(&mut rule.cost_from, attribute(node))),
    ("when", |rule, node| set(&mut rule.when, Condition::read(node))),
    ("unless", |rule, node| set(&mut rule.unless, Condition::read(node))),
    ("tiers", |rule, node| set(&mut rule.tiers, tiers(node))),
    ("scale_by", |rule, node| set(&mut rule.scale_by, attribute(node))),
    ("rollover", |rule, node| set(&mut rule.rollover, node.read(parse_amount))),
    ("ban", |rule, node| set(&mut rule.ban, ban(node))),
    ("adaptive", |rule, node| set(&mut rule.adaptive, adaptive(node))),
    ("shadow", |rule, node| set(&mut rule.shadow, node.read(parse_switch))),
    ("on_store_failure", |rule, node| {
        set(&mut rule.on_store_failure, node.read(str::parse::<OnStoreFailure>))
    }),
];

pub fn field_names() -> impl Iterator<Item = &'static str> {
    FIELDS.iter().map(|(name, _)| *name)
}

/// The line of each field that a mapping has.
pub type Lines = BTreeMap<&'static str, u64>;

/// Reads a mapping's fields, and notes every mistake, among them each `required` field that it lacks.
pub fn read_fields<T: Default>(
    node: &Node,
    fields: &[(&'static str, Reader<T>)],
    required: &[&str],
    example: &str,
) -> Result<(T, Lines), Vec<Mistake>> {
    let (mut built, mut lines, mut mistakes) = (T::default(), Lines::new(), Vec::new());
    let mut misspelt = false;
    for (key, value) in node.entries(example).map_err(|mistake| vec![mistake])? {
        match key.read(|name| field(name, fields)) {
            Ok((name, _)) if lines.insert(name, key.line).is_some() => {
                mistakes.push(key.mistake(format!("`{name}` is given twice")))
            }
            Ok((name, read)) => {
                let Err(Mistake { line, cause }) = read(&mut built, value) else { continue };
                let line = if matches!(value.value, Value::Null) { key.line } else { line };
                mistakes.push(Mistake { line, cause: format!("`{name}` {cause}") });
            }
            Err(mistake) => {
                misspelt = true;
                mistakes.push(mistake);
            }
        }
    }
    let missing = required.iter().filter(|name| !misspelt && !lines.contains_key(**name));
    mistakes.extend(missing.map(|name| node.mistake(format!("`{name}` is required"))));
    if mistakes.is_empty() { Ok((built, lines)) } else { Err(mistakes) }
}

fn read_nested<T: Default>(
    node: &Node,
    fields: &[(&'static str, Reader<T>)],
    required: &[&str],
    example: &str,
) -> Result<T, Mistake> {
    read_fields(node, fields, required, example)
        .map(|(built, _)| built)
        .map_err(|mut mistakes| mistakes.remove(0))
}

pub fn read_rule(node: &Node) -> Result<(Definition, Lines), Vec<Mistake>> {
    let example = "{key: user_id, limit: 100, window: 60}";
    let (rule, lines) = read_fields(node, FIELDS, &["limit", "window"], example)?;
    let on_line = |(field, cause): (&str, &str)| {
        lines.get(field).map(|line| Mistake { line: *line, cause: format!("`{field}` {cause}") })
    };
    let mut mistakes: Vec<Mistake> = conflicts(&rule).filter_map(on_line).collect();
    if rule.name().len() > MAX_NAME_BYTES {
        mistakes.push(
            node.mistake(
                "the name derived for this rule is too long for a header: give it a `name`",
            ),
        );
    }
    if mistakes.is_empty() { Ok((rule, lines)) } else { Err(mistakes) }
}

/// The fields that this rule must not have, each with the reason.
fn conflicts(rule: &Definition) -> impl Iterator<Item = (&'static str, &'static str)> {
    let (calendar, exact) = (rule.meter() == Meter::Calendar, rule.scope == Scope::Exact);
    [
        ("burst", rule.meter() != Meter::Bucket, "applies only to token_bucket and leaky_bucket"),
        ("burst", rule.limit == 0 && rule.tiers.is_some(), "scales with the tier, which it cannot do from a limit of 0"),
        ("rollover", exact && rule.rollover > 0, "cannot go with scope: exact, because regions could spend the same credit at once; use global or regional_share"),
        ("rollover", rule.algorithm() == Algorithm::LeakyBucket && rule.rollover > 0, "cannot go with leaky_bucket, which never lets a burst through; use token_bucket"),
        ("scale_by", exact, "cannot go with scope: exact, because a limit that differs from request to request cannot be divided among regions in advance; use `tiers`"),
        ("adaptive", exact, "cannot go with scope: exact, because regions would learn of a lower limit only after they had spent the higher one"),
        ("adaptive", rule.adaptive.is_some_and(|adaptive| adaptive.floor > rule.limit), "has a `floor` above the rule's `limit`"),
        ("ban", rule.key.is_empty(), "needs a `key`, or one client would shut out all"),
        ("ban", rule.shadow, "cannot go with `shadow`, which never denies"),
        ("ban", rule.ban.is_some_and(|ban| ban.max.is_some_and(|max| max < ban.first)), "has a `max` shorter than its `for`"),
        ("max_wait", !exact, "applies only to scope: exact"),
        ("timezone", !calendar, "applies only to the windows day, week and month"),
        ("anchor", rule.window != Window::Calendar(Calendar::Month), "applies only to window: month"),
        (
            "algorithm",
            calendar && rule.algorithm != Some(Algorithm::FixedWindow),
            "is always fixed_window in a calendar window; for another, write a duration such as 24h or 30d",
        ),
    ]
    .into_iter()
    .filter_map(|(field, refused, cause)| refused.then_some((field, cause)))
}
