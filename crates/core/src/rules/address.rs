use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use weir_api::parse_address;

/// The one attribute that is compared as an address.
pub const IP_ADDRESS: &str = "ip_address";

/// What an address counts under. An IPv6 host usually has a whole /64 to choose from.
pub fn key(text: &str) -> Cow<'_, str> {
    // Rust reads only one spelling of an IPv4 address.
    if text.parse::<Ipv4Addr>().is_ok() {
        return text.into();
    }
    match parse_address(text) {
        Some(IpAddr::V4(address)) => address.to_string().into(),
        Some(IpAddr::V6(address)) => {
            format!("{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)).into()
        }
        None => text.into(),
    }
}
