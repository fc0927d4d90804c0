//! What each region knows, as only a simulation can see it.

use std::collections::BTreeMap;

use weir_core::cell::Cell;
use weir_core::replication::{Ledger, Line};
use weir_core::{Key, Meter, Sharing};
use weir_store::Shard;

use crate::node::Node;

/// A region's counters, each with its ledger and its own totals in that.
pub struct Knowledge(pub BTreeMap<Key, (Cell, Ledger)>);

impl Knowledge {
    pub async fn of(node: &Node) -> Self {
        let (mut known, mut cursor) = (BTreeMap::new(), 0);
        loop {
            let (keys, next) = node.memory.scan(cursor).await.expect("memory always answers");
            let read = node.memory.read(&keys).await.expect("memory always answers");
            for (key, mut cell) in
                keys.into_iter().zip(read.cells).filter_map(|(key, cell)| Some((key, cell?)))
            {
                cell.touch(read.header.moment(read.now));
                let own = node.regions.own_id();
                let ledger = Ledger::of(&cell, own).with_own(&cell, own);
                known.insert(key, (cell, ledger));
            }
            cursor = next;
            if cursor == 0 {
                return Self(known);
            }
        }
    }

    pub async fn of_all(nodes: &[Node]) -> Vec<Self> {
        let mut all = Vec::new();
        for node in nodes {
            all.push(Self::of(node).await);
        }
        all
    }

    pub fn total(&self, key: Key, line: &Line) -> u64 {
        self.0.get(&key).map_or(0, |(_, ledger)| ledger.used.get(line))
    }

    /// Whether it has every total in `other` that still counts at `now`.
    pub fn covers(&self, other: &Self, now: u64) -> bool {
        other.0.iter().all(|(key, (cell, ledger))| {
            let mut live =
                ledger.used.iter().filter(|dot| dot.actor.slot + 1 >= now / cell.spec.slot());
            live.all(|dot| self.total(*key, dot.actor) >= dot.counter)
        })
    }

    /// Whether each `global` window's count is the sum of the totals that are known for it.
    pub fn adds_up(&self) -> bool {
        let mut windows = self.0.values().filter(|(cell, _)| {
            cell.spec.sharing == Sharing::Global && cell.spec.meter != Meter::Bucket
        });
        windows.all(|(cell, ledger)| {
            let in_window =
                ledger.used.iter().filter(|dot| dot.actor.slot == cell.time / cell.spec.window);
            in_window.map(|dot| dot.counter).sum::<u64>() == cell.current
        })
    }
}

/// Whether every region now knows all that any knew in `then`.
pub async fn all_know(nodes: &[Node], then: &[Knowledge]) -> bool {
    let latest = nodes.iter().map(|node| (node.clock)()).max().unwrap_or_default();
    Knowledge::of_all(nodes)
        .await
        .iter()
        .all(|now| then.iter().all(|then| now.covers(then, latest)))
}
