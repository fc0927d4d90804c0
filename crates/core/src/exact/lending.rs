//! What to lend. Checks that wait come first. Then rights move ahead of demand, so that steady
//! traffic never waits, but only to a region that would run short: most keys never borrow.

use super::{Appetite, Market};
use crate::cell::UsageKind;
use crate::replication::Loan;
use crate::{Meter, Millis, Origin, RegionSet};

/// About how long news takes to reach another region.
pub(super) const ONE_WAY: Millis = 100;
/// A region should hold enough for this long, which is time to borrow more.
const LEAD: f64 = 300.0;
/// Loans for a period are made from this long before it is first needed, or an eighth of a period.
const AHEAD: Millis = 500;
/// A region is topped up once it has less than this part of what it should. Rights in transit serve
/// nobody, so more eager levelling makes more checks wait.
const LOW_WATER: f64 = 0.4;
const MAX_PERIODS: usize = 8;

/// Loans that this region can make.
#[derive(Debug, Default)]
pub struct Offer {
    pub loans: Vec<(Loan, u64)>,
    /// How much more it may have admitted by the time that they are booked.
    pub slack: u64,
}

/// One period's holdings, as the offer changes them.
struct Period {
    start: Millis,
    end: Millis,
    held: Vec<i64>,
    /// What each region must keep for what it has already admitted.
    pinned: Vec<i64>,
    /// What a region must hold beyond its load before it spends.
    margin: i64,
    lent: Vec<i64>,
}

impl Period {
    fn free(&self, region: usize) -> i64 {
        self.held[region] - self.pinned[region]
    }

    /// Lends up to `amount`, but never what is pinned: that alone keeps the limit exact.
    fn lend(&mut self, own: usize, to: usize, amount: i64) {
        let amount = amount.min(self.free(own)).max(0);
        self.held[own] -= amount;
        self.held[to] += amount;
        self.lent[to] += amount;
    }

    /// Moves holdings toward `targets`, for the regions that are `short`. Every lender works from
    /// the same figures and gives its part, so together they give what is lacking.
    fn level(
        &mut self,
        own: usize,
        lenders: &[usize],
        targets: &[f64],
        short: impl Fn(usize, i64) -> bool,
    ) {
        let above = |region: usize| {
            self.held[region] as f64 - targets[region].max(self.pinned[region] as f64)
        };
        let supply: f64 = lenders.iter().map(|region| above(*region).max(0.0)).sum();
        let ours = above(own);
        let borrowers =
            lenders.iter().filter(|region| **region != own && short(**region, self.held[**region]));
        let mut lacks: Vec<(usize, f64)> = borrowers
            .map(|region| (*region, -above(*region)))
            .filter(|(_, lack)| *lack >= 0.5)
            .collect();
        lacks.sort_by(|a, b| b.1.total_cmp(&a.1));
        let wanted: f64 = lacks.iter().map(|(_, lack)| lack).sum();
        let mut left = ours.floor() as i64;
        for (borrower, lack) in lacks {
            let amount = ((lack * ours / supply.max(wanted)).ceil() as i64).min(left).max(0);
            self.lend(own, borrower, amount);
            left -= amount;
        }
    }
}

/// Enough for `time` of a region's demand, even if it comes three standard deviations high.
fn enough(appetite: Appetite, time: f64) -> f64 {
    let expected = appetite.rate * time;
    if expected > 0.0 { expected + 3.0 * expected.sqrt() + 2.0 } else { 0.0 }
}

