//! The check path (match, charge, wait, degrade, answer) and the front ends that lead to it.
//!
//! A process has one [`Service`]. Each of its runtimes makes a [`Limiter`] from that and a store of
//! its own, so that a check never crosses threads.

mod decide;
mod denials;
mod fallback;
pub mod http;
mod limiter;
mod metrics;
mod plan;
mod policy;
mod service;
mod standing;
mod stripes;
mod waiters;

pub use limiter::Limiter;
pub use plan::Refusal;
pub use service::Service;
