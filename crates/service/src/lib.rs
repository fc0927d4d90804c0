//! The check path (match, charge, wait, degrade, answer) and the front ends that lead to it.
//!
//! A process has one [`Service`]. Each of its runtimes makes a [`Limiter`] from that and a store of
//! its own, so that a check never crosses threads.

mod activity;
mod adjust;
pub mod admin;
mod bans;
mod bulletin;
mod decide;
mod denials;
mod envoy;
mod fallback;
mod feedback;
pub mod http;
mod limiter;
mod metrics;
mod once;
mod plan;
mod policy;
mod privacy;
mod service;
mod standing;
mod stripes;
mod throttles;
mod upkeep;
mod waiters;

pub use activity::{PeerHealth, ReplicatorReport};
pub use limiter::Limiter;
pub use plan::Refusal;
pub use privacy::Privacy;
pub use service::Service;
