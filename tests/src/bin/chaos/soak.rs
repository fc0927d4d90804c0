//! Three real regions under load, through one episode of faults after another.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;
use weir_tests::{ALGORITHMS, Broker, Redis, World, check, rule, under_load};

use crate::audit::{EXACT_LIMIT, Wipe, audit};
use crate::faults::{Fault, Step, episode};
use crate::figures::Figures;

/// Users change this often. Every turn contends for the `exact` limits anew, and what a wipe may
/// have lost excuses only the counters of its own few turns.
const TURN: Duration = Duration::from_secs(5);
/// Far more than a turn's load can spend.
const GLOBAL_LIMIT: u64 = 10_000;
/// The longest that a spend stays unpublished while nothing is wrong.
const PUBLISHED_WITHIN: Duration = Duration::from_secs(1);
const MARKER: &str = "marker";

pub fn run(figures: &mut Figures, duration: Duration, seed: u64) {
    figures.heading(&format!("Soak of {duration:?}; --seed {seed} repeats its faults"));
    let (mut names, mut rules) = (Vec::new(), vec![rule(MARKER, GLOBAL_LIMIT, json!({}))]);
    for (scope, limit) in [("global", GLOBAL_LIMIT), ("exact", EXACT_LIMIT)] {
        for algorithm in ALGORITHMS {
            let name = format!("{scope}-{algorithm}");
            rules.push(rule(&name, limit, json!({"scope": scope, "algorithm": algorithm})));
            names.push(name);
        }
    }
    let world = World::empty(&rules, &[("WEIR_STORE_TIMEOUT", "")])
        .with_three(|_| (Redis::durable(), Broker::own()))
        .started();

    let (mut random, started, mut wipes) =
        (StdRng::seed_from_u64(seed), Instant::now(), Vec::new());
    let next = |number: u64| {
        let turn = started.elapsed().as_secs() / TURN.as_secs();
        check(&names[number as usize % names.len()], &format!("turn-{turn}"))
    };
    let answers = under_load(&world.servers(), next, |_| {
        for number in (0..).take_while(|_| started.elapsed() < duration) {
            wipes.extend(play(&world, &episode(&mut random, world.regions.len()), started));
            settle(&world, &format!("episode-{number}"));
        }
    });
    audit(figures, &world, &answers, &wipes);
    figures.at_most("peak memory of a replicator", world.replicator_peak_mib(), 256.0, "MiB");
}

fn play(world: &World, steps: &[Step], started: Instant) -> Option<Wipe> {
    let (mut first_fault, mut wipe) = (None, None);
    for &Step { fault, region: index, begins, pause } in steps {
        sleep(pause);
        let (region, since) =
            (&world.regions[index], *first_fault.get_or_insert_with(Instant::now));
        let (seconds, change) = (started.elapsed().as_secs_f64(), if begins { '+' } else { '-' });
        eprintln!("  {seconds:6.1} s  {change} {fault:?} in {}", region.name);
        if !begins {
            fault.end(world, region);
            continue;
        }
        fault.begin(world, region);
        if fault == Fault::RedisFlushed {
            wipe =
                Some(Wipe { region: index, unpublished: since - PUBLISHED_WITHIN..Instant::now() });
        }
    }
    wipe
}

/// Waits until a spend in each region has reached the others, which ends what a later wipe may lose.
fn settle(world: &World, user: &str) {
    world.wait_until_whole();
    for (index, server) in world.servers().into_iter().enumerate() {
        // A spend that times out may or may not count, so each try has a counter of its own.
        let mut users = (0..).map(|attempt| format!("{user}-{index}-{attempt}"));
        let mut user = String::new();
        server.wait_until("counts in Redis", || {
            user = users.next().unwrap();
            !server.spend(MARKER, &user, 1).degraded
        });
        world.agrees_on(MARKER, &user, 1);
    }
    sleep(PUBLISHED_WITHIN);
}
