//! Three regions with the demo's delays, call by call.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use weir_api::Reason;
use weir_core::Regions;
use weir_core::rules::{KeySecret, RuleSet};
use weir_replicator::{Conditions, Metrics, Replicator, local_links};
use weir_service::admin::Whose;
use weir_service::{Limiter, Privacy, Service};
use weir_store::{Clock, MemoryShard, Store};

use crate::algorithms::ALGORITHMS;
use crate::server::{START, request};

const SHARES: [(&str, u32); 3] = [("us-east", 50), ("us-west", 30), ("eu-west", 20)];
const EAST: usize = 0;
const WEST: usize = 1;
const EU: usize = 2;

struct World {
    limiters: Vec<Limiter>,
    services: Vec<Arc<Service>>,
    stores: Vec<Arc<MemoryShard>>,
    wires: Vec<([usize; 2], watch::Sender<Conditions>)>,
    metrics: Vec<Metrics>,
    clock: Clock,
}

async fn pass(ms: u64) {
    sleep(Duration::from_millis(ms)).await;
}

fn rule(fields: &str, regions: &Regions) -> RuleSet {
    RuleSet::parse(&format!("- {{name: rule, {fields}}}"), regions, &KeySecret::new("")).unwrap()
}

impl World {
    /// The regions have met by the time that the clock shows [`START`].
    async fn new(fields: &str) -> Self {
        let started = Instant::now();
        let clock: Clock = Arc::new(move || START - 2000 + started.elapsed().as_millis() as u64);
        let mut world = Self {
            limiters: Vec::new(),
            services: Vec::new(),
            stores: Vec::new(),
            wires: Vec::new(),
            metrics: (0..3).map(|_| Metrics::default()).collect(),
            clock: clock.clone(),
        };
        let links = local_links(3, 0, |from, to| {
            let (wire, conditions) = watch::channel(Conditions {
                delay: Duration::from_millis([35, 40, 70][from + to - 1]),
                ..Conditions::default()
            });
            world.wires.push(([from, to], wire));
            conditions
        });
        for (index, mut link) in links.into_iter().enumerate() {
            let regions = Regions::new(SHARES, SHARES[index].0).unwrap();
            let memory = Arc::new(MemoryShard::new(clock.clone(), 10_000));
            let (store, service) = (
                Store::new(memory.clone()),
                Service::new(
                    regions.clone(),
                    rule(fields, &regions),
                    clock.clone(),
                    Privacy::default(),
                ),
            );
            let limiter = Limiter::new(service.clone(), store.clone());
            let replicator = Replicator::new(
                store,
                regions,
                (index as u64) << 32,
                watch::channel(Default::default()).1,
                world.metrics[index].clone(),
            );
            world.limiters.push(limiter.clone());
            world.services.push(service);
            world.stores.push(memory);
            tokio::spawn(async move {
                tokio::join!(replicator.run(&mut link), limiter.upkeep(index as u64))
            });
        }
        pass(2000).await;
        world
    }

    fn set(&self, region: usize, change: impl Fn(&mut Conditions)) {
        self.wires
            .iter()
            .filter(|(ends, _)| ends.contains(&region))
            .for_each(|(_, wire)| wire.send_modify(&change));
    }

    fn wipe(&self, region: usize) {
        self.stores[region].restore(&MemoryShard::new(self.clock.clone(), 0));
    }

    fn reload(&self, fields: &str) {
        self.services.iter().for_each(|service| service.set_rules(rule(fields, service.regions())));
    }

    async fn check(&self, region: usize, body: Value) -> weir_api::Decision {
        self.limiters[region].check(&request(body)).await.unwrap()
    }

    async fn passes(&self, region: usize, times: usize) -> usize {
        let checks = vec![request(json!({"attributes": {"u": "a"}})); times];
        self.limiters[region]
            .check_all(&checks)
            .await
            .unwrap()
            .iter()
            .filter(|decision| decision.allowed)
            .count()
    }

    async fn remaining(&self) -> Vec<u64> {
        let ask = async |region| {
            self.check(region, json!({"cost": 0, "attributes": {"u": "a"}}))
                .await
                .quota
                .unwrap()
                .remaining
        };
        futures_util::future::join_all((0..3).map(ask)).await
    }
}

