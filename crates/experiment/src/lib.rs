//! Experiments on Weir: scenarios, a central limiter to compare with, live runs and reports.
//!
//! A [`Scenario`] makes [`Arrival`]s. Live regions or a simulator answer them, giving one [`Run`]
//! for each scope, and a [`Report`] measures the runs against the [`central`] limiter.
//!
//! Times are whole milliseconds since the start of a run. A region is its index in
//! [`Scenario::regions`].

mod command;
mod live;
mod load;
mod reference;
mod report;
mod run;
mod scenario;
pub mod text;

pub use command::{Error, OutputArgs, Render, ScenarioArgs, progress};
pub use live::{LiveError, SKEW_RULES, SkewArgs};
pub use load::{LoadError, Overrides, Span, built_in_names};
pub use reference::{Audit, Limiter, audit, central};
pub use report::{ADAPTIVE, AdaptiveReport, Counts, Measures, Mode, Percentiles, Report, Second};
pub use run::{Record, Replication, Run};
pub use scenario::{
    Algorithm, Arrival, BurstSize, Delays, Fault, FaultKind, Limits, Rate, Region, Rule, Scenario,
    Scope, Shape, Spacing, Traffic,
};
