//! A region whose Redis is wiped or rolled back.

use weir_api::Reason;
use weir_tests::{ALGORITHMS, Region, World, check, count, each_algorithm, scoped, under_load};

use crate::support::{alice, granted_without_errors, quota};

fn spend_everywhere(world: &World, cost: u64, total: u64) {
    for algorithm in ALGORITHMS {
        world.servers().iter().for_each(|server| server.grant(algorithm, "alice", cost));
    }
    all_agree(world, total);
}

fn all_agree(world: &World, total: u64) {
    ALGORITHMS.iter().for_each(|algorithm| world.agrees_on(algorithm, "alice", total));
}

/// `lose` strikes between two rounds of spending that came after a `SAVE`.
fn gets_every_count_back_once(scope: &str, lose: impl Fn(&Region)) {
    let world = World::running(&each_algorithm(100, scope));
    let victim = &world.regions[1];
    spend_everywhere(&world, 5, 15);
    victim.redis.tell("SAVE");
    spend_everywhere(&world, 10, 45);

    lose(victim);
    all_agree(&world, 45);
    world.wait_until_whole();
    spend_everywhere(&world, 1, 48);
}

#[test]
fn a_wiped_redis_gets_its_global_counts_back_once() {
    gets_every_count_back_once("global", |region| region.redis.tell("FLUSHALL"));
}

#[test]
fn a_wiped_redis_gets_its_exact_counts_back_once() {
    gets_every_count_back_once("exact", |region| region.redis.tell("FLUSHALL"));
}

#[test]
fn a_rolled_back_redis_gets_its_global_counts_back_once() {
    gets_every_count_back_once("global", |region| region.redis.crash());
}

#[test]
fn a_rolled_back_redis_gets_its_exact_counts_back_once() {
    gets_every_count_back_once("exact", |region| region.redis.crash());
}

#[test]
fn exact_is_closed_after_a_wipe_until_every_peer_has_answered() {
    let world = World::running(&["global", "exact"].map(|scope| scoped(scope, 100)));
    let [large, wiped, away] = world.three();
    wiped.server.grant("exact", "alice", 90);
    wiped.server.grant("global", "alice", 7);
    world.agrees_on("exact", "alice", 90);
    world.agrees_on("global", "alice", 7);

    away.replicator.kill();
    wiped.redis.tell("FLUSHALL");
    wiped.server.comes_to("global", "alice", 7);
    for user in ["alice", "bob"] {
        assert_eq!(wiped.server.spend("exact", user, 1).reason, Some(Reason::RegionUnreachable));
    }
    large.server.grant("exact", "bob", 1);

    away.replicator.start();
    world.wait_until_whole();
    assert!(!wiped.server.spend("exact", "alice", 11).allowed);
    wiped.server.grant("exact", "alice", 10);
}

#[test]
fn a_wipe_loses_nothing_that_the_other_regions_spend_meanwhile() {
    let world = World::running(&quota());
    let [large, middle, wiped] = world.three();
    wiped.server.grant("quota", "alice", 1000);
    world.agrees_on("quota", "alice", 1000);

    let answers = under_load(&[&large.server, &middle.server], alice, |load| {
        for _ in 0..3 {
            wiped.redis.tell("FLUSHALL");
            load.go_on();
        }
    });
    world.agrees_on("quota", "alice", 1000 + granted_without_errors(&answers));
}

#[test]
fn a_region_that_restarts_while_the_others_spend_counts_nothing_twice() {
    let world = World::running(&each_algorithm(10_000, "global"));
    let [large, middle, restarted] = world.three();
    let next = |number| check(ALGORITHMS[number as usize % ALGORITHMS.len()], "alice");

    let answers = under_load(&[&large.server, &middle.server], next, |load| {
        restarted.replicator.kill();
        restarted.redis.crash();
        load.go_on();
        restarted.replicator.start();
        world.wait_until_whole();
    });
    for (number, algorithm) in (0..).zip(ALGORITHMS) {
        let granted = count(&answers, |answer| answer.granted() && answer.check == next(number));
        world.agrees_on(algorithm, "alice", granted);
    }
}