#[tokio::test(start_paused = true)]
async fn regions_add_up_their_counts_through_duplicates_reordering_and_loss() {
    for algorithm in ALGORITHMS {
        let world = World::new(&format!("limit: 100, window: 1d, algorithm: {algorithm}")).await;
        world.set(EU, |wire| {
            (wire.duplication, wire.loss, wire.jitter) = (0.5, 0.3, Duration::from_millis(500))
        });
        for region in [EAST, WEST, EU].repeat(10) {
            assert_eq!(world.passes(region, 2).await, 2);
            pass(30).await;
        }
        world.set(EU, |wire| wire.loss = 0.0);
        pass(3000).await;
        assert_eq!(world.remaining().await, [40; 3], "{algorithm}");
    }
}

#[tokio::test(start_paused = true)]
async fn changes_that_can_wait_go_in_few_frames_and_hold_up_no_urgent_one() {
    let world = World::new("key: u, limit: 1000, window: 1d").await;
    let ask = async |region, user: u32, cost: u64| {
        let body = json!({"attributes": {"u": user}, "cost": cost});
        world.check(region, body).await.quota.unwrap().remaining
    };
    let frames_before = world.metrics[EAST].sent_frames.get();
    for user in 1..=5120 {
        ask(EAST, user, 1).await;
    }
    pass(105).await;
    ask(EAST, 0, 900).await;
    pass(50).await;
    assert_eq!(ask(WEST, 0, 0).await, 100, "a tick and the link's 35 ms are enough");

    pass(750).await;
    for user in 1..=5120 {
        assert_eq!(ask(WEST, user, 0).await, 999);
    }
    let frames = world.metrics[EAST].sent_frames.get() - frames_before;
    assert!((20..=26).contains(&frames), "20 lots, the urgent change and heartbeats: {frames}");
}

#[tokio::test(start_paused = true)]
async fn a_burst_everywhere_is_repaid_by_the_next_windows() {
    for algorithm in ALGORITHMS {
        let world = World::new(&format!("limit: 10, window: 10, algorithm: {algorithm}")).await;
        assert_eq!(
            [
                world.passes(EAST, 30).await,
                world.passes(WEST, 30).await,
                world.passes(EU, 30).await
            ],
            [10; 3]
        );
        pass(20_500).await;
        assert_eq!(world.passes(WEST, 30).await, 0, "{algorithm}");
        pass(9600).await;
        assert_eq!(world.passes(WEST, 30).await, 10, "{algorithm}");
    }
}

