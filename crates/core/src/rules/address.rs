use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// The one attribute that is compared as an address.
pub const IP_ADDRESS: &str = "ip_address";

/// Reads an address in any spelling, with or without brackets, a zone or a port.
pub fn parse(text: &str) -> Option<IpAddr> {
    let text = text.trim();
    let address = text
        .parse()
        .or_else(|_| text.parse::<SocketAddr>().map(|socket| socket.ip()))
        .or_else(|_| {
            let bare = text.trim_start_matches('[');
            bare.split(['%', ']']).next().unwrap_or(bare).parse::<Ipv6Addr>().map(IpAddr::V6)
        });
    address.ok().map(|address: IpAddr| address.to_canonical())
}

/// What an address counts under. An IPv6 host usually has a whole /64 to choose from.
pub fn key(text: &str) -> Cow<'_, str> {
    // Rust reads only one spelling of an IPv4 address.
    if text.parse::<Ipv4Addr>().is_ok() {
        return text.into();
    }
    match parse(text) {
        Some(IpAddr::V4(address)) => address.to_string().into(),
        Some(IpAddr::V6(address)) => {
            format!("{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)).into()
        }
        None => text.into(),
    }
}
