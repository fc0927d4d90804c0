//! Addresses as proxies write them, read alike by the server and the client.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

/// Reads an address in any spelling: with or without brackets, a zone, a port or leading zeros.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let text = text.trim();
    let address = parse_unpadded(text).or_else(|| parse_unpadded(&without_padding(text)?));
    address.map(|address| address.to_canonical())
}

fn parse_unpadded(text: &str) -> Option<IpAddr> {
    text.parse()
        .or_else(|_| text.parse::<SocketAddr>().map(|socket| socket.ip()))
        .or_else(|_| {
            let bare = text.trim_start_matches('[');
            bare.split(['%', ']']).next().unwrap_or(bare).parse::<Ipv6Addr>().map(IpAddr::V6)
        })
        .ok()
}

/// Zeros in front of an IPv4 address's parts are taken for padding, and not for a sign of octal.
fn without_padding(text: &str) -> Option<String> {
    let start = text[..text.find('.')?].rfind(':').map_or(0, |colon| colon + 1);
    let parts = text[start..].splitn(4, '.').map(|mut part| {
        while let [b'0', b'0'..=b'9', ..] = part.as_bytes() {
            part = &part[1..];
        }
        part
    });
    Some(text[..start].to_owned() + &parts.collect::<Vec<_>>().join("."))
}

/// The rightmost hop in the `lines` of `X-Forwarded-For` that is not a trusted proxy: all to its
/// left are the client's own words. If every one is trusted, the leftmost.
pub fn forwarded_client<'a>(
    lines: impl DoubleEndedIterator<Item = &'a [u8]>,
    is_trusted: impl Fn(IpAddr) -> bool,
) -> Option<Cow<'a, str>> {
    let hops = lines.rev().flat_map(|line| line.rsplit(|byte| *byte == b','));
    let mut client = None;
    for hop in hops.map(<[u8]>::trim_ascii).filter(|hop| !hop.is_empty()) {
        let hop = client.insert(String::from_utf8_lossy(hop));
        if !parse_address(hop).is_some_and(&is_trusted) {
            break;
        }
    }
    client
}