#[tokio::test(start_paused = true)]
async fn neither_a_calendar_window_nor_a_charge_leaves_debt() {
    let world = World::new("limit: 10, window: day").await;
    pass(1000).await;
    assert_eq!([world.passes(EAST, 30).await, world.passes(WEST, 30).await], [10; 2]);
    pass(500).await;
    let denied = world.check(EU, json!({})).await;
    assert_eq!(denied.retry_after_ms, Some(86_400_000 - 1500));

    let world = World::new("limit: 10, window: 5, algorithm: fixed_window").await;
    world.limiters[EAST].charge(&request(json!({"cost": 50, "rules": ["rule"]}))).await.unwrap();
    pass(500).await;
    assert_eq!(world.remaining().await, [0; 3]);
    pass(4500).await;
    assert_eq!(world.remaining().await, [10; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_polite_client_is_not_locked_out_when_a_long_cut_heals() {
    let world = World::new("limit: 10, window: 5, algorithm: token_bucket").await;
    world.set(EU, |wire| wire.cut = true);
    for _ in 0..40 {
        assert_eq!(world.passes(EAST, 1).await, 1);
        pass(700).await;
    }
    world.set(EU, |wire| wire.cut = false);
    pass(500).await;
    assert!(world.remaining().await[EU] >= 7);
}

#[tokio::test(start_paused = true)]
async fn refunds_and_resets_reach_every_region_and_make_no_extra_room() {
    for (algorithm, scope) in
        ALGORITHMS.into_iter().flat_map(|algorithm| [(algorithm, "global"), (algorithm, "exact")])
    {
        let world = World::new(&format!(
            "key: u, limit: 100, window: 1d, algorithm: {algorithm}, scope: {scope}"
        ))
        .await;
        assert_eq!([world.passes(EAST, 40).await, world.passes(EU, 10).await], [40, 10]);
        pass(500).await;
        let refund = request(json!({"cost": 99, "rules": ["rule"], "attributes": {"u": "a"}}));
        assert_eq!(
            world.limiters[EU].refund(&refund).await.unwrap().refunded,
            Some(10),
            "{algorithm}, {scope}"
        );
        pass(500).await;
        assert_eq!(world.remaining().await, [60; 3], "{algorithm}, {scope}");

        world.limiters[WEST]
            .reset(&Whose { rule: None, attributes: refund.attributes })
            .await
            .unwrap();
        pass(500).await;
        assert_eq!(world.remaining().await, [100; 3], "{algorithm}, {scope}");
        assert_eq!(world.passes(EAST, 5).await, 5);
        pass(500).await;
        world.wipe(EU);
        pass(1000).await;
        assert_eq!(world.remaining().await, [95; 3], "{algorithm}, {scope}");
    }
}

#[tokio::test(start_paused = true)]
async fn exact_spends_only_its_share_when_cut_off_and_does_not_wait_for_the_silent() {
    let world = World::new("limit: 100, window: 1d, scope: exact").await;
    world.set(EU, |wire| wire.cut = true);
    pass(1500).await;
    assert_eq!([world.passes(EU, 100).await, world.passes(EAST, 100).await], [20, 80]);
    let denied = world.check(EU, json!({})).await;
    assert_eq!((denied.reason, denied.waited_ms), (Some(Reason::RegionUnreachable), None));
}

#[tokio::test(start_paused = true)]
async fn exact_stays_closed_after_a_wipe_until_every_peer_has_answered() {
    let world = World::new("limit: 100, window: 1d, scope: exact").await;
    assert_eq!(world.passes(EAST, 30).await, 30);
    pass(500).await;
    world.set(EU, |wire| wire.cut = true);
    world.wipe(EAST);
    pass(3000).await;
    assert_eq!(world.passes(EAST, 1).await, 0);
    world.set(EU, |wire| wire.cut = false);
    pass(1000).await;
    assert_eq!(world.passes(EAST, 100).await, 70);
}

#[tokio::test(start_paused = true)]
async fn a_wiped_region_recovers_each_spend_once_while_the_others_go_on() {
    for (algorithm, scope) in
        ALGORITHMS.into_iter().flat_map(|algorithm| [(algorithm, "global"), (algorithm, "exact")])
    {
        let world = World::new(&format!(
            "limit: 1000, window: 30d, algorithm: {algorithm}, scope: {scope}"
        ))
        .await;
        assert_eq!(world.passes(EU, 20).await, 20);
        pass(500).await;
        world.wipe(EU);
        for region in [WEST, EAST].repeat(40) {
            assert_eq!(world.passes(region, 1).await, 1);
            pass(7).await;
        }
        pass(1000).await;
        assert_eq!(world.remaining().await, [900; 3], "{algorithm}, {scope}");
    }
}

#[tokio::test(start_paused = true)]
async fn two_large_costs_at_once_do_not_starve_each_other() {
    let world = World::new("limit: 100, window: 1d, scope: exact").await;
    let (west, eu) =
        tokio::join!(world.check(WEST, json!({"cost": 80})), world.check(EU, json!({"cost": 80})));
    assert!(west.allowed != eu.allowed, "{west:?} {eu:?}");
}

#[tokio::test(start_paused = true)]
async fn a_changed_scope_keeps_the_count() {
    for algorithm in ALGORITHMS {
        for scopes in [["global", "exact"], ["exact", "global"]] {
            let [before, after] = scopes.map(|scope| {
                format!("limit: 100, window: 1d, algorithm: {algorithm}, scope: {scope}")
            });
            let world = World::new(&before).await;
            assert_eq!([world.passes(EAST, 30).await, world.passes(EU, 10).await], [30, 10]);
            pass(500).await;
            world.reload(&after);
            assert_eq!(world.passes(WEST, 1).await, 1, "{algorithm}, {scopes:?}");
            pass(1000).await;
            assert_eq!(world.remaining().await, [59; 3], "{algorithm}, {scopes:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn saved_credit_is_spent_once_and_a_ban_holds_everywhere() {
    let world = World::new("key: u, limit: 10, window: 5, algorithm: fixed_window, rollover: 15, ban: {after: 30, within: 60, for: 60}").await;
    assert_eq!(world.passes(EAST, 1).await, 1);
    pass(20_000).await;
    assert_eq!(world.passes(WEST, 20).await, 20);
    pass(500).await;
    assert_eq!(world.passes(EU, 25).await, 5);
    pass(500).await;
    assert_eq!(world.passes(EAST, 10).await, 0);
    pass(5000).await;
    assert_eq!(
        world.check(WEST, json!({"attributes": {"u": "a"}})).await.reason,
        Some(Reason::Banned)
    );
}
