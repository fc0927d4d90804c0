//! The messages of Envoy's rate limit service. They are too few to be worth a protobuf library.

use bytes::Bytes;

use crate::workload::{ENDPOINT, user};

pub const PATH: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

#[derive(Clone, Copy, PartialEq)]
pub enum Code {
    Ok,
    OverLimit,
}

/// The same bytes suit both servers: Limitador finds its limit by the domain, Weir by the path.
pub fn request(key: usize, cost: u64) -> Bytes {
    let entry = |name: &str, value: &str| {
        field(1, &[field(1, name.as_bytes()), field(2, value.as_bytes())].concat())
    };
    let descriptor = [entry("path", ENDPOINT), entry("user_id", &user(key))].concat();
    let hits_addend = [vec![3 << 3], varint(cost)].concat();
    let message = [field(1, ENDPOINT.as_bytes()), field(2, &descriptor), hits_addend].concat();
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
}

/// `None` unless the body is one whole message with a decision. Encoders write fields in the order
/// of their numbers, so `overall_code` leads.
pub fn overall_code(body: &[u8]) -> Option<Code> {
    let (length, message) = body.strip_prefix(&[0])?.split_first_chunk()?;
    match message {
        _ if u32::from_be_bytes(*length) as usize != message.len() => None,
        [0x08, 1, ..] => Some(Code::Ok),
        [0x08, 2, ..] => Some(Code::OverLimit),
        _ => None,
    }
}

/// A string or a nested message.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[(number << 3) | 2][..], &varint(content.len() as u64), content].concat()
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
