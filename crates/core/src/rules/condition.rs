use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;
use weir_api::parse_address;

use super::address::IP_ADDRESS;
use super::{Mistake, Node};

/// A `when` or an `unless`: any one mapping will do, if each of its attributes matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Condition(BTreeSet<BTreeMap<String, Allowed>>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Allowed {
    values: BTreeSet<String>,
    /// In order and without overlap, so that a long list can be searched.
    ranges: Vec<IpNet>,
}

impl Allowed {
    fn read(attribute: &str, node: &Node) -> Result<Self, Mistake> {
        let mut allowed = Self::default();
        for item in node.items()? {
            let text = item.text()?;
            let range = text
                .split_once('/')
                .and_then(|(start, length)| Some((parse_address(start)?, start, length)));
            if let Some((first, start, length)) = range {
                // An IPv4 range in IPv6's spelling has 96 more bits in front.
                let mapped = if first.is_ipv4() && start.contains(':') { 96 } else { 0 };
                let length =
                    length.parse::<u8>().ok().and_then(|length| length.checked_sub(mapped));
                let range = length.and_then(|length| IpNet::new(first, length).ok());
                allowed.ranges.push(
                    range.ok_or_else(|| item.mistake(format!("{text:?} is not a CIDR range")))?,
                );
            } else if attribute != IP_ADDRESS {
                allowed.values.insert(text.into());
            } else if let Some(address) = parse_address(text) {
                allowed.ranges.push(address.into());
            } else if text.starts_with(|first: char| first.is_ascii_digit()) {
                return Err(item.mistake(format!(
                    "{text:?} is neither an address nor a CIDR range such as 10.0.0.0/8"
                )));
            } else {
                allowed.values.insert(text.into());
            }
        }
        allowed.ranges = IpNet::aggregate(&allowed.ranges);
        Ok(allowed)
    }

    fn has(&self, value: &str) -> bool {
        let in_range = |address: IpAddr| {
            let after = self.ranges.partition_point(|range| range.network() <= address);
            self.ranges[..after].last().is_some_and(|range| range.contains(&address))
        };
        self.values.contains(value)
            || !self.ranges.is_empty() && parse_address(value).is_some_and(in_range)
    }
}

impl Condition {
    pub(super) fn read(node: &Node) -> Result<Self, Mistake> {
        let mapping = |node: &Node| {
            let entry = |(name, values): &(Node, Node)| {
                Ok((name.text()?.into(), Allowed::read(name.text()?, values)?))
            };
            node.entries("{plan: [free, trial]}")?.iter().map(entry).collect()
        };
        node.items()?.iter().map(mapping).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn holds<'a>(&self, attribute: impl Fn(&str) -> Option<&'a str>) -> bool {
        let matches = |(name, allowed): (&String, &Allowed)| {
            attribute(name).is_some_and(|value| allowed.has(value))
        };
        self.0.iter().any(|mapping| mapping.iter().all(matches))
    }

    /// Tells conditions apart without showing their values, which may be API keys.
    pub(super) fn digest(&self) -> impl fmt::Display {
        crate::digest(self).map(|byte| format!("{byte:02x}")).concat()
    }
}
