//! Redis's clock, which is the region's, stepped by an hour through libfaketime.

use std::process::Command;
use std::time::SystemTime;

use serde_json::{Value, json};
use weir_tests::{
    ALGORITHMS, Broker, Outage, Redis, Scratch, Weir, World, burst, check, eventually,
    redis_programs, rule, scoped,
};

use crate::disagreement::disagreement;

const HOUR: i64 = 3600;
/// libfaketime fails inside the start-up of Debian's jemalloc, so the C library's allocator goes
/// ahead of that. The loader expands `$LIB`.
const PRELOAD: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1:libc.so.6";

struct Clock {
    dir: Scratch,
    /// Seconds ahead of the machine's.
    offset: i64,
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

impl Clock {
    fn with_redis(offset: i64) -> (Self, Redis) {
        let dir = Scratch::default();
        let mut program = Command::new(&redis_programs()[0]);
        program.env("FAKETIME_TIMESTAMP_FILE", dir.write("offset", format!("{offset:+}")));
        program.env("LD_PRELOAD", PRELOAD);
        program.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        (Self { dir, offset }, Redis::run(program, "", &[]))
    }

    fn step(&mut self, redis: &Redis, seconds: i64) {
        self.offset += seconds;
        self.dir.write("offset", format!("{:+}", self.offset));
        let (time, _): (i64, i64) = redis.ask("TIME");
        assert!((time - now() - self.offset).abs() < 60, "libfaketime is missing or has no effect");
    }
}

/// Alice has spent all 10 under each algorithm, at the start of a `window` of that many seconds.
fn spent_out(window: i64) -> (Clock, Redis, Weir) {
    let (clock, redis) = Clock::with_redis(-now() % window);
    let rules: [Value; 5] =
        ALGORITHMS.map(|name| rule(name, 10, json!({"algorithm": name, "window": window})));
    let server = Weir::alone(&rules, &[("WEIR_REDIS", &redis.url())]);
    ALGORITHMS.iter().for_each(|algorithm| server.grant(algorithm, "alice", 10));
    (clock, redis, server)
}

#[test]
fn a_step_back_gives_no_free_burst_and_no_long_lock_out() {
    const WINDOW: i64 = 600;
    let (mut clock, redis, server) = spent_out(WINDOW);

    clock.step(&redis, -HOUR);
    for algorithm in ALGORITHMS {
        let wait = server.spend(algorithm, "alice", 1).retry_after_ms;
        assert!(wait.is_some_and(|ms| ms <= 2000 * WINDOW as u64), "{algorithm} waits {wait:?}");
    }
    // To a server that has just started, this is time that has passed.
    server.kill();
    clock.step(&redis, 2 * WINDOW);
    server.start();
    for algorithm in ALGORITHMS {
        assert_eq!(burst(&[&server], &check(algorithm, "alice"), 20), 10, "{algorithm}");
    }
}

#[test]
fn a_step_forward_gives_no_free_burst_and_no_long_lock_out() {
    const WINDOW: i64 = 600;
    let (mut clock, redis, server) = spent_out(WINDOW);

    clock.step(&redis, HOUR);
    for algorithm in ALGORITHMS {
        // A bucket frees a unit each minute, which a slow machine may take to get here.
        let wait = server.spend(algorithm, "alice", 3).retry_after_ms;
        assert!(wait.is_some_and(|ms| ms <= 2000 * WINDOW as u64), "{algorithm} waits {wait:?}");
    }
    eventually("the counters are stored as of the new time", || {
        let (time, _): (i64, i64) = redis.ask("TIME");
        redis.ask::<u64>(&format!("ZCOUNT {{w}}:kept {} +inf", 1000 * time)) == 5
    });
    server.restart();
    for algorithm in ALGORITHMS {
        assert!(!server.spend(algorithm, "alice", 3).allowed, "{algorithm}");
    }
}

/// Were they to stay, a Redis that they had filled would be of no use for an hour.
#[test]
fn counters_that_were_kept_in_case_of_a_step_go_when_they_expire_even_from_a_full_redis() {
    for is_full in [false, true] {
        let redis = Redis::volatile();
        let rules = ALGORITHMS.map(|name| rule(name, 1, json!({"algorithm": name, "window": 3})));
        let server = Weir::alone(&rules, &[("WEIR_REDIS", &redis.url())]);
        for algorithm in ALGORITHMS {
            let users = (0..300).map(|user| check(algorithm, &user.to_string()));
            assert!(server.batch(users).iter().all(|decision| decision.allowed));
        }
        if is_full {
            Outage::OutOfMemory.begin(&redis);
        }
        eventually("no counter is left", || {
            redis.ask::<Vec<Vec<u8>>>("KEYS {w}???????????").is_empty()
                && !redis.ask::<bool>("EXISTS {w}:kept")
        });
    }
}

#[test]
fn a_step_forward_and_back_does_not_reset_a_daily_limit() {
    let (mut clock, redis, server) = spent_out(24 * HOUR);

    // Each cost is new, so that the server cannot answer from its memory of denials.
    for (cost, step) in [(1, HOUR), (2, -HOUR)] {
        clock.step(&redis, step);
        for algorithm in ALGORITHMS {
            let decision = server.spend(algorithm, "alice", cost);
            assert!(!decision.allowed && !decision.degraded, "{algorithm}: {decision:?}");
        }
    }
}

#[test]
fn a_region_whose_clock_runs_an_hour_ahead_is_reported_and_rejoins_when_it_is_set_right() {
    let (mut clock, redis) = Clock::with_redis(0);
    let mut redises = [redis, Redis::volatile(), Redis::volatile()].into_iter();
    let rules = ["global", "exact"].map(|scope| scoped(scope, 100));
    let world = World::empty(&rules, &[])
        .with_three(|_| (redises.next().unwrap(), Broker::shared()))
        .started();
    let [odd, usual, _] = world.three();

    clock.step(&odd.redis, HOUR);
    usual.replicator.shows(&disagreement(odd, "clock"), 1);
    world.servers().iter().for_each(|server| server.grant("global", "alice", 10));
    let admitted = burst(&world.servers(), &check("exact", "alice"), 80);
    assert!(admitted <= 100, "admitted {admitted}");

    clock.step(&odd.redis, -HOUR);
    usual.replicator.shows(&disagreement(odd, "clock"), 0);
    world.wait_until_whole();
    odd.server.grant("global", "alice", 1);
    world.agrees_on("global", "alice", 31);
    eventually("loans are made again", || odd.server.spend("exact", "bob", 100).allowed);
}
