//! Experiments on Weir: scenarios, a central limiter to compare with, live runs and reports.
//!
//! Times are whole milliseconds since the start of a run. A region is its index in
//! [`Scenario::regions`].

mod reference;
mod run;
mod scenario;

pub use reference::{Audit, Limiter, audit, central};
pub use run::{Record, Replication, Run};
pub use scenario::{
    Algorithm, Arrival, BurstSize, Delays, Fault, FaultKind, Limits, Rate, Region, Rule, Scenario,
    Scope, Shape, Spacing, Traffic,
};
