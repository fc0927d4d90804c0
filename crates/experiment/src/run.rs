//! What happened in a run, live or simulated.

use serde::Serialize;

use crate::Scope;

/// One scope's answers to a scenario's arrivals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub scope: Scope,
    /// One for each arrival, in the arrivals' order.
    pub records: Vec<Record>,
    /// Only a simulation can see this.
    pub replication: Option<Replication>,
}

/// What became of one arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// By the deciding region's clock, which may be behind the start of the run.
    pub decided_ms: i64,
    pub admitted: bool,
    /// How long the check waited to borrow from other regions, if it did.
    pub waited_ms: Option<u64>,
    /// Live only: from when the check was due until its answer came.
    pub latency_us: Option<u64>,
    /// Live only: no answer came, so the check is neither admitted nor denied.
    pub failed: bool,
}

/// What passed between the regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Replication {
    pub frames: u64,
    pub bytes: u64,
    /// From the end of the last fault until all regions agreed. `None` if no fault ended, or if
    /// they never did agree.
    pub agreed_after_ms: Option<u64>,
}
