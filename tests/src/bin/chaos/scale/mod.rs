//! What servers do with more keys, checks and connections than they should get.

mod keys;
mod pressure;

use std::ops::Range;

use weir_api::{Check, MAX_BATCH};
use weir_tests::check;

use crate::figures::Figures;

/// For a server or a replicator with default settings, whatever it is sent.
const MEMORY_CAP_MIB: f64 = 1024.0;
const BATCH: u64 = MAX_BATCH as u64;

pub fn measure(figures: &mut Figures, keys: u64) {
    keys::flood_memory(figures, keys);
    keys::flood_redis(figures, keys);
    pressure::overload(figures);
    pressure::stalled_connections(figures);
    keys::catch_up(figures, keys / 10);
}

/// One check for each user of the batch with that `number`.
fn batch(rule: &str, number: u64) -> impl Iterator<Item = Check<'static>> {
    let users: Range<u64> = number * BATCH..(number + 1) * BATCH;
    users.map(|user| check(rule, &user.to_string()))
}
