//! One file as it is written.

use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::rules::values::field;
use crate::rules::{Mistake, Node, Value, yaml};

/// envoyproxy/ratelimit takes any of these at any depth, and ignores one that is out of place.
const FIELDS: [&str; 16] = [
    "domain",
    "descriptors",
    "key",
    "value",
    "rate_limit",
    "unit",
    "requests_per_unit",
    "unlimited",
    "name",
    "replaces",
    "shadow_mode",
    "quota_mode",
    "share_threshold",
    "metadata",
    "detailed_metric",
    "value_to_metric",
];

#[derive(Deserialize)]
pub struct File {
    pub domain: Option<Spanned<String>>,
    pub descriptors: Option<Vec<Spanned<Descriptor>>>,
}

/// Switches are text, because YAML 1.1's `yes` and `on` are allowed.
#[derive(Deserialize)]
pub struct Descriptor {
    pub key: Option<String>,
    pub value: Option<String>,
    pub rate_limit: Option<RateLimit>,
    pub descriptors: Option<Vec<Spanned<Descriptor>>>,
    pub shadow_mode: Option<String>,
    pub quota_mode: Option<String>,
    pub share_threshold: Option<String>,
    pub metadata: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Deserialize)]
pub struct RateLimit {
    pub requests_per_unit: Option<u32>,
    pub unit: Option<String>,
    pub unlimited: Option<String>,
    pub name: Option<String>,
    pub replaces: Option<Vec<Replaced>>,
}

#[derive(Deserialize)]
pub struct Replaced {
    pub name: Option<String>,
}

impl File {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        check_fields(&Node::parse(text)?)?;
        yaml::parse(text)
    }
}

fn check_fields(node: &Node) -> Result<(), Mistake> {
    let Value::Map(entries) = &node.value else {
        return Err(node.mistake("must be a mapping, such as {domain: edge} or {key: user}"));
    };
    for (key, value) in entries {
        let name = key.text()?;
        if !FIELDS.contains(&name) {
            let misspelt = |(meant, ())| format!("unknown field {name:?}; write `{meant}`");
            let nearest = field(name, &FIELDS.map(|field| (field, ())));
            return Err(key.mistake(nearest.map_or_else(|cause| cause, misspelt)));
        }
        match &value.value {
            _ if name == "metadata" => {}
            Value::List(items) => items.iter().try_for_each(check_fields)?,
            Value::Map(_) => check_fields(value)?,
            Value::Null | Value::Text(_) => {}
        }
    }
    Ok(())
}
