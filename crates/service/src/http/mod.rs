//! The HTTP front end.

mod admin;
mod answer;
mod body;
mod connection;
mod envoy;
mod front;
mod gateway;
mod grpc;
mod guard;
mod listener;
mod openapi;
mod probes;

pub use connection::serve;
pub use front::{Front, Options};
pub use gateway::Gateway;
pub use guard::Token;
pub use listener::{Accepted, Listener, MAX_CONNECTIONS, accept};
pub use probes::probes;
