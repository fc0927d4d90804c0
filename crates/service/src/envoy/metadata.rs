//! The dynamic metadata that tells Envoy which limits a call passed.

use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::{Map, Value, json};
use weir_core::rules::envoy::Limit;

use super::messages::{Descriptor, RateLimitRequest};

/// The call, and the `metadata` of the limits that it `passed`. `None` if they have none.
pub fn describe<'a>(
    call: &RateLimitRequest,
    passed: impl Iterator<Item = &'a Limit>,
) -> Option<Struct> {
    let mut merged = Map::new();
    passed.for_each(|limit| merge(&mut merged, &limit.metadata));
    if merged.is_empty() {
        return None;
    }
    let descriptor = |descriptor: &Descriptor| {
        let entries = descriptor.entries.iter().map(|pair| format!("{}={}", pair.key, pair.text()));
        with_hits(json!({"entries": Value::from_iter(entries)}), descriptor.hits_addend)
    };
    let descriptors = Value::from_iter(call.descriptors.iter().map(descriptor));
    let whole = json!({"domain": call.domain, "descriptors": descriptors, "metadata": merged});
    let hits = (call.hits_addend > 0).then_some(call.hits_addend.into());
    with_hits(whole, hits).as_object().map(to_struct)
}

fn with_hits(mut fields: Value, hits: Option<u64>) -> Value {
    if let Some(hits) = hits {
        fields["hitsAddend"] = hits.into();
    }
    fields
}

/// Mappings are joined. Of other values, the first stays.
fn merge(into: &mut Map<String, Value>, from: &Map<String, Value>) {
    for (name, value) in from {
        match (into.get_mut(name), value) {
            (Some(Value::Object(into)), Value::Object(from)) => merge(into, from),
            (Some(_), _) => {}
            (None, _) => drop(into.insert(name.clone(), value.clone())),
        }
    }
}

fn to_struct(fields: &Map<String, Value>) -> Struct {
    Struct { fields: fields.iter().map(|(name, value)| (name.clone(), to_value(value))).collect() }
}

fn to_value(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(switch) => Kind::BoolValue(*switch),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text.clone()),
        Value::Array(items) => {
            Kind::ListValue(ListValue { values: items.iter().map(to_value).collect() })
        }
        Value::Object(fields) => Kind::StructValue(to_struct(fields)),
    };
    prost_types::Value { kind: Some(kind) }
}

pub fn to_json(message: &Struct) -> Value {
    message.fields.iter().map(|(name, value)| (name.clone(), from_value(value))).collect()
}

fn from_value(value: &prost_types::Value) -> Value {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(switch)) => json!(switch),
        Some(Kind::NumberValue(number)) if *number == *number as i64 as f64 => {
            json!(*number as i64)
        }
        Some(Kind::NumberValue(number)) => json!(number),
        Some(Kind::StringValue(text)) => json!(text),
        Some(Kind::ListValue(list)) => list.values.iter().map(from_value).collect(),
        Some(Kind::StructValue(message)) => to_json(message),
    }
}
