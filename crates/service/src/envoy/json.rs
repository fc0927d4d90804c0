//! The messages in protobuf's JSON mapping, for `/json`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use weir_core::rules::envoy::Unit;

use super::messages::{Header, OVER_LIMIT, RateLimitResponse, Status};
use super::metadata;

/// `null` stands for any field's default.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// A message. serde's derive alone would also take a list of its fields' values.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

struct Fields<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, fields: M) -> Result<T, M::Error> {
        T::deserialize(MapAccessDeserializer::new(fields))
    }
}

pub fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(from)?.map(|Object(message)| message))
}

pub fn objects<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    let all: Vec<Object<T>> = or_default(from)?;
    Ok(all.into_iter().map(|Object(message)| message).collect())
}

pub fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    or_default(from).map(String::into_bytes)
}

/// A number may be written as text.
pub fn some_number<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    }
    .map_err(Error::custom)
}

pub fn number<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    some_number(from).map(Option::unwrap_or_default)
}

/// By name or by number.
pub fn unit<'de, D: Deserializer<'de>>(from: D) -> Result<i32, D::Error> {
    match Value::deserialize(from)? {
        Value::String(name) => Ok(Unit::named(&name).map_or(0, |unit| unit.number)),
        other => or_default(other).map_err(Error::custom),
    }
}

pub fn write_response(response: &RateLimitResponse) -> Value {
    let header = |Header { key, value }: &Header| json!({"key": key, "value": value});
    without_defaults(json!({
        "overallCode": code(response.overall_code),
        "statuses": Value::from_iter(response.statuses.iter().map(status)),
        "responseHeadersToAdd": Value::from_iter(response.response_headers_to_add.iter().map(header)),
        "dynamicMetadata": response.dynamic_metadata.as_ref().map(metadata::to_json),
    }))
}

fn status(status: &Status) -> Value {
    let limit = status.current_limit.as_ref().map(|limit| {
        without_defaults(json!({
            "name": limit.name,
            "requestsPerUnit": limit.requests_per_unit,
            "unit": Unit::numbered(limit.unit).map(|unit| unit.name),
        }))
    });
    without_defaults(json!({
        "code": code(status.code),
        "currentLimit": limit,
        "limitRemaining": status.limit_remaining,
        "durationUntilReset": status.duration_until_reset.map(|reset| format!("{}s", reset.seconds)),
    }))
}

fn code(number: i32) -> &'static str {
    if number == OVER_LIMIT { "OVER_LIMIT" } else { "OK" }
}

fn without_defaults(mut message: Value) -> Value {
    if let Value::Object(fields) = &mut message {
        fields.retain(|_, value| ![Value::Null, json!(0), json!(""), json!([])].contains(value));
    }
    message
}
