//! Adding and removing a region.

use weir_tests::{Broker, Redis, Region, World, burst, check, scoped};

const SCOPES: [&str; 2] = ["global", "exact"];

/// Alice spends 10 in each of three regions.
fn world_in_use() -> World {
    let world = World::running(&SCOPES.map(|scope| scoped(scope, 100)));
    for scope in SCOPES {
        world.servers().iter().for_each(|server| server.grant(scope, "alice", 10));
        world.agrees_on(scope, "alice", 30);
    }
    world
}

#[test]
fn a_fourth_region_learns_the_counts_and_adds_to_them() {
    let mut world = world_in_use();
    world.add(25, Redis::volatile(), Broker::shared());
    world.configure();
    world.three().iter().for_each(Region::restart);
    let newcomer = &world.regions[3];
    newcomer.start();
    world.wait_until_whole();

    for scope in SCOPES {
        world.agrees_on(scope, "alice", 30);
        newcomer.server.grant(scope, "alice", 5);
        world.agrees_on(scope, "alice", 35);
    }
    let admitted = burst(&world.servers(), &check("exact", "alice"), 50);
    assert!((55..=65).contains(&admitted), "admitted {admitted} of the 65 that were left");
}

/// In the order that `docs/operations.md` gives: the region stays in the settings, stopped, for as
/// long as what it spent under `exact` still counts.
#[test]
fn what_a_removed_region_spent_still_counts() {
    let mut world = world_in_use();
    let removed = world.regions.pop().unwrap();
    let name = removed.name.clone();
    drop(removed);
    let silent = format!("weir_replication_peer_up{{peer=\"{name}\"}}");
    world.regions.iter().for_each(|region| region.replicator.shows(&silent, 0));
    let admitted = burst(&world.servers(), &check("exact", "alice"), 100);
    assert!(admitted <= 70, "admitted {admitted} of the 70 that were left");

    world.settings["regions"].as_object_mut().unwrap().remove(&name);
    world.configure();
    world.regions.iter().for_each(Region::restart);
    world.wait_until_whole();
    world.regions[0].server.grant("global", "alice", 5);
    world.agrees_on("global", "alice", 35);
    world.regions[1].server.grant("exact", "bob", 100);
}
