//! Limits across regions and servers, when nothing fails.

use std::process::Command;

use weir_api::Reason;
use weir_tests::{
    ALGORITHMS, Broker, Redis, Weir, World, burst, check, each_algorithm, redis_programs, scoped,
    weir_command,
};

use crate::support::assert_says;
use crate::support::kafka::stored_bytes;

#[test]
fn three_regions_with_brokers_of_their_own_share_a_limit_under_every_algorithm() {
    let world = World::empty(&each_algorithm(100, "global"), &[])
        .with_three(|_| (Redis::volatile(), Broker::own()))
        .started();

    for algorithm in ALGORITHMS {
        for (server, cost) in world.servers().into_iter().zip([5, 15, 79]) {
            server.grant(algorithm, "alice", cost);
        }
        world.agrees_on(algorithm, "alice", 99);
        world.regions[0].server.grant(algorithm, "alice", 1);
        world.agrees_on(algorithm, "alice", 100);

        for server in world.servers() {
            assert_eq!(server.spend(algorithm, "alice", 1).reason, Some(Reason::OverLimit));
            server.grant(algorithm, "bob", 1);
        }
    }
    for region in &world.regions {
        assert!(!stored_bytes(region).is_empty(), "its own broker has its frames");
        assert!(region.replicator.is_ready());
    }
}

#[test]
fn regional_shares_divide_a_limit_and_per_region_repeats_it() {
    let world =
        World::running(&["regional_share", "per_region", "global"].map(|scope| scoped(scope, 100)));

    for (turn, (server, share)) in (1..).zip(world.servers().into_iter().zip([50, 30, 20])) {
        assert_eq!(server.spend("regional_share", "alice", 0).quota.unwrap().limit, share);
        assert_eq!(burst(&[server], &check("regional_share", "alice"), 120), share);
        assert_eq!(burst(&[server], &check("per_region", "alice"), 120), 100);

        // Had those counts been sent, they would be with the next region when this one is.
        server.grant("global", "alice", 1);
        world.agrees_on("global", "alice", turn);
    }
}

#[test]
fn servers_on_one_redis_admit_exactly_the_limit() {
    for program in redis_programs() {
        let redis = Redis::run(Command::new(&program), "", &[]);
        let rules = each_algorithm(100, "global");
        let servers = [(); 3].map(|()| Weir::alone(&rules, &[("WEIR_REDIS", &redis.url())]));

        for algorithm in ALGORITHMS {
            let admitted = burst(&servers.each_ref(), &check(algorithm, "alice"), 100);
            assert_eq!(admitted, 100, "{algorithm} on {program}");
        }
    }
}

#[test]
fn a_region_that_is_cut_off_keeps_serving_and_agrees_again_when_healed() {
    let world = World::running(&each_algorithm(100, "global"));
    let [large, _, small] = world.three();
    world.cut_off(small);
    large.sees(small, false);
    small.sees(large, false);

    for algorithm in ALGORITHMS {
        large.server.grant(algorithm, "alice", 30);
        small.server.grant(algorithm, "alice", 40);
        world.regions[1].server.comes_to(algorithm, "alice", 30);
        assert_eq!(small.server.used(algorithm, "alice"), Some(40));
    }
    world.heal();
    for algorithm in ALGORITHMS {
        world.agrees_on(algorithm, "alice", 70);
    }
}

#[test]
fn the_commands_name_a_region_that_is_cut_off() {
    let token = ("WEIR_ADMIN_TOKEN", "admin-token-of-the-tests");
    let world = World::empty(&[scoped("global", 100)], &[token])
        .with_three(|_| (Redis::volatile(), Broker::shared()))
        .started();
    let [large, _, small] = world.three();
    let says = |line: &str| {
        let mut command = weir_command(&line.split(' ').collect::<Vec<_>>());
        command.envs([token]).env("WEIR_URL", format!("http://{}", large.server.address));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let inspect = "inspect user=alice";
    let marked = format!("* Out of touch with {}. Usage there is as last heard", small.name);
    world.cut_off(small);
    large.sees(small, false);
    large.server.wait_until("marks the region", || says(inspect).contains(&marked));

    let id = || says("override list").lines().nth(1).unwrap().split(' ').next().unwrap().to_owned();
    let warns = |line: &str| {
        let said = says(line);
        assert_says(said.split_once("Out of touch with").expect(&said).1, &small.name);
    };
    warns("reset user=alice");
    warns("override set --rule global --limit 5");
    warns(&format!("override remove {}", id()));
    warns("ban set --rule global user=alice --end 1h");
    warns("ban lift user=alice");

    world.heal();
    large.server.wait_until("drops the mark", || !says(inspect).contains("Out of touch"));
}
