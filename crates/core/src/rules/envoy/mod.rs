//! The files of envoyproxy/ratelimit: a tree of descriptors for each domain, with a rule for each limit.

mod file;
mod load;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::address::IP_ADDRESS;
use super::{Algorithm, Definition, Window};
use crate::Millis;

const DAY: Millis = 86_400_000;

/// A window, as Envoy names and numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    pub name: &'static str,
    pub number: i32,
    pub length: Millis,
}

impl Unit {
    pub const ALL: [Self; 7] = [
        Self { name: "SECOND", number: 1, length: 1000 },
        Self { name: "MINUTE", number: 2, length: 60_000 },
        Self { name: "HOUR", number: 3, length: 3_600_000 },
        Self { name: "DAY", number: 4, length: DAY },
        Self { name: "MONTH", number: 5, length: 30 * DAY },
        Self { name: "YEAR", number: 6, length: 365 * DAY },
        Self { name: "WEEK", number: 7, length: 7 * DAY },
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|unit| unit.name.eq_ignore_ascii_case(name))
    }

    pub fn numbered(number: i32) -> Option<Self> {
        Self::ALL.into_iter().find(|unit| unit.number == number)
    }

    /// A global fixed window of this length, with a counter for each value of `key`.
    pub fn rule(self, name: String, key: BTreeSet<String>, limit: u32) -> Definition {
        Definition {
            id: Some(format!("envoy:{name}")),
            name: Some(name),
            key,
            limit: limit.into(),
            window: Window::Every(self.length),
            algorithm: Some(Algorithm::FixedWindow),
            ..Definition::default()
        }
    }
}

/// The attribute that a descriptor's entry becomes.
pub fn attribute(key: &str) -> &str {
    if key == "remote_address" { IP_ADDRESS } else { key }
}

/// The attribute that holds the value of each level of a descriptor, if the level is counted by value.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Levels(Vec<Option<String>>);

impl Levels {
    /// A key may come again at a deeper level, where it needs a name of its own.
    #[must_use]
    pub fn and(mut self, key: Option<&str>) -> Self {
        let name = key.map(attribute).map(|name| match self.names().contains(name) {
            true => format!("{name}#{}", self.0.len() + 1),
            false => name.into(),
        });
        self.0.push(name);
        self
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.0.iter().flatten().cloned().collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        self.0.iter().map(Option::as_deref)
    }
}

/// A `rate_limit` in a file.
#[derive(Debug, Serialize)]
pub struct Limit {
    /// Its place among the rules. `None` if it is unlimited.
    #[serde(skip)]
    pub position: Option<usize>,
    pub levels: Levels,
    pub name: String,
    pub replaces: Vec<String>,
    pub quota_mode: bool,
    pub metadata: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Default, Serialize)]
struct Branch {
    limit: Option<Limit>,
    /// By `key_value`, or by a bare `key`.
    children: BTreeMap<String, Branch>,
    /// The children that have a `*`, in the file's order.
    wildcards: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Domains(BTreeMap<String, Branch>);

impl Domains {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, domain: &str) -> bool {
        self.0.contains_key(domain)
    }

    /// Each entry takes the exact value, else the first wildcard, else the bare key, and never
    /// goes back. Only the limit at the last entry's depth applies.
    pub fn find<'a>(
        &self,
        domain: &str,
        entries: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Option<&Limit> {
        let mut branch = self.0.get(domain)?;
        for (key, value) in entries {
            let (Branch { children, wildcards, .. }, label) = (branch, [key, "_", value].concat());
            let wildcard = || wildcards.iter().find(|pattern| fits(pattern, &label));
            branch = (children.get(&label))
                .or_else(|| children.get(wildcard()?))
                .or_else(|| children.get(key))?;
        }
        branch.limit.as_ref()
    }
}

/// Whether `text` is `pattern` with any text, or none, for each `*`.
fn fits(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
