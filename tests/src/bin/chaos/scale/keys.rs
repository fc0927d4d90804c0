//! Millions of distinct keys.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_tests::{Redis, Weir, World, poll, rule};

use super::{BATCH, MEMORY_CAP_MIB, batch};
use crate::figures::Figures;

/// The window of the rule `brief`, whose counters expire while the flood goes on.
const BRIEF: Duration = Duration::from_secs(5);
/// Weir's own keys in Redis, and the limited client's.
const OTHER_KEYS: u64 = 10;
const CATCH_UP: Duration = Duration::from_secs(60);

fn rules() -> [Value; 2] {
    [rule("lasting", 5, json!({})), rule("brief", 5, json!({"window": BRIEF.as_secs()}))]
}

/// Spends 1 for each of `keys` users. Returns how many the store did not count.
fn flood(figures: &Figures, server: &Weir, rule: &str, keys: u64) -> u64 {
    let started = Instant::now();
    let decisions = (0..keys / BATCH).flat_map(|number| server.batch(batch(rule, number)));
    let degraded = decisions.filter(|decision| decision.degraded).count() as u64;
    figures.note("new keys a second", (keys as f64 / started.elapsed().as_secs_f64()).round(), "");
    degraded
}

fn flood_beside_a_limited_client(figures: &mut Figures, server: &Weir, rule: &str, keys: u64) {
    server.grant("lasting", "alice", 5);
    let degraded = flood(figures, server, rule, keys);
    figures.note("answered as degraded", degraded as f64, "");
    figures.at_most("peak memory of the server", server.peak_mib(), MEMORY_CAP_MIB, "MiB");
    figures.none("limited clients set free", server.spend("lasting", "alice", 1).allowed.into());
}

pub fn flood_memory(figures: &mut Figures, keys: u64) {
    figures.heading(&format!("{keys} keys that last, in memory"));
    flood_beside_a_limited_client(figures, &Weir::alone(&rules(), &[]), "lasting", keys);

    figures.heading(&format!("{keys} keys that expire, in memory"));
    let server = Weir::alone(&rules(), &[]);
    flood_beside_a_limited_client(figures, &server, "brief", keys);
    // A sliding counter needs its previous window too.
    std::thread::sleep(2 * BRIEF);
    let newcomers = server.batch(batch("lasting", 0));
    let refused = newcomers.iter().filter(|decision| decision.degraded).count();
    figures.none("new keys that find no room two windows later", refused as u64);
}

pub fn flood_redis(figures: &mut Figures, keys: u64) {
    figures.heading(&format!("{keys} keys that expire, in Redis"));
    let redis = Redis::volatile();
    let server = Weir::alone(&rules(), &[("WEIR_REDIS", &redis.url())]);
    flood_beside_a_limited_client(figures, &server, "brief", keys);
    figures.note("peak memory of Redis", redis.peak_mib(), "MiB");
    figures.within("until the counters have expired", 6 * BRIEF, || redis.keys() < OTHER_KEYS);
}

pub fn catch_up(figures: &mut Figures, keys: u64) {
    figures.heading(&format!("A wiped region catches up on {keys} live counters"));
    let world = World::running(&rules());
    let [large, _, wiped] = world.three();
    flood(figures, &large.server, "lasting", keys);
    let batches = 0..keys / BATCH;
    let has_all = || wiped.redis.keys() >= batches.end * BATCH;
    assert!(poll(4 * CATCH_UP, has_all), "the counters never reached the region");

    let recoveries = || wiped.replicator.log().matches("exact rules are open").count();
    let before = recoveries();
    wiped.redis.tell("FLUSHALL");
    figures.within("until every peer has answered", CATCH_UP, || recoveries() > before);
    let peeks = |number| batch("lasting", number).map(|check| check.costing(0));
    let decisions = batches.flat_map(|number| wiped.server.batch(peeks(number)));
    let wrong = decisions.filter(|decision| decision.quota.as_ref().unwrap().remaining != 4);
    figures.none("counters that are then missing or wrong", wrong.count() as u64);
    figures.at_most(
        "peak memory of a replicator",
        world.replicator_peak_mib(),
        MEMORY_CAP_MIB,
        "MiB",
    );
}
