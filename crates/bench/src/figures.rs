//! The quantities that are measured, and the targets that are set on them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

/// Declares each measure with its heading and its decimal places, in the order of the columns.
macro_rules! measures {
    ($($name:ident: $heading:literal, $decimals:literal;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Measure { $($name),* }

        impl Measure {
            pub fn heading(self) -> &'static str {
                match self { $(Self::$name => $heading),* }
            }

            pub fn show(self, value: f64) -> String {
                format!("{value:.*}", match self { $(Self::$name => $decimals),* })
            }
        }
    };
}

// Processor time is for each check.
measures! {
    ChecksPerSecond: "checks/s", 0;
    P50Ms: "p50 ms", 2;
    P99Ms: "p99 ms", 2;
    MaxMs: "max ms", 2;
    CpuUs: "CPU µs", 1;
    ServerCpuUs: "server µs", 1;
    RedisCpuUs: "Redis µs", 2;
    ReceivingRedisCpuUs: "receiving Redis µs", 2;
    ServerPeakMib: "server MiB", 0;
    RedisPeakMib: "Redis MiB", 0;
    AdmittedPercent: "admitted %", 1;
    WireBytesPerCounter: "wire B/counter", 1;
    CatchUpMs: "catch-up ms", 0;
    RedisBytesPerKey: "Redis B/key", 0;
}

pub type Figures = BTreeMap<Measure, f64>;

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}

/// The median, the 99th percentile and the longest, each by nearest rank.
pub fn percentiles(mut times: Vec<Duration>) -> Figures {
    times.sort_unstable();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
    [(Measure::P50Ms, at(50)), (Measure::P99Ms, at(99)), (Measure::MaxMs, at(100))].into()
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A figure of one of a case's entries, as it stands or over another's.
#[derive(Clone, Copy)]
pub struct Target {
    pub entry: &'static str,
    pub measure: Measure,
    pub over: Option<(&'static str, Measure)>,
    /// Whether only the part that exceeds the other figure counts.
    pub excess: bool,
    pub bound: Option<Bound>,
}

impl Target {
    pub fn of(entry: &'static str, measure: Measure) -> Self {
        Self { entry, measure, over: None, excess: false, bound: None }
    }

    pub fn over(self, other: &'static str) -> Self {
        Self { over: Some((other, self.measure)), ..self }
    }

    pub fn at_least(self, bound: f64) -> Self {
        Self { bound: Some(Bound::AtLeast(bound)), ..self }
    }

    pub fn at_most(self, bound: f64) -> Self {
        Self { bound: Some(Bound::AtMost(bound)), ..self }
    }
}