impl Market<'_> {
    pub fn offer(&self, reachable: RegionSet, origin: Origin) -> Offer {
        let own = self.regions.own();
        let appetites: Vec<Appetite> =
            (0..self.regions.count()).map(|region| self.appetite(region)).collect();
        let present: Vec<usize> = (0..appetites.len())
            .filter(|region| *region == own || reachable.contains(*region))
            .collect();
        let mut periods = self.periods();
        let spending = if self.cell.spec.meter.is_fixed() { 1 } else { 2 };

        // Lending slows a bucket's draining, so its level may then last into the next period.
        if self.cell.spec.meter == Meter::Bucket && periods[1].free(own) < 0 {
            periods[0].pinned[own] = periods[0].held[own];
        }
        let charged = self.ledger.totals().any(|(_, total)| total.kind == UsageKind::Charged);
        for period in &mut periods[..spending] {
            // A cost recorded after the fact can take a region past its holding. The others cover it.
            for &peer in present.iter().filter(|peer| charged && **peer != own) {
                period.lend(own, peer, -period.free(peer));
            }
            serve_waiters(period, own, &present, &appetites);
        }
        let (current, later) = periods.split_first_mut().expect("there is a current period");
        self.share_what_is_free(current, &present, &appetites);
        for period in later {
            self.prepare(period, current, &present, &appetites);
        }

        let mut offer = Offer { loans: Vec::new(), slack: 0 };
        for Period { start, end, lent, .. } in &periods {
            let loan =
                |to| Loan { from: origin, to: self.regions.id(to), start: *start, end: *end };
            offer.loans.extend(
                lent.iter()
                    .enumerate()
                    .filter(|(_, n)| **n > 0)
                    .map(|(to, n)| (loan(to), *n as u64)),
            );
        }
        let binding = if self.cell.spec.meter == Meter::Bucket { periods.len() } else { spending };
        offer.slack =
            periods[..binding].iter().map(|period| period.free(own)).min().unwrap_or(0).max(0)
                as u64;
        offer
    }

    fn periods(&self) -> Vec<Period> {
        let (spec, now, count) = (self.cell.spec, self.cell.time, self.regions.count());
        let length = spec.period();
        let last = spec.horizon(spec.time(now + AHEAD.max(length / 8)));
        let loads = |time| (0..count).map(|region| self.load(region, time)).collect::<Vec<i64>>();
        let starts =
            (spec.period_end(now) - length..last).step_by(length as usize).take(MAX_PERIODS);
        let period = |start: Millis| {
            let (from, end) = (start.max(now), start + length);
            let pinned = loads(if spec.meter == Meter::Bucket { now } else { from });
            Period {
                start,
                end,
                held: self.held(from, end),
                pinned,
                margin: self.terms(from).1,
                lent: vec![0; count],
            }
        };
        starts.map(period).collect()
    }

    /// Divides what nobody has used in the current period by how fast each region is using it.
    fn share_what_is_free(&self, period: &mut Period, present: &[usize], appetites: &[Appetite]) {
        let spoken_for = |region: usize| {
            let Appetite { unreported, waiting, .. } = appetites[region];
            let margin = if waiting > 0 { period.margin } else { 0 };
            (period.pinned[region] + waiting + margin) as f64 + unreported
        };
        let wants: Vec<f64> = appetites.iter().map(|appetite| enough(*appetite, LEAD)).collect();
        let wanted: f64 = present.iter().map(|region| wants[*region]).sum();
        if wanted == 0.0 {
            return;
        }
        let free: f64 = present
            .iter()
            .map(|region| (period.held[*region] as f64 - spoken_for(*region)).max(0.0))
            .sum();
        let targets: Vec<f64> = (0..wants.len())
            .map(|region| spoken_for(region) + free * wants[region] / wanted)
            .collect();
        let low: Vec<f64> = (0..wants.len())
            .map(|region| {
                spoken_for(region)
                    + period.margin as f64
                    + wants[region].min(LOW_WATER * free * wants[region] / wanted)
            })
            .collect();
        period.level(self.regions.own(), present, &targets, |region, held| {
            (held as f64) < low[region]
        });
    }

    /// Readies a later period. A fixed window starts empty, and is divided by demand. The others'
    /// load carries on, so each busy region should go on holding what it holds now.
    fn prepare(
        &self,
        period: &mut Period,
        current: &Period,
        present: &[usize],
        appetites: &[Appetite],
    ) {
        let spec = self.cell.spec;
        let (needs, targets): (Vec<f64>, Vec<f64>) = if spec.meter.is_fixed() {
            let needs: Vec<f64> =
                appetites.iter().map(|appetite| enough(*appetite, spec.window as f64)).collect();
            let needed: f64 = present.iter().map(|region| needs[*region]).sum();
            let held: i64 = present.iter().map(|region| period.held[*region]).sum();
            needs.iter().map(|need| (*need, held as f64 * need / needed.max(1.0))).unzip()
        } else {
            let plan = |(region, appetite): (usize, &Appetite)| {
                let kept = appetite.rate > 0.0 || appetite.waiting > 0;
                let need =
                    current.pinned[region] as f64 + enough(*appetite, LEAD) + period.margin as f64;
                if kept { (need, current.held[region] as f64) } else { (0.0, 0.0) }
            };
            appetites.iter().enumerate().map(plan).unzip()
        };
        period.level(self.regions.own(), present, &targets, |region, held| {
            (held as f64) < needs[region]
        });
    }
}

/// If two regions each wait with too little, the one that is first in order gets the other's.
fn serve_waiters(period: &mut Period, own: usize, present: &[usize], appetites: &[Appetite]) {
    let needed = |period: &Period, region: usize| match appetites[region].waiting {
        0 => 0,
        waiting => waiting + period.margin,
    };
    for &peer in present.iter().filter(|peer| **peer != own && appetites[**peer].waiting > 0) {
        let kept = if own < peer { needed(period, own) } else { 0 };
        period.lend(
            own,
            peer,
            (needed(period, peer) - period.free(peer)).min(period.free(own) - kept),
        );
    }
}
