//! The simulator: its invariants hold, its checker can fail, and its traces replay on Redis.

use std::sync::Arc;

use async_trait::async_trait;
use weir_core::cell::Amendment;
use weir_core::replication::Header;
use weir_core::{Key, Millis, RegionSet};
use weir_experiment::{FaultKind, Scenario, Scope};
use weir_sim::{
    Violation, Wrap, cases, map_in_parallel, random_schedule, simulate, simulate_with, violations,
};
use weir_store::{
    Board, Charges, Health, MemoryShard, Pending, Shard, Snapshot, StoreError, Taken,
};

use crate::twin::{Twin, programs};

fn play(scenario: &Scenario, scope: Scope, wrap: Wrap) -> Vec<Violation> {
    let arrivals = scenario.arrivals(scenario.seed);
    violations(
        scenario,
        &arrivals,
        &simulate_with(scenario, scope, &arrivals, wrap, &|_| {}).unwrap(),
    )
}

/// `weir simulate --schedules COUNT` is the long run.
#[test]
fn the_invariants_hold_under_random_faults() {
    map_in_parallel(&Vec::from_iter(0..24), |seed| {
        for scope in [Scope::Exact, Scope::Global] {
            assert_eq!(
                play(&random_schedule(*seed), scope, &|memory| memory),
                [],
                "schedule {seed} under {scope}"
            );
        }
    });
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    let scenario = random_schedule(3);
    let arrivals = scenario.arrivals(3);
    assert_eq!(
        simulate(&scenario, Scope::Exact, &arrivals),
        simulate(&scenario, Scope::Exact, &arrivals)
    );
}

/// `weir simulate --accuracy SEEDS` is the whole table.
#[test]
fn moving_overload_is_admitted_as_a_central_limiter_would() {
    let mut cases = cases();
    cases.retain(|case| case.traffic == "3x moving" && case.scenario.rule.window_ms == 1000);
    for row in map_in_parallel(&cases, |case| case.measure(1)) {
        assert!(
            (0.98..=1.02).contains(&row.global.admitted)
                && row.exact.admitted >= 0.97
                && row.exact.waited < 0.06,
            "{row:?}"
        );
        assert!(
            row.regional_share.admitted < 0.5
                && row.exact.violations + row.regional_share.violations == 0,
            "{row:?}"
        );
    }
}

#[test]
fn traces_replay_alike_on_redis() {
    for (seed, program) in (0..6).zip(programs().iter().cycle()) {
        let mut scenario = random_schedule(seed);
        // These two act on the memory store alone, and a replicator's word on its peers expires by Redis's own clock.
        scenario.faults.retain(|fault| {
            !matches!(
                fault.kind,
                FaultKind::WipedStore { .. }
                    | FaultKind::RolledBackStore { .. }
                    | FaultKind::CrashedReplicator { .. }
                    | FaultKind::ClockSkew { .. }
            )
        });
        let scope = [Scope::Exact, Scope::Exact, Scope::Global][seed as usize / 2];
        let twins = std::cell::RefCell::new(Vec::new());
        let wrap = |memory| -> Arc<dyn Shard> {
            twins.borrow_mut().push_mut(Twin::new(program, memory)).clone()
        };
        assert_eq!(play(&scenario, scope, &wrap), [], "schedule {seed}");
        assert!(twins.borrow().iter().all(|twin| twin.agreements() > Some(100)), "schedule {seed}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Break {
    LendersKeepWhatTheyLend,
    WipedStoresOpenAtOnce,
    MergesCountTwice,
}

struct Broken(Arc<MemoryShard>, Break);

#[async_trait]
impl Shard for Broken {
    fn check(&self, charges: Charges) -> Pending {
        use futures_util::FutureExt;
        if self.1 == Break::WipedStoresOpenAtOnce {
            let header = self.0.read(&[]).now_or_never().unwrap().unwrap().header;
            self.0
                .swap_header(&header, &Header { recovered: true, ..header.clone() })
                .now_or_never();
        }
        self.0.check(charges)
    }

    async fn amend(
        &self,
        header: &Header,
        amendments: &[Amendment],
    ) -> Result<Vec<bool>, StoreError> {
        let mut amendments = amendments.to_vec();
        for amendment in &mut amendments {
            match self.1 {
                Break::LendersKeepWhatTheyLend => {
                    amendment.loans.iter_mut().for_each(|piece| piece.net = piece.net.max(0))
                }
                Break::MergesCountTwice => amendment.usage.extend_from_within(..),
                Break::WipedStoresOpenAtOnce => {}
            }
        }
        self.0.amend(header, &amendments).await
    }

    fn board(&self) -> &dyn Board {
        self.0.board()
    }
    async fn read(&self, keys: &[Key]) -> Result<Snapshot, StoreError> {
        self.0.read(keys).await
    }
    async fn swap_header(&self, old: &Header, new: &Header) -> Result<bool, StoreError> {
        self.0.swap_header(old, new).await
    }
    async fn set_reachable(&self, peers: RegionSet) -> Result<(), StoreError> {
        self.0.set_reachable(peers).await
    }
    async fn changed(&self) {
        self.0.changed().await;
    }
    async fn take_changed(&self, rounds: usize) -> Result<Taken, StoreError> {
        self.0.take_changed(rounds).await
    }
    async fn scan(&self, cursor: u64) -> Result<(Vec<Key>, u64), StoreError> {
        self.0.scan(cursor).await
    }
    fn now(&self) -> Millis {
        self.0.now()
    }
    fn health(&self) -> Health {
        self.0.health()
    }
}

#[test]
fn the_checker_catches_a_protocol_that_is_broken_on_purpose() {
    let breaks = [
        (Break::LendersKeepWhatTheyLend, Scope::Exact),
        (Break::WipedStoresOpenAtOnce, Scope::Exact),
        (Break::MergesCountTwice, Scope::Global),
    ];
    for (fault, scope) in breaks {
        let loses_data =
            |scenario: &Scenario| scenario.faults.iter().any(|fault| fault.kind.is_instant());
        let mut schedules = (0..200)
            .map(random_schedule)
            .filter(|scenario| fault != Break::WipedStoresOpenAtOnce || loses_data(scenario));
        let caught = schedules.find_map(|scenario| {
            play(&scenario, scope, &|memory| Arc::new(Broken(memory, fault))).pop()
        });
        assert_eq!(
            caught.map(|violation| violation == Violation::Disagreed),
            Some(scope == Scope::Global),
            "{fault:?}"
        );
    }
}
