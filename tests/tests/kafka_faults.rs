//! Brokers and replicators that fail while every region is under load.

use weir_tests::{Answer, Broker, Progress, Redis, World, count, under_load};

use crate::support::kafka::delete_topic;
use crate::support::{alice, granted_without_errors, quota};

/// No check may notice the `faults`, and every region must come to the true total.
fn converges_after(world: &World, faults: impl FnOnce(&Progress)) {
    let answers = under_load(&world.servers(), alice, faults);
    assert_eq!(count(&answers, Answer::degraded), 0);
    let granted = granted_without_errors(&answers);
    assert_eq!(granted, answers.len() as u64);
    world.agrees_on("quota", "alice", granted);
}

/// The first region has a broker that may be harmed.
fn world_with_a_spare_broker() -> World {
    let broker = |index| if index == 0 { Broker::own() } else { Broker::shared() };
    World::empty(&quota(), &[]).with_three(|index| (Redis::volatile(), broker(index))).started()
}

#[test]
fn regions_converge_after_kafka_was_down() {
    let world = world_with_a_spare_broker();
    let [victim, peer, _] = world.three();

    converges_after(&world, |_| {
        victim.broker.kill();
        peer.sees(victim, false);
        victim.replicator.wait_for_log("cannot publish");
        victim.broker.start();
    });
}

#[test]
fn regions_converge_after_a_broker_came_back_empty() {
    let world = world_with_a_spare_broker();
    let [victim, peer, _] = world.three();

    converges_after(&world, |_| {
        victim.broker.wipe();
        peer.sees(victim, false);
        victim.broker.start();
    });
}

#[test]
fn regions_converge_after_replicators_were_killed() {
    let world = World::running(&quota());

    converges_after(&world, |load| {
        for region in world.regions.iter().cycle().take(6) {
            region.replicator.kill();
            load.go_on();
            region.replicator.start();
            load.go_on();
        }
    });
}

#[test]
fn two_replicators_count_nothing_twice_and_either_may_die() {
    let world = World::running(&quota());
    let region = &world.regions[0];
    let second = region.another("replicate");
    second.wait_until("is ready", || second.is_ready());

    converges_after(&world, |load| {
        load.go_on();
        assert!(second.metric("weir_replication_sent_counters_total") > Some(0));
        region.replicator.kill();
    });
}

#[test]
fn a_region_catches_up_on_frames_that_kafka_no_longer_has() {
    let world = World::running(&quota());
    let [large, middle, away] = world.three();
    away.replicator.signal("STOP");

    // Nothing touches Bob's counter again, so only a transfer of the whole state can bring it.
    large.server.grant("quota", "bob", 7);
    middle.server.comes_to("quota", "bob", 7);
    converges_after(&world, |load| {
        [large, middle].into_iter().for_each(delete_topic);
        load.go_on();
        away.replicator.signal("CONT");
    });
    world.agrees_on("quota", "bob", 7);
}
