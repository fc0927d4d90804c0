//! The fields of `envoy.service.ratelimit.v3` that Weir reads and writes, under Envoy's numbers.
//!
//! Generated bindings would bring in all of Envoy's API and a second HTTP stack.

use prost::Message;
use serde::Deserialize;

use super::json::{bytes, number, object, objects, or_default, some_number, unit};

pub const OK: i32 = 1;
pub const OVER_LIMIT: i32 = 2;

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimitRequest {
    #[prost(string, tag = "1")]
    #[serde(deserialize_with = "or_default")]
    pub domain: String,
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "objects")]
    pub descriptors: Vec<Descriptor>,
    #[prost(uint32, tag = "3")]
    #[serde(alias = "hitsAddend", deserialize_with = "number")]
    pub hits_addend: u32,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Descriptor {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "objects")]
    pub entries: Vec<Entry>,
    #[prost(message, optional, tag = "2")]
    #[serde(deserialize_with = "object")]
    pub limit: Option<Override>,
    #[prost(message, optional, tag = "3")]
    #[serde(alias = "hitsAddend", deserialize_with = "some_number")]
    pub hits_addend: Option<u64>,
    #[prost(bool, tag = "4")]
    #[serde(alias = "isNegativeHits", deserialize_with = "or_default")]
    pub is_negative_hits: bool,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    #[prost(string, tag = "1")]
    #[serde(deserialize_with = "or_default")]
    pub key: String,
    /// Text by the protocol, but Envoy copies a client's bytes here.
    #[prost(bytes = "vec", tag = "2")]
    #[serde(deserialize_with = "bytes")]
    value: Vec<u8>,
}

impl Entry {
    /// As far as it is UTF-8. To refuse the call would have Envoy let the request through.
    pub fn text(&self) -> &str {
        match self.value.utf8_chunks().next() {
            Some(start) if start.valid().is_empty() => "\u{fffd}",
            start => start.map_or("", |start| start.valid()),
        }
    }
}

#[derive(Message)]
pub struct Header {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    #[prost(uint32, tag = "1")]
    #[serde(alias = "requestsPerUnit", deserialize_with = "number")]
    pub requests_per_unit: u32,
    #[prost(int32, tag = "2")]
    #[serde(deserialize_with = "unit")]
    pub unit: i32,
}

#[derive(Message)]
pub struct RateLimitResponse {
    #[prost(int32, tag = "1")]
    pub overall_code: i32,
    #[prost(message, repeated, tag = "2")]
    pub statuses: Vec<Status>,
    #[prost(message, repeated, tag = "3")]
    pub response_headers_to_add: Vec<Header>,
    #[prost(message, optional, tag = "6")]
    pub dynamic_metadata: Option<prost_types::Struct>,
}

#[derive(Message)]
pub struct Status {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(message, optional, tag = "2")]
    pub current_limit: Option<CurrentLimit>,
    #[prost(uint32, tag = "3")]
    pub limit_remaining: u32,
    #[prost(message, optional, tag = "4")]
    pub duration_until_reset: Option<prost_types::Duration>,
}

#[derive(Message)]
pub struct CurrentLimit {
    #[prost(uint32, tag = "1")]
    pub requests_per_unit: u32,
    #[prost(int32, tag = "2")]
    pub unit: i32,
    #[prost(string, tag = "3")]
    pub name: String,
}
