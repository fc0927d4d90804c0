use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use weir_core::{Key, KeyHasher};

pub const STRIPES: usize = 64;

/// A map from counters, in pieces so that threads seldom meet.
pub struct Stripes<T>(Box<[Mutex<HashMap<Key, T, KeyHasher>>]>);

impl<T> Default for Stripes<T> {
    fn default() -> Self {
        Self((0..STRIPES).map(|_| Mutex::default()).collect())
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Stripes<T> {
    /// The piece that `key` belongs in.
    pub fn of(&self, key: Key) -> MutexGuard<'_, HashMap<Key, T, KeyHasher>> {
        lock(&self.0[usize::from(key.0[1]) % STRIPES])
    }

    pub fn all(&self) -> impl Iterator<Item = MutexGuard<'_, HashMap<Key, T, KeyHasher>>> {
        self.0.iter().map(lock)
    }
}
