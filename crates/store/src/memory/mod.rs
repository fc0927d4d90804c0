mod board;

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use indexmap::{IndexMap, IndexSet};
use tokio::sync::Notify;
use weir_core::cell::{self, Amendment, Cell, Change};
use weir_core::replication::Header;
use weir_core::{Key, KeyHasher, Millis, RegionSet};

use crate::shard::{LAZY_ROUNDS, MAX_TAKEN, MIN_TAKEN, REACHABLE_LASTS};
use crate::{Board, Charges, Checked, Clock, Health, Pending, Shard, Snapshot, StoreError, Taken};

pub const DEFAULT_MAX_COUNTERS: usize = 1_000_000;

/// Each new counter pays for a look at this many old ones, so expired ones go as fast as new come.
const SWEEP_STEP: usize = 4;

/// Counters in this process. When it is full it refuses new ones, and never drops a live one.
pub struct MemoryShard {
    state: Mutex<State>,
    clock: Clock,
    max_counters: usize,
    marked: Notify,
}

/// The maps keep the order of insertion, which makes a simulation repeatable.
#[derive(Clone, Default)]
struct State {
    header: Header,
    cells: IndexMap<Key, Stored, KeyHasher>,
    sweep_at: usize,
    urgent: IndexSet<Key, KeyHasher>,
    lazy: IndexSet<Key, KeyHasher>,
    /// Lazy keys whose turn has come. New ones queue behind, so none waits for ever.
    draining: IndexSet<Key, KeyHasher>,
    reachable: (RegionSet, Millis),
    board: board::Posts,
}

#[derive(Clone)]
struct Stored {
    cell: Cell,
    expires_at: Millis,
}

impl State {
    fn get(&self, key: &Key, now: Millis) -> Option<Cell> {
        self.cells
            .get(key)
            .filter(|stored| stored.expires_at >= now)
            .map(|stored| stored.cell.clone())
    }

    fn put(&mut self, key: Key, cell: &Cell, change: Change) {
        match change {
            Change::None => return,
            Change::Store => false,
            Change::Publish => self.lazy.insert(key),
            Change::PublishNow => self.urgent.insert(key),
        };
        self.cells.insert(key, Stored { cell: cell.clone(), expires_at: cell.expires_at() });
    }

    fn sweep(&mut self, now: Millis) {
        for _ in 0..SWEEP_STEP.min(self.cells.len()) {
            self.sweep_at = self
                .sweep_at
                .checked_sub(1)
                .unwrap_or(self.cells.len() - 1)
                .min(self.cells.len() - 1);
            if self.cells[self.sweep_at].expires_at < now {
                self.cells.swap_remove_index(self.sweep_at);
            }
        }
    }

    fn has_changes(&self) -> bool {
        !(self.urgent.is_empty() && self.lazy.is_empty() && self.draining.is_empty())
    }
}

impl MemoryShard {
    pub fn new(clock: Clock, max_counters: usize) -> Self {
        let state = State {
            header: Header { incarnation: clock(), ..Header::default() },
            ..State::default()
        };
        Self { state: Mutex::new(state), clock, max_counters, marked: Notify::new() }
    }

    /// A copy of the shard as it is now.
    pub fn backup(&self) -> Self {
        Self {
            state: Mutex::new(self.lock().clone()),
            ..Self::new(self.clock.clone(), self.max_counters)
        }
    }

