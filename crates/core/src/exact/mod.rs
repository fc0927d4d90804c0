//! Who holds how much of an `exact` limit, who needs it, and what to lend.
//!
//! Only this region's own figures are certain, and only they decide what it may spend or lend. The
//! rest are estimates: a wrong one costs a wait or a denial, never an admission too many.

mod lending;
mod outlook;

pub use lending::Offer;

use crate::cell::{Cell, Demand, overlap};
use crate::replication::Ledger;
use crate::{Meter, Millis, Regions};

/// A region is idle once it has been quiet for this many of its usual gaps between checks.
const IDLE_GAPS: f64 = 6.0;
/// Waiting checks that were reported longer ago than this have given up.
const WAITING_IS_NEWS: Millis = 500;

/// One `exact` counter across all regions, as this one knows it.
pub struct Market<'a> {
    cell: &'a Cell,
    ledger: &'a Ledger,
    regions: &'a Regions,
    shares: Vec<u64>,
    /// The shares, their sum and their end, while a higher capacity's deal stands.
    deal: Option<(Vec<u64>, u64, Millis)>,
}

/// What a region wants of the counter.
#[derive(Clone, Copy, Debug, Default)]
struct Appetite {
    /// Cost asked for in each millisecond; 0 when it is idle.
    rate: f64,
    waiting: i64,
    /// What it has probably admitted since it last reported.
    unreported: f64,
}

impl<'a> Market<'a> {
    pub fn new(cell: &'a Cell, ledger: &'a Ledger, regions: &'a Regions) -> Self {
        let deal = cell
            .rights
            .as_ref()
            .map(|rights| rights.deal)
            .filter(|deal| deal.capacity > cell.spec.capacity);
        let deal = deal.map(|deal| (regions.split(deal.capacity), deal.capacity, deal.until));
        Self { cell, ledger, regions, shares: regions.split(cell.spec.capacity), deal }
    }

    /// The shares in force at `time`, and what a region must hold beyond its load before it spends.
    fn terms(&self, time: Millis) -> (&[u64], i64) {
        match &self.deal {
            Some((shares, capacity, until)) if time < *until => {
                (shares, (capacity - self.cell.spec.capacity) as i64)
            }
            _ => (&self.shares, 0),
        }
    }

    fn held_at(&self, region: usize, time: Millis) -> i64 {
        self.terms(time).0[region] as i64 + self.ledger.net(self.regions.id(region), time)
    }

    /// Where holdings may change in `from..to`, starting with `from`.
    fn edges(&self, from: Millis, to: Millis) -> Vec<Millis> {
        let mut edges = self.ledger.loan_edges(from);
        edges.extend(self.deal.iter().map(|(_, _, until)| *until).chain([from]));
        edges.retain(|edge| (from..to).contains(edge));
        edges.sort_unstable();
        edges
    }

    /// The least that each region holds in `from..to`.
    fn held(&self, from: Millis, to: Millis) -> Vec<i64> {
        let edges = self.edges(from, to);
        let least =
            |region| edges.iter().map(|edge| self.held_at(region, *edge)).min().unwrap_or(0);
        (0..self.regions.count()).map(least).collect()
    }

    /// A region's load at `time`, rounded up, if it admits nothing more.
    fn load(&self, region: usize, time: Millis) -> i64 {
        if region == self.regions.own() {
            return if time == self.cell.time {
                self.cell.load(0)
            } else {
                self.cell.at(time).load(0)
            } as i64;
        }
        let (spec, id) = (self.cell.spec, self.regions.id(region));
        let used = |slots_ago| {
            (time / spec.window)
                .checked_sub(slots_ago)
                .map_or(0, |slot| self.ledger.used_by(id, slot))
        };
        (match spec.meter {
            Meter::Fixed | Meter::Calendar => used(0),
            Meter::Counter => {
                let (whole, rest) = overlap(used(1), time, spec.window);
                used(0) + whole + u64::from(rest > 0)
            }
            Meter::Log => self.ledger.logs.get(&id).map_or(0, |log| log.sum_at(time, spec.window)),
            Meter::Bucket => self.level(region, time),
        }) as i64
    }

    fn level(&self, region: usize, time: Millis) -> u64 {
        let spec = self.cell.spec;
        let report = self.ledger.report(self.regions.id(region));
        let Some(report) = report.filter(|report| time < spec.horizon(report.at)) else { return 0 };
        let edges = self.edges(report.at, time);
        let ends = edges.iter().skip(1).chain([&time]);
        let held_time = edges.iter().zip(ends).map(|(from, to)| {
            let whole = spec.capacity as i64 + self.terms(*from).1;
            (to - from) as f64 * self.held_at(region, *from).max(0) as f64 / whole as f64
        });
        // A millisecond less, so that the region itself is sure to see the unit gone.
        let drained = (held_time.sum::<f64>() - 1.0) * spec.limit as f64 / spec.window as f64;
        report.level.saturating_sub(drained as u64)
    }

    fn appetite(&self, region: usize) -> Appetite {
        let now = self.cell.time;
        let stated = if region == self.regions.own() {
            self.cell.rights.as_ref().map(|rights| (now, rights.demand))
        } else {
            self.ledger.report(self.regions.id(region)).map(|report| (report.at, report.demand))
        };
        let Some((at, demand)) = stated else { return Appetite::default() };
        let age = now.saturating_sub(at);
        let waiting = if age < WAITING_IS_NEWS { demand.waiting_at(at) as i64 } else { 0 };

        let memory = Demand::memory(&self.cell.spec);
        let rate = demand.recent / memory;
        // A busy peer reports all the time, so silence beyond the link's delay is idleness too.
        let in_transit = if region == self.regions.own() { 0 } else { lending::ONE_WAY };
        let quiet = now.saturating_sub(demand.asked_at + in_transit) as f64;
        if quiet * rate > IDLE_GAPS || quiet > IDLE_GAPS * memory {
            return Appetite { waiting, ..Appetite::default() };
        }
        Appetite { rate, waiting, unreported: rate * age.min(lending::ONE_WAY) as f64 }
    }
}
