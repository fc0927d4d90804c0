//! Envoy's rate limit service: its messages, and what they ask of the check path.

mod call;
mod descriptor;
mod json;
mod ledger;
mod messages;
mod metadata;

pub use json::write_response;
pub use messages::OVER_LIMIT;