    /// Goes back to a backup, as a new incarnation: what Redis does on a failover or a restart.
    pub fn restore(&self, backup: &Self) {
        let restored = backup.lock().clone();
        let mut state = self.lock();
        let incarnation = self.now().max(state.header.incarnation + 1);
        *state = State { header: Header { incarnation, ..Header::default() }, ..restored };
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn make_room(&self, state: &mut State, new: usize, now: Millis) -> Result<(), StoreError> {
        (0..new).for_each(|_| state.sweep(now));
        if state.cells.len() + new > self.max_counters && new > 0 {
            Err(StoreError::Full)
        } else {
            Ok(())
        }
    }

    fn decide(&self, charges: &Charges) -> Result<Checked, StoreError> {
        let mut state = self.lock();
        let (now, mut new) = (self.now(), 0);
        let cell = |charge: &cell::Charge| {
            state.get(&charge.key, now).unwrap_or_else(|| {
                new += 1;
                Cell::new(charge.spec, now)
            })
        };
        let mut cells: smallvec::SmallVec<_> = charges.iter().map(cell).collect();
        self.make_room(&mut state, new, now)?;

        let (moment, had_changes) = (state.header.moment(now), state.has_changes());
        let admitted = cell::check(&mut cells, charges, moment, |index, cell, change| {
            state.put(charges[index].key, cell, change)
        });
        if !had_changes && state.has_changes() {
            self.marked.notify_waiters();
        }
        let reachable =
            if now <= state.reachable.1 { state.reachable.0 } else { RegionSet::default() };
        Ok(Checked { admitted, recovered: moment.recovered, reachable, cells })
    }
}

#[async_trait]
impl Shard for MemoryShard {
    fn board(&self) -> &dyn Board {
        self
    }

    fn check(&self, charges: Charges) -> Pending {
        self.decide(&charges).into()
    }

    async fn read(&self, keys: &[Key]) -> Result<Snapshot, StoreError> {
        let state = self.lock();
        let now = self.now();
        Ok(Snapshot {
            now,
            header: state.header.clone(),
            cells: keys.iter().map(|key| state.get(key, now)).collect(),
        })
    }

    async fn amend(
        &self,
        header: &Header,
        amendments: &[Amendment],
    ) -> Result<Vec<bool>, StoreError> {
        let mut state = self.lock();
        let now = self.now();
        if state.header != *header {
            return Ok(vec![false; amendments.len()]);
        }
        let new =
            amendments.iter().filter(|amendment| !state.cells.contains_key(&amendment.key)).count();
        self.make_room(&mut state, new, now)?;
        let apply = |amendment: &Amendment| {
            let mut cell =
                state.get(&amendment.key, now).unwrap_or_else(|| Cell::new(amendment.spec, now));
            let change = cell.amend(amendment, header.moment(now));
            state.put(amendment.key, &cell, change);
            change != Change::None
        };
        let applied = amendments.iter().map(apply).collect();
        if state.has_changes() {
            self.marked.notify_waiters();
        }
        Ok(applied)
    }

    async fn swap_header(&self, old: &Header, new: &Header) -> Result<bool, StoreError> {
        let header = &mut self.lock().header;
        let same = header == old;
        if same {
            header.clone_from(new);
        }
        Ok(same)
    }

    async fn set_reachable(&self, peers: RegionSet) -> Result<(), StoreError> {
        self.lock().reachable = (peers, self.now() + REACHABLE_LASTS);
        Ok(())
    }

    async fn changed(&self) {
        let marked = self.marked.notified();
        if !self.lock().has_changes() {
            marked.await;
        }
    }

    async fn take_changed(&self, rounds: usize) -> Result<Taken, StoreError> {
        let State { urgent, lazy, draining, .. } = &mut *self.lock();
        let due = MIN_TAKEN.max((lazy.len() + draining.len()) / LAZY_ROUNDS);
        if draining.is_empty() {
            std::mem::swap(lazy, draining);
        }
        let take = |keys: &mut IndexSet<_, _>, most: usize| {
            keys.drain(keys.len().saturating_sub(most.min(MAX_TAKEN))..).collect()
        };
        Ok(Taken::new(take(urgent, MAX_TAKEN), take(draining, rounds * due), due))
    }

    /// Goes from the end, because a removal moves the last cell to an earlier place.
    async fn scan(&self, cursor: u64) -> Result<(Vec<Key>, u64), StoreError> {
        let cells = &self.lock().cells;
        let end = if cursor == 0 { cells.len() } else { cells.len().min(cursor as usize) };
        let start = end.saturating_sub(MAX_TAKEN);
        Ok((cells[start..end].keys().copied().collect(), start as u64))
    }

    fn now(&self) -> Millis {
        (self.clock)()
    }

    fn health(&self) -> Health {
        Health { available: true, evicts: false }
    }
}
