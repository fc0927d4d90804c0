//! Carries a region's counts to the other regions, and theirs into its store.
//!
//! A [`Replicator`] keeps nothing that it could not do without: killed at any point, it costs the
//! next one a full exchange of state and no more. Two in one region are safe for the same reason.

mod kafka;
mod link;
mod merge;
mod metrics;
mod publish;
mod replicator;
mod wire;

pub use kafka::{KafkaError, KafkaSettings, kafka_link, topic};
pub use link::{Link, LinkError, Outlet, local_links};
pub use metrics::Metrics;
pub use replicator::{PeerReport, Replicator, Status};
pub use wire::{Conditions, wire};
