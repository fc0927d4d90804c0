//! A region's counters, in memory or in Redis.
//!
//! A [`Shard`] does a few operations atomically, on its own clock. A [`Store`] is one shard, or
//! several for Redis Cluster, and builds everything else from those operations.

mod board;
mod clock;
mod memory;
mod redis;
mod shard;
mod store;

pub use board::{Board, MAX_EVENTS, MAX_NOTES};
pub use clock::{Clock, steady_clock};
pub use memory::{DEFAULT_MAX_COUNTERS, MemoryShard};
pub use shard::{Charges, Checked, Health, Pending, Shard, Snapshot, StoreError, Taken};
pub use store::Store;

pub use self::redis::{DEFAULT_TIMEOUT, MAX_STEP, RedisOptions, RedisShard, RedisUrl, UrlError};
