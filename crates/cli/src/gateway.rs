//! The settings that say how a proxy's headers are read.

use std::net::IpAddr;

use axum::http::HeaderName;
use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use weir_api::MAX_ATTRIBUTES;

use crate::settings::List;

/// Addresses and CIDR ranges.
#[derive(Clone, Default)]
pub struct Ranges(pub Vec<IpNet>);

impl<'de> Deserialize<'de> for Ranges {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let range = |text: &String| {
            let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range.map_err(|_| {
                Error::custom(format!(
                    "{text:?} is neither an address nor a range such as 10.0.0.0/8"
                ))
            })
        };
        List::deserialize(from)?.0.iter().map(range).collect::<Result<_, _>>().map(Self)
    }
}

/// A mapping from headers to attributes, or `HEADER=ATTRIBUTE` with commas between, for a variable.
#[derive(Clone, Default)]
pub struct HeaderAttributes(pub Vec<(HeaderName, String)>);

impl<'de> Deserialize<'de> for HeaderAttributes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = config::Value::deserialize(from)?;
        let items = match value.clone().into_table() {
            Ok(table) => table.iter().map(|(header, name)| format!("{header}={name}")).collect(),
            Err(_) => List::deserialize(value).map_err(Error::custom)?.0,
        };
        if items.len() >= MAX_ATTRIBUTES {
            return Err(Error::custom(format!("must have fewer than {MAX_ATTRIBUTES} headers")));
        }
        let mut pairs: Vec<(HeaderName, String)> = Vec::new();
        for item in &items {
            let (header, attribute) = pair(item).map_err(Error::custom)?;
            // The client could otherwise outvote the header that the proxy sets with the other one.
            if pairs.iter().any(|(_, other)| *other == attribute) {
                return Err(Error::custom(format!("two headers become {attribute:?}")));
            }
            pairs.push((header, attribute));
        }
        Ok(Self(pairs))
    }
}

fn pair(item: &str) -> Result<(HeaderName, String), String> {
    let (header, attribute) = item.split_once('=').unwrap_or((item, ""));
    match (header.trim().parse(), attribute.trim()) {
        (Err(_), _) | (_, "") => {
            Err(format!("{item:?} must be a header and an attribute, such as X-Api-Key=api_key"))
        }
        (_, "ip_address") => {
            Err("ip_address comes only from X-Forwarded-For; see `trusted_proxies`".into())
        }
        (Ok(header), attribute) => Ok((header, attribute.into())),
    }
}
