//! One run: regions, the arrivals sent to them, and the faults done to them.

mod forgotten;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use weir_api::Check;
use weir_core::Millis;
use weir_experiment::{Arrival, FaultKind, Record, Replication, Run, Scenario, Scope};
use weir_replicator::{Conditions, local_links};
use weir_store::{MemoryShard, Shard};

use crate::agreement::{Knowledge, all_know};
use crate::node::{Node, Wrap};

/// About when time 0 is: late enough that a real Redis, in a replay, expires nothing by itself.
pub const EPOCH: Millis = 4_000_000_000_000;
/// Time for the regions to meet before the start, and to settle after the end.
const SETTLE: Millis = 3000;
const AGREEMENT_POLL: Millis = 10;

/// A run, and what only a simulation knows of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub run: Run,
    /// The arrivals whose admission no store remembered after one lost its data.
    pub forgotten: BTreeSet<usize>,
    /// Whether all regions had the same totals, and counts that match them, once all was quiet.
    pub agreed_at_end: bool,
}

/// Plays the arrivals under one scope. It fails if the scenario's rule is not a valid one.
pub fn simulate(
    scenario: &Scenario,
    scope: Scope,
    arrivals: &[Arrival],
) -> Result<Outcome, String> {
    simulate_with(scenario, scope, arrivals, &|memory| memory, &|_| {})
}

/// The same, with something around each store, and telling `progress` the time as it passes.
pub fn simulate_with(
    scenario: &Scenario,
    scope: Scope,
    arrivals: &[Arrival],
    wrap: Wrap,
    progress: &dyn Fn(Millis),
) -> Result<Outcome, String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime
        .expect("a runtime without I/O needs nothing")
        .block_on(async { World::new(scenario, scope, arrivals, wrap)?.run(progress).await })
}

/// An admission, in the order in which its store made them.
struct Spend {
    arrival: usize,
    incarnation: u64,
    at: Millis,
}

#[derive(Default)]
struct Journal {
    records: Vec<Record>,
    spends: Vec<Spend>,
}

struct World<'a> {
    scenario: &'a Scenario,
    scope: Scope,
    arrivals: &'a [Arrival],
    /// Time 0 on the regions' clocks, and on the runtime's.
    epoch: Millis,
    start: Instant,
    nodes: Vec<Node>,
    wires: BTreeMap<(usize, usize), watch::Sender<Conditions>>,
    /// By the place of the fault that will restore it.
    backups: BTreeMap<usize, MemoryShard>,
    journal: Arc<Mutex<Journal>>,
    forgotten: BTreeSet<usize>,
}

impl<'a> World<'a> {
    fn new(
        scenario: &'a Scenario,
        scope: Scope,
        arrivals: &'a [Arrival],
        wrap: Wrap,
    ) -> Result<Self, String> {
        let epoch = EPOCH.next_multiple_of(scenario.rule.window_ms);
        let mut wires = BTreeMap::new();
        let links = local_links(scenario.regions.len(), scenario.seed << 16, |from, to| {
            wires
                .entry((from, to))
                .or_insert_with(|| watch::Sender::new(conditions(scenario, from, to, None)))
                .subscribe()
        });
        let node = |(index, link)| Node::new(scenario, scope, index, epoch - SETTLE, link, wrap);
        let mut nodes: Vec<Node> =
            links.into_iter().enumerate().map(node).collect::<Result<_, _>>()?;
        nodes.iter_mut().for_each(|node| node.set_replicating(is_shared(scope)));
        let journal = Arc::new(Mutex::new(Journal {
            records: vec![Record::default(); arrivals.len()],
            spends: Vec::new(),
        }));
        let (start, (backups, forgotten)) =
            (Instant::now() + Duration::from_millis(SETTLE), Default::default());
        Ok(Self {
            scenario,
            scope,
            arrivals,
            epoch,
            start,
            nodes,
            wires,
            backups,
            journal,
            forgotten,
        })
    }

