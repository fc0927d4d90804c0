//! Weir's decisions, without I/O: time and messages come in as arguments.
//!
//! - [`rules`] turns a request into charges on counters.
//! - [`cell`] is one counter as a region stores it, and the five algorithms.
//! - [`replication`] is what regions tell each other, and how they merge it.
//! - [`exact`] moves the right to spend between regions.

pub mod adaptive;
pub mod ban;
pub mod cell;
pub mod exact;
mod regions;
pub mod replication;
pub mod rules;
mod spec;

pub use regions::{MAX_REGIONS, Origin, RegionId, RegionSet, Regions, RegionsError};
pub use spec::{Key, KeyHasher, Meter, Sharing, Spec};

/// Milliseconds: a length of time, or a time since the Unix epoch on a region's clock.
pub type Millis = u64;

/// How far apart regions' clocks may be. A larger jump backwards is taken for a clock that was set.
pub const MAX_SKEW: Millis = 2000;

fn to_bytes(value: &impl serde::Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("plain data can be encoded")
}

/// A short hash that is the same on every machine.
fn digest(value: &impl serde::Serialize) -> [u8; 4] {
    *blake3::hash(&to_bytes(value)).as_bytes().first_chunk().expect("a hash has 32 bytes")
}
