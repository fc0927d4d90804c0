//! What goes wrong during a run, and the limit in force as a result.

use std::ops::Range;

use super::{Region, Scenario};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub from_ms: u64,
    /// `None` lasts to the end of the run. An [instant](FaultKind::is_instant) fault has none.
    pub until_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// No frame reaches or leaves the region.
    Cut {
        region: usize,
    },
    /// Frames in this direction are lost.
    OneWayCut {
        from: usize,
        to: usize,
    },
    /// Each frame, on every link, is lost with this probability.
    Loss {
        probability: f64,
    },
    /// Each frame, on every link, arrives twice with this probability.
    Duplication {
        probability: f64,
    },
    /// Each frame, on every link, gets a random extra delay up to this.
    Reordering {
        up_to_ms: u64,
    },
    /// The region's clock is ahead by this much; behind, if negative.
    ClockSkew {
        region: usize,
        offset_ms: i64,
    },
    WipedStore {
        region: usize,
    },
    /// The store goes back to what it held this long before.
    RolledBackStore {
        region: usize,
        by_ms: u64,
    },
    /// The replicator loses its memory, and starts again when the fault ends.
    CrashedReplicator {
        region: usize,
    },
    /// In one region, or else in all. When the fault ends, the limit is what it was before.
    ChangedLimit {
        region: Option<usize>,
        limit: u64,
    },
}

impl FaultKind {
    /// Whether it happens at one moment instead of lasting.
    pub fn is_instant(self) -> bool {
        matches!(self, Self::WipedStore { .. } | Self::RolledBackStore { .. })
    }

    /// A few words for a chart or a message.
    pub fn describe(self, regions: &[Region]) -> String {
        let name = |region: usize| &regions[region].name;
        let percent = |probability: f64| (probability * 1000.0).round() / 10.0;
        match self {
            Self::Cut { region } => format!("{} cut off", name(region)),
            Self::OneWayCut { from, to } => format!("{} cannot reach {}", name(from), name(to)),
            Self::Loss { probability } => format!("{}% of frames lost", percent(probability)),
            Self::Duplication { probability } => {
                format!("{}% of frames duplicated", percent(probability))
            }
            Self::Reordering { up_to_ms } => format!("frames up to {up_to_ms} ms late"),
            Self::ClockSkew { region, offset_ms } => {
                format!("{} clock {offset_ms:+} ms", name(region))
            }
            Self::WipedStore { region } => format!("{} store wiped", name(region)),
            Self::RolledBackStore { region, by_ms } => {
                format!("{} store rolled back {by_ms} ms", name(region))
            }
            Self::CrashedReplicator { region } => format!("{} replicator down", name(region)),
            Self::ChangedLimit { region: None, limit } => format!("limit {limit}"),
            Self::ChangedLimit { region: Some(region), limit } => {
                format!("limit {limit} in {}", name(region))
            }
        }
    }
}

impl Fault {
    /// When it starts and, if it does, when it ends.
    pub fn edges(&self) -> impl Iterator<Item = u64> {
        [self.from_ms].into_iter().chain(self.until_ms)
    }

    pub fn is_active(&self, at_ms: u64) -> bool {
        self.from_ms <= at_ms && self.until_ms.is_none_or(|until| at_ms < until)
    }
}

impl Scenario {
    /// The limit that a region enforces at a moment. Of several changes, the latest to start wins.
    pub fn limit_in(&self, region: usize, at_ms: u64) -> u64 {
        let changes = self.faults.iter().filter_map(|fault| match fault.kind {
            FaultKind::ChangedLimit { region: only, limit }
                if fault.is_active(at_ms) && only.is_none_or(|only| only == region) =>
            {
                Some((fault.from_ms, limit))
            }
            _ => None,
        });
        changes.max_by_key(|&(from_ms, _)| from_ms).map_or(self.rule.limit, |(_, limit)| limit)
    }

    /// The limit that a run is held to: while regions disagree, the highest.
    pub fn limits(&self) -> Limits {
        let edges = self.faults.iter().flat_map(Fault::edges);
        let highest = |at_ms| (0..self.regions.len()).map(|r| self.limit_in(r, at_ms)).max();
        let mut steps: Vec<_> = (edges.chain([0]))
            .map(|at_ms| (at_ms as i64, highest(at_ms).unwrap_or(self.rule.limit)))
            .collect();
        steps.sort_unstable();
        steps.dedup_by_key(|&mut (_, limit)| limit);
        steps[0].0 = i64::MIN;
        Limits { steps }
    }
}

/// A limit over time. The first one also holds before the start, where a slow clock may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    steps: Vec<(i64, u64)>,
}

impl Limits {
    fn step(&self, at_ms: i64) -> usize {
        self.steps.partition_point(|&(from_ms, _)| from_ms <= at_ms) - 1
    }

    pub fn at(&self, at_ms: i64) -> u64 {
        self.steps[self.step(at_ms)].1
    }

    /// Each limit in force during a span, with the moment at which it or the span ends.
    pub fn during(&self, span: Range<i64>) -> impl Iterator<Item = (u64, i64)> {
        let steps = &self.steps[self.step(span.start)..];
        let ends = steps.iter().skip(1).map(|&(from_ms, _)| from_ms).chain([i64::MAX]);
        (steps.iter().zip(ends))
            .take_while(move |&(&(from_ms, _), _)| from_ms < span.end)
            .map(move |(&(_, limit), end_ms)| (limit, end_ms.min(span.end)))
    }
}
