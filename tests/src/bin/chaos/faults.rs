//! What the soak does to regions.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use weir_tests::{Outage, Region, World};

const MOST_AT_ONCE: usize = 3;
const LONGEST_PAUSE_MS: u64 = 2500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    RedisKilled,
    RedisFrozen,
    RedisFlushed,
    BrokerKilled,
    ReplicatorKilled,
    ServerStopped,
    RegionCut,
}

use Fault::*;

const ALL: [Fault; 7] = [
    RedisKilled,
    RedisFrozen,
    RedisFlushed,
    BrokerKilled,
    ReplicatorKilled,
    ServerStopped,
    RegionCut,
];

impl Fault {
    pub fn begin(self, world: &World, region: &Region) {
        match self {
            RedisKilled => Outage::Down.begin(&region.redis),
            RedisFrozen => Outage::Frozen.begin(&region.redis),
            RedisFlushed => region.redis.tell("FLUSHALL"),
            BrokerKilled => region.broker.kill(),
            ReplicatorKilled => region.replicator.kill(),
            ServerStopped => region.server.terminate(),
            RegionCut => world.cut_off(region),
        }
    }

    pub fn end(self, world: &World, region: &Region) {
        match self {
            RedisKilled => Outage::Down.end(&region.redis),
            RedisFrozen => Outage::Frozen.end(&region.redis),
            RedisFlushed => {}
            BrokerKilled => region.broker.start(),
            ReplicatorKilled => region.replicator.start(),
            ServerStopped => region.server.start(),
            RegionCut => world.heal(),
        }
    }

    fn is_in_redis(self) -> bool {
        matches!(self, RedisKilled | RedisFrozen | RedisFlushed)
    }
}

#[derive(Clone, Copy)]
pub struct Step {
    pub fault: Fault,
    pub region: usize,
    pub begins: bool,
    /// Comes before the step.
    pub pause: Duration,
}

/// A few different faults that overlap, and all end. So at most one region is flushed, and whatever
/// all regions had before survives in two of them.
pub fn episode(random: &mut StdRng, regions: usize) -> Vec<Step> {
    let size = random.random_range(1..=MOST_AT_ONCE);
    let mut chosen: Vec<(Fault, usize)> = Vec::new();
    for &fault in ALL.sample(random, size) {
        let region = random.random_range(0..regions);
        // A Redis that is down or frozen cannot be told anything more.
        if !(fault.is_in_redis()
            && chosen.iter().any(|(other, at)| other.is_in_redis() && *at == region))
        {
            chosen.push((fault, region));
        }
    }
    let mut steps = Vec::new();
    for begins in [true, false] {
        chosen.shuffle(random);
        steps.extend(chosen.iter().map(|&(fault, region)| {
            let pause = Duration::from_millis(random.random_range(0..LONGEST_PAUSE_MS));
            Step { fault, region, begins, pause }
        }));
    }
    steps
}