    async fn run(mut self, progress: &dyn Fn(Millis)) -> Result<Outcome, String> {
        let scenario = self.scenario;
        let backups = scenario.faults.iter().filter_map(|fault| match fault.kind {
            FaultKind::RolledBackStore { by_ms, .. } => Some(fault.from_ms.saturating_sub(by_ms)),
            _ => None,
        });
        let mut edges: BTreeSet<Millis> =
            scenario.faults.iter().flat_map(|fault| fault.edges()).chain(backups).collect();
        let ends = scenario.faults.iter().filter_map(|fault| {
            fault.until_ms.or(fault.kind.is_instant().then_some(fault.from_ms))
        });
        let healed_at = ends.max();
        let end =
            scenario.duration_ms.max(healed_at.unwrap_or(0)) + scenario.rule.max_wait_ms + SETTLE;

        let (mut next_arrival, mut poll, mut known_at_healing, mut agreed_after_ms) =
            (0, None, Vec::new(), None);
        while let Some(now) = [
            self.arrivals.get(next_arrival).map(|arrival| arrival.at_ms),
            edges.first().copied(),
            poll,
        ]
        .into_iter()
        .flatten()
        .min()
        {
            sleep_until(self.start + Duration::from_millis(now)).await;
            progress(now);
            if edges.remove(&now) {
                self.apply_faults(now).await?;
                if Some(now) == healed_at {
                    (known_at_healing, poll) = (Knowledge::of_all(&self.nodes).await, Some(now));
                }
            }
            if poll == Some(now)
                && is_shared(self.scope)
                && all_know(&self.nodes, &known_at_healing).await
            {
                agreed_after_ms = healed_at.map(|healed_at| now - healed_at);
            }
            if poll == Some(now) {
                poll = Some(now + AGREEMENT_POLL).filter(|next| {
                    agreed_after_ms.is_none() && is_shared(self.scope) && *next < end
                });
            }
            while self.arrivals.get(next_arrival).is_some_and(|arrival| arrival.at_ms == now) {
                self.send(next_arrival);
                next_arrival += 1;
            }
        }
        sleep_until(self.start + Duration::from_millis(end)).await;
        sleep(Duration::from_millis(1)).await;

        let known = Knowledge::of_all(&self.nodes).await;
        let agreed_at_end =
            all_know(&self.nodes, &known).await && known.iter().all(Knowledge::adds_up);
        let sum = |count: fn(&Node) -> u64| self.nodes.iter().map(count).sum();
        let replication = Replication {
            frames: sum(|node| node.metrics.sent_frames.get()),
            bytes: sum(|node| node.metrics.sent_bytes.get()),
            agreed_after_ms,
        };
        let records = std::mem::take(&mut self.journal.lock().expect("no check panicked").records);
        Ok(Outcome {
            run: Run { scope: self.scope, records, replication: Some(replication) },
            forgotten: self.forgotten,
            agreed_at_end,
        })
    }

    fn send(&self, arrival: usize) {
        let Arrival { region, key, cost, .. } = self.arrivals[arrival];
        let Node { limiter, memory, .. } = &self.nodes[region];
        let (limiter, memory, journal, epoch) =
            (limiter.clone(), memory.clone(), self.journal.clone(), self.epoch);
        tokio::spawn(async move {
            let check = Check::default().with("key", key.to_string()).costing(cost);
            let decision =
                limiter.check(&check).await.expect("the rule reads no attribute that could be bad");
            let read = memory.read(&[]).await.expect("memory always answers");
            let mut journal = journal.lock().expect("no check panicked");
            let decided_ms = read.now as i64 - epoch as i64;
            journal.records[arrival] = Record {
                decided_ms,
                admitted: decision.allowed,
                waited_ms: decision.waited_ms,
                ..Record::default()
            };
            if decision.allowed {
                journal.spends.push(Spend {
                    arrival,
                    incarnation: read.header.incarnation,
                    at: read.now,
                });
            }
        });
    }

    async fn apply_faults(&mut self, now: Millis) -> Result<(), String> {
        let scenario = self.scenario;
        for (&(from, to), wire) in &self.wires {
            wire.send_replace(conditions(scenario, from, to, Some(now)));
        }
        let active =
            || scenario.faults.iter().filter(|fault| fault.is_active(now)).map(|fault| fault.kind);
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let skew =
                |kind| matches!(kind, FaultKind::ClockSkew { region, .. } if region == index);
            let offset = active().rfind(|kind| skew(*kind));
            node.skew.store(
                if let Some(FaultKind::ClockSkew { offset_ms, .. }) = offset {
                    offset_ms
                } else {
                    0
                },
                Relaxed,
            );
            node.set_replicating(
                is_shared(self.scope)
                    && !active().any(|kind| kind == FaultKind::CrashedReplicator { region: index }),
            );
            node.set_limit(scenario, self.scope, scenario.limit_in(index, now))?;
        }
        for (place, fault) in scenario.faults.iter().enumerate() {
            let (FaultKind::WipedStore { region } | FaultKind::RolledBackStore { region, .. }) =
                fault.kind
            else {
                continue;
            };
            let Node { memory, clock, .. } = &self.nodes[region];
            if matches!(fault.kind, FaultKind::RolledBackStore { by_ms, .. } if fault.from_ms.saturating_sub(by_ms) == now)
            {
                self.backups.insert(place, memory.backup());
            }
            if fault.from_ms == now {
                memory.restore(
                    &self
                        .backups
                        .remove(&place)
                        .unwrap_or_else(|| MemoryShard::new(clock.clone(), 0)),
                );
                self.note_what_is_forgotten().await?;
            }
        }
        Ok(())
    }
}

/// Under the other scopes there is nothing to replicate.
fn is_shared(scope: Scope) -> bool {
    matches!(scope, Scope::Global | Scope::Exact)
}

/// A link's conditions at a time, or before the start.
pub fn conditions(scenario: &Scenario, from: usize, to: usize, now: Option<Millis>) -> Conditions {
    let mut link = Conditions {
        delay: Duration::from_millis(scenario.delays.between_ms(from, to)),
        ..Conditions::default()
    };
    for fault in scenario.faults.iter().filter(|fault| now.is_some_and(|now| fault.is_active(now)))
    {
        match fault.kind {
            FaultKind::Cut { region } => link.cut |= region == from || region == to,
            FaultKind::OneWayCut { from: a, to: b } if (a, b) == (from, to) => link.loss = 1.0,
            FaultKind::Loss { probability } => link.loss = link.loss.max(probability),
            FaultKind::Duplication { probability } => link.duplication = probability,
            FaultKind::Reordering { up_to_ms } => link.jitter = Duration::from_millis(up_to_ms),
            _ => {}
        }
    }
    link
}
