//! Watches counts travel from a contestant's first region to its second.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::contestant::Contestant;
use crate::figures::{Figures, percentiles};
use crate::process::{POLL, Process, until};
use crate::workload::{BATCH, BATCH_PATH, CHECK_PATH};

/// A replicator that has changes to send does not pause for this long.
pub const QUIET: Duration = Duration::from_millis(400);
const SAMPLES: usize = 200;

#[derive(Clone, Copy)]
pub struct Sent {
    pub bytes: f64,
    pub counters: f64,
}

/// `None` where nothing replicates.
pub async fn sent(who: &Contestant<'_>) -> Result<Option<Sent>> {
    let Some(replicator) = &who.sites[0].replicator else { return Ok(None) };
    let metrics = who.lab.metrics(replicator).await?;
    Ok(Some(Sent {
        bytes: metrics.sum("weir_replication_sent_bytes_total"),
        counters: metrics.sum("weir_replication_sent_counters_total"),
    }))
}

/// Waits until all changes have gone out, so that they count toward this turn and spoil no other.
pub async fn settle(who: &Contestant<'_>) -> Result<()> {
    let mut last = None;
    until("the replicator falls quiet", QUIET, async || {
        let now = sent(who).await?.map(|sent| sent.counters);
        Ok(std::mem::replace(&mut last, now) == now)
    })
    .await
}

/// What a server's Redis has left for each key. A cost of 0 charges nothing.
async fn remaining(who: &Contestant<'_>, server: &Process, keys: &[usize]) -> Result<Vec<u64>> {
    let peeks: Value = keys.iter().map(|key| who.load.check_costing(*key, 0)).collect();
    let answer = who.lab.post(server, BATCH_PATH, &json!({"checks": peeks})).await?;
    let left = |index: usize| answer["results"][index]["remaining"].as_u64();
    let all: Option<_> = (0..keys.len()).map(left).collect();
    all.with_context(|| format!("an answer lacks `remaining`: {answer}"))
}

async fn arrival(who: &Contestant<'_>, keys: &[usize], pause: Duration) -> Result<()> {
    let totals = remaining(who, &who.sites[0].server, keys).await?;
    until("another region shows the same totals", pause, async || {
        let there = remaining(who, &who.sites[1].server, keys).await?;
        Ok(there.iter().zip(&totals).all(|(there, here)| there <= here))
    })
    .await
}

/// From now until the second region shows every key's total, with the time to read them once.
pub async fn catch_up_ms(who: &Contestant<'_>) -> Result<f64> {
    let (started, keys) = (Instant::now(), Vec::from_iter(0..who.load.keys));
    for page in keys.chunks(BATCH.checks_per_call) {
        arrival(who, page, POLL).await?;
    }
    Ok(started.elapsed().as_secs_f64() * 1e3)
}

/// Times, again and again, a check that takes a new key to nine tenths of its limit.
pub async fn propagation(who: &Contestant<'_>) -> Result<Figures> {
    let mut times = Vec::new();
    for sample in 0..SAMPLES {
        // Without uneven pauses, the checks would fall into step with the replicator's tick.
        sleep(Duration::from_millis(sample as u64 * 7 % 23)).await;
        let key = who.load.keys + who.lab.serial();
        let check = who.load.check_costing(key, who.load.limit * 9 / 10);
        let started = Instant::now();
        let answer = who.lab.post(&who.sites[0].server, CHECK_PATH, &check).await?;
        ensure!(answer["allowed"] == true, "a new key was not admitted: {answer}");
        arrival(who, &[key], Duration::from_micros(500)).await?;
        times.push(started.elapsed());
    }
    Ok(percentiles(times))
}
