//! The allowance for lost data.

use std::collections::BTreeMap;

use weir_core::cell::UsageKind;
use weir_core::replication::Line;
use weir_core::{Key, Origin};
use weir_experiment::Arrival;
use weir_store::Shard;

use super::World;
use crate::agreement::Knowledge;
use crate::node::rules;

impl World<'_> {
    /// Finds the admissions that still count and that no store has a record of.
    pub(super) async fn note_what_is_forgotten(&mut self) -> Result<(), String> {
        let known = Knowledge::of_all(&self.nodes).await;
        let rules =
            rules(self.scenario, self.scope, self.scenario.rule.limit, &self.nodes[0].regions)?;
        let (rule, window) = (&rules.all()[0], self.scenario.rule.window_ms);
        let slot = if self.scenario.rule.algorithm.is_bucket() { window.max(1000) } else { window };
        let mut incarnations = Vec::new();
        for node in &self.nodes {
            incarnations.push(
                node.memory.read(&[]).await.expect("memory always answers").header.incarnation,
            );
        }
        let mut totals = BTreeMap::<(Key, Line), u64>::new();
        for spend in &self.journal.lock().expect("no check panicked").spends {
            let Arrival { region, key, cost, .. } = self.arrivals[spend.arrival];
            let node = &self.nodes[region];
            let key =
                rule.key([Some(key.to_string().into())].into_iter()).expect("the value is there");
            let origin = Origin { region: node.regions.own_id(), incarnation: spend.incarnation };
            let line = Line { slot: spend.at / slot, origin, kind: UsageKind::Checked };
            let total = totals.entry((key, line)).or_default();
            *total += cost;

            let in_totals = known.iter().any(|known| known.total(key, &line) >= *total);
            // Totals go after two slots; a slow bucket's usage lives on in its origin's level.
            let is_old = line.slot + 1 < (node.clock)() / slot;
            let reported = |known: &Knowledge| {
                known
                    .0
                    .get(&key)?
                    .1
                    .reports
                    .get(&origin)
                    .filter(|report| report.at > spend.at)
                    .map(drop)
            };
            let is_lost = if is_old {
                self.scenario.rule.burst.is_some()
                    && !known.iter().any(|known| reported(known).is_some())
            } else {
                !in_totals
            };
            if is_lost && incarnations[region] != spend.incarnation {
                self.forgotten.insert(spend.arrival);
            }
        }
        Ok(())
    }
}
