use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use weir_core::Key;

use crate::stripes::Stripes;

/// The most checks that wait in one server. More are denied.
const MAX_WAITING: usize = 10_000;

/// The checks in this server that wait for a loan: their cost, counter by counter.
#[derive(Default)]
pub struct Waiters {
    costs: Stripes<u64>,
    count: AtomicUsize,
}

/// A place among the waiters, given up when it is dropped.
pub struct Ticket<'a> {
    waiters: &'a Waiters,
    pub key: Key,
    cost: u64,
}

impl Waiters {
    /// Joins them if `obtainable` covers those ahead and this cost too.
    pub fn join(&self, key: Key, cost: u64, obtainable: u64) -> Option<Ticket<'_>> {
        let mut costs = self.costs.of(key);
        let waiting = costs.get(&key).copied().unwrap_or(0) + cost;
        if waiting > obtainable || self.count.load(Ordering::Relaxed) >= MAX_WAITING {
            return None;
        }
        costs.insert(key, waiting);
        self.count.fetch_add(1, Ordering::Relaxed);
        Some(Ticket { waiters: self, key, cost })
    }

    pub fn cost(&self, key: Key) -> u64 {
        self.costs.of(key).get(&key).copied().unwrap_or(0)
    }

    /// The pause between a waiter's tries. It grows with their number, to spare the store.
    pub fn pause(&self) -> Duration {
        Duration::from_millis((self.count.load(Ordering::Relaxed) as u64 / 20).max(5))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut costs = self.waiters.costs.of(self.key);
        if let Some(left) =
            costs.remove(&self.key).map(|cost| cost - self.cost).filter(|left| *left > 0)
        {
            costs.insert(self.key, left);
        }
        self.waiters.count.fetch_sub(1, Ordering::Relaxed);
    }
}
