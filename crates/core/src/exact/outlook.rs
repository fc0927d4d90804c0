//! What a check that found too few rights can expect.

use super::{Market, lending};
use crate::cell::first_time;
use crate::{Millis, RegionSet};

/// The furthest ahead that a region's demand is taken to lay claim to what it holds.
const SOON: Millis = 3000;

impl Market<'_> {
    fn remaining_at(&self, time: Millis) -> i64 {
        let loads = (0..self.regions.count()).map(|region| self.load(region, time));
        loads.fold(self.cell.spec.capacity as i64, i64::saturating_sub)
    }

    /// What is left of the whole limit, as far as this region knows.
    pub fn remaining(&self) -> u64 {
        self.remaining_at(self.cell.time).max(self.cell.room()).max(0) as u64
    }

    /// How long until the regions together have room for `cost`, if nothing else is admitted.
    pub fn wait_for(&self, cost: u64) -> Option<Millis> {
        let now = self.cell.time;
        let fits = |time| self.remaining_at(time) >= cost as i64;
        first_time(now, self.cell.expires_at(), fits).map(|time| time - now)
    }

    /// The most that this region could admit with all that the `reachable` ones have free.
    pub fn obtainable(&self, reachable: RegionSet) -> u64 {
        self.gather(reachable, |_| 0.0)
    }

    /// The part of that which is worth waiting for. Under overload, rights come free a few at a time
    /// and are soon used wherever they are: a check that waited for them would only displace another.
    pub fn worth_waiting_for(&self, reachable: RegionSet) -> u64 {
        let spec = self.cell.spec;
        let soon = (spec.window / 20).clamp(lending::ONE_WAY, SOON) as f64;
        let spare = self.gather(reachable, |peer| {
            let appetite = self.appetite(peer);
            appetite.unreported + appetite.rate * soon + appetite.waiting as f64
        });
        let rate = self.appetite(self.regions.own()).rate;
        let overloaded = rate * spec.window as f64 > 1.5 * spec.limit as f64;
        let is_trickle = spare <= spec.capacity / 8 && spare as f64 <= rate * soon;
        if overloaded && is_trickle { 0 } else { spare }
    }

    fn gather(&self, reachable: RegionSet, spent_meanwhile: impl Fn(usize) -> f64) -> u64 {
        let now = self.cell.time;
        let free = |region| self.held_at(region, now) - self.load(region, now);
        let peers = self.regions.peers().filter(|peer| reachable.contains(*peer));
        let spare = peers.map(|peer| (free(peer) - spent_meanwhile(peer) as i64).max(0));
        let most = spare.fold(free(self.regions.own()) - self.terms(now).1, i64::saturating_add);
        most.min(self.remaining_at(now)).max(0) as u64
    }
}
