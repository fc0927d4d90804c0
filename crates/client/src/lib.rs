//! A client for Weir's HTTP API.
//!
//! - [`Client`] makes the calls: check, batch, refund, charge and feedback.
//! - [`RateLimitLayer`] limits the requests of an axum app.
//! - [`MessageLimiter`] limits the messages of a WebSocket.
//!
//! The examples here run against a server with these rules:
//!
//! ```yaml
#![doc = include_str!("../tests/server/rules.yaml")]
//! ```
//!
//! ```
//! use weir_client::{Check, Client};
//!
//! # #[tokio::main] async fn main() -> Result<(), weir_client::Error> {
//! # mod server { include!("../tests/server/mod.rs"); }
//! # let server = server::Weir::start().await; let url = &server.url;
//! let weir = Client::new(url)?;
//! let check = Check::new("/messages").with("user_id", "alice");
//!
//! assert!(weir.check(&check).await?.allowed);
//! assert!(weir.check(&check).await?.allowed);
//! let third = weir.check(&check).await?;
//! assert!(!third.allowed && third.retry_after_ms.is_some());
//! # Ok(()) }
//! ```

mod client;
mod denials;
mod error;
mod fold;
mod gate;
#[cfg(feature = "layer")]
mod layer;
mod messages;
mod transport;

pub use client::Client;
pub use error::Error;
#[cfg(feature = "layer")]
pub use layer::{IpNet, RateLimit, RateLimitLayer};
pub use messages::MessageLimiter;
pub use weir_api::{Adjustment, Check, Decision, Feedback, Problem, Quota, Reason};
