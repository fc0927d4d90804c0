//! The production service and replicator on virtual time.
//!
//! A run depends on its scenario and seed alone, so any failure can be played again.

mod adaptive;
mod agreement;
mod invariants;
mod node;
mod parallel;
mod schedule;
mod targets;
mod world;

pub use adaptive::Setup;
pub use invariants::{Violation, violations};
pub use node::Wrap;
pub use parallel::map_in_parallel;
pub use schedule::random_schedule;
pub use targets::{Case, Row, Summary, cases};
pub use world::{Outcome, simulate, simulate_with};
