//! The `exact` scope through Redis and Kafka.

use weir_api::Reason;
use weir_tests::{ALGORITHMS, Region, World, burst, check, each_algorithm};

fn exact_world() -> World {
    World::running(&each_algorithm(100, "exact"))
}

#[test]
fn a_burst_everywhere_never_passes_the_limit() {
    let world = exact_world();
    let seconds: Vec<_> = world.regions.iter().map(|region| region.another("serve")).collect();
    let servers: Vec<_> = world.servers().into_iter().chain(&seconds).collect();

    for algorithm in ALGORITHMS {
        let admitted = burst(&servers, &check(algorithm, "alice"), 50);
        // A few rights may be on their way between regions when the burst ends.
        assert!((90..=100).contains(&admitted), "{algorithm} admitted {admitted}");
        world.agrees_on(algorithm, "alice", admitted);
    }
}

#[test]
fn the_smallest_region_can_spend_the_whole_limit_over_two_servers() {
    let world = exact_world();
    let [large, _, small] = world.three();
    let second = small.another("serve");

    for algorithm in ALGORITHMS {
        for server in [&small.server, &second].repeat(50) {
            server.grant(algorithm, "alice", 1);
        }
        for server in [&small.server, &second, &large.server] {
            assert!(!server.spend(algorithm, "alice", 1).allowed, "{algorithm}");
        }
    }
}

#[test]
fn the_smallest_region_can_spend_the_whole_limit_in_one_cost() {
    let world = exact_world();

    for algorithm in ALGORITHMS {
        world.regions[2].server.grant(algorithm, "alice", 100);
        for server in world.servers() {
            assert!(!server.spend(algorithm, "alice", 1).allowed, "{algorithm}");
        }
    }
}

#[test]
fn a_silent_peer_is_not_waited_for() {
    let world = exact_world();
    let [large, middle, small] = world.three();
    large.replicator.signal("STOP");
    middle.sees(large, false);
    small.sees(large, false);

    for algorithm in ALGORITHMS {
        let needs_all = small.server.spend(algorithm, "alice", 51);
        assert_eq!(needs_all.reason, Some(Reason::RegionUnreachable), "{algorithm}");
        assert_eq!(needs_all.waited_ms, None, "{algorithm}");

        small.server.grant(algorithm, "alice", 50);
    }
}

#[test]
fn a_region_that_is_cut_off_spends_only_what_it_holds() {
    let world = exact_world();
    let [large, middle, small] = world.three();
    world.cut_off(small);
    for peer in [large, middle] {
        peer.sees(small, false);
        small.sees(peer, false);
    }

    for algorithm in ALGORITHMS {
        assert_eq!(burst(&[&small.server], &check(algorithm, "alice"), 40), 20, "{algorithm}");
        large.server.grant(algorithm, "alice", 80);
        assert!(!middle.server.spend(algorithm, "alice", 1).allowed, "{algorithm}");
    }
}

#[test]
fn the_very_first_start_is_closed_until_every_peer_has_answered() {
    let world = World::planned(&each_algorithm(100, "exact"));
    let [large, middle, late] = world.three();
    world.configure();
    [large, middle].into_iter().for_each(Region::start);
    large.sees(middle, true);

    assert!(!large.replicator.is_ready());
    for algorithm in ALGORITHMS {
        let reason = large.server.spend(algorithm, "alice", 1).reason;
        assert_eq!(reason, Some(Reason::RegionUnreachable), "{algorithm}");
    }

    late.start();
    world.wait_until_whole();
    for algorithm in ALGORITHMS {
        large.server.grant(algorithm, "alice", 1);
    }
}
