//! Runs a case: starts its contestants, gives each its turns, and notes what they cost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::cases::{Case, Entry, Method};
use crate::contestant::{Contestant, Subject, Tally};
use crate::figures::{Figures, Measure, percentiles};
use crate::lab::Lab;
use crate::paced::Pace;
use crate::process::Process;
use crate::replication::{self, settle};
use crate::{grpc, wrk};

/// The names of the two builds of Weir.
pub const BUILDS: [&str; 2] = ["weir", "also"];

/// A busy key is published every second or two, and once or twice more after the load has ended.
/// In a shorter turn those last rounds would outweigh the steady ones.
const REPLICATION_SECONDS: u64 = 10;

/// One contestant's results.
pub struct Row {
    /// Empty for all but Weir.
    pub build: &'static str,
    pub entry: &'static str,
    pub rounds: Vec<Figures>,
    pub faults: BTreeMap<String, u64>,
}

impl Row {
    pub fn name(&self) -> String {
        format!("{} {}", self.build, self.entry).trim().into()
    }
}

pub async fn case(lab: &Lab, case: &Case) -> Result<Vec<Row>> {
    let (mut rows, mut running) = (Vec::new(), Vec::new());
    for entry in &case.entries {
        for (build, binary) in binaries(lab, entry)? {
            let mut row = Row { build, entry: entry.name, rounds: vec![], faults: BTreeMap::new() };
            let start = async {
                let mut contestant =
                    Contestant::start(lab, entry.subject, &binary, &entry.load).await?;
                // Memory does not drift, so it needs no rounds, and no two need run at once.
                if case.method == Method::Footprint {
                    row.rounds.push(footprint(&mut contestant).await?);
                    row.faults = contestant.finish().await?;
                } else {
                    match case.method {
                        // A charge over HTTP would pass for proof that calls over gRPC are counted.
                        Method::Grpc => grpc::fill(&mut contestant).await?,
                        _ => contestant.warm_up().await?,
                    }
                    settle(&contestant).await?;
                    running.push(contestant);
                }
                anyhow::Ok(())
            };
            start.await.with_context(|| row.name())?;
            rows.push(row);
        }
    }

    let mut pace = None;
    for round in 0..lab.args.rounds as usize {
        // Each round starts one later, so that nobody always goes first.
        for index in
            (0..running.len()).map(|turn| (round + turn) % running.len()).collect::<Vec<_>>()
        {
            let figures = turn(case.method, &mut running[index], &mut pace).await;
            let row = &mut rows[index];
            row.rounds.push(figures.with_context(|| row.name())?);
        }
    }
    for (row, mut contestant) in rows.iter_mut().zip(running) {
        if case.method == Method::Grpc {
            grpc::verify_counts(&mut contestant).await.with_context(|| row.name())?;
        }
        row.faults = contestant.finish().await.with_context(|| row.name())?;
    }
    Ok(rows)
}

/// The programs that were given for an entry, each with its build's name.
fn binaries(lab: &Lab, entry: &Entry) -> Result<Vec<(&'static str, PathBuf)>> {
    let args = &lab.args;
    let other = match entry.subject {
        Subject::Weir(..) => {
            let builds = std::iter::once(&args.weir).chain(&args.also).cloned();
            return Ok(BUILDS.into_iter().zip(builds).collect());
        }
        Subject::LimitadorRedis | Subject::LimitadorCached => args.limitador.clone(),
        Subject::Throttlecrab => args.throttlecrab.clone(),
        Subject::Ceiling(_) => Some(std::env::current_exe()?),
    };
    Ok(other.into_iter().map(|binary| ("", binary)).collect())
}

/// The first to need a `pace` sets it for all, so that their latencies can be compared.
async fn turn(
    method: Method,
    who: &mut Contestant<'_>,
    pace: &mut Option<Pace>,
) -> Result<Figures> {
    let least = if method == Method::CatchUp { REPLICATION_SECONDS } else { 0 };
    let seconds = who.lab.args.seconds.max(least);
    match method {
        Method::Propagation => replication::propagation(who).await,
        Method::HalfSpeed => {
            let steady = if let Some(pace) = *pace {
                pace
            } else {
                let top =
                    under_load(who, Generator::Wrk(seconds)).await?[&Measure::ChecksPerSecond];
                let calls = top / 2.0 / who.api.checks_per_call as f64;
                *pace.insert(Pace::steady(calls, seconds))
            };
            under_load(who, Generator::Paced(steady)).await
        }
        Method::Grpc => under_load(who, Generator::Grpc).await,
        Method::CatchUp if who.sites.len() > 1 => {
            let mut figures = under_load(who, Generator::Wrk(seconds)).await?;
            // A load of its own, because watching for the totals costs Redis time.
            wrk::run(who, who.lab.args.seconds).await?;
            figures.insert(Measure::CatchUpMs, replication::catch_up_ms(who).await?);
            Ok(figures)
        }
        _ => under_load(who, Generator::Wrk(seconds)).await,
    }
}

/// The running totals whose growth a turn is charged with.
struct Reading {
    /// In microseconds.
    cpu: Figures,
    tally: Option<Tally>,
    sent: Option<replication::Sent>,
}

fn cpu(who: &Contestant) -> Result<Figures> {
    let processes = [
        (Measure::ServerCpuUs, Some(&who.sites[0].server)),
        (Measure::RedisCpuUs, who.sites[0].redis.as_ref()),
        (Measure::ReceivingRedisCpuUs, who.sites.get(1).and_then(|site| site.redis.as_ref())),
    ];
    let read = |(measure, process): (_, Option<&Process>)| {
        Some(process?.cpu_micros().map(|cpu| (measure, cpu)))
    };
    processes.into_iter().filter_map(read).collect()
}

enum Generator {
    /// For this many seconds.
    Wrk(u64),
    Paced(Pace),
    Grpc,
}

async fn under_load(who: &mut Contestant<'_>, generator: Generator) -> Result<Figures> {
    // Metrics are read outside the processor's readings: with many rules they take a while.
    let before =
        Reading { tally: who.tally().await?, sent: replication::sent(who).await?, cpu: cpu(who)? };
    let timed = |latencies: Vec<Duration>, elapsed: Duration| {
        let calls = latencies.len() as f64;
        (calls, calls / elapsed.as_secs_f64(), 0.0, percentiles(latencies))
    };
    let (calls, calls_per_second, not_ok, mut figures) = match generator {
        Generator::Paced(pace) => {
            who.send(pace).await.map(|run| timed(run.latencies, run.elapsed))?
        }
        Generator::Grpc => grpc::run(who).await.map(|run| timed(run.latencies, run.elapsed))?,
        Generator::Wrk(seconds) => {
            let run = wrk::run(who, seconds).await?;
            who.fault("socket errors or time-outs", run.lost);
            let times =
                [(Measure::P50Ms, run.p50_micros / 1e3), (Measure::P99Ms, run.p99_micros / 1e3)];
            (run.calls, run.calls_per_second(), run.not_ok, times.into())
        }
    };
    settle(who).await?;
    let after =
        Reading { cpu: cpu(who)?, tally: who.tally().await?, sent: replication::sent(who).await? };

    let per_call = who.api.checks_per_call as f64;
    let checks = calls * per_call;
    figures.insert(Measure::ChecksPerSecond, calls_per_second * per_call);
    for (measure, micros) in after.cpu {
        figures.insert(measure, (micros - before.cpu[&measure]) / checks);
    }
    let own = [Measure::ServerCpuUs, Measure::RedisCpuUs];
    figures.insert(Measure::CpuUs, own.iter().filter_map(|part| figures.get(part)).sum());
    figures.insert(Measure::ServerPeakMib, who.sites[0].server.peak_mebibytes()?);
    if let Some(redis) = &who.sites[0].redis {
        figures.insert(Measure::RedisPeakMib, redis.peak_mebibytes()?);
    }
    if let Some((before, after)) = before.sent.zip(after.sent) {
        let bytes = (after.bytes - before.bytes) / (after.counters - before.counters);
        figures.insert(Measure::WireBytesPerCounter, bytes);
    }

    // wrk cannot tell 429 from an error, but the server's own count of denials can.
    let mut denied = 0.0;
    if let Some((before, after)) = before.tally.zip(after.tally) {
        let allowed = after.allowed - before.allowed;
        denied = after.denied - before.denied;
        figures.insert(Measure::AdmittedPercent, 100.0 * allowed / (allowed + denied));
        who.fault("checks that no rule decided", checks - allowed - denied);
    }
    who.fault("answers with a status other than 200 or 429", not_ok - denied);
    Ok(figures)
}

async fn footprint(who: &mut Contestant<'_>) -> Result<Figures> {
    let url = who.sites[0].redis.as_ref().context("it has no Redis")?.url("redis");
    let mut redis = redis::Client::open(url)?.get_connection()?;
    let mut used = || {
        let info: redis::InfoDict = redis::cmd("INFO").arg("memory").query(&mut redis)?;
        info.get::<f64>("used_memory").context("Redis does not tell its used_memory")
    };
    let before = used()?;
    who.fill().await?;
    settle(who).await?;
    // Redis frees the table that it has outgrown only on its next few ticks.
    tokio::time::sleep(replication::QUIET).await;
    Ok([(Measure::RedisBytesPerKey, (used()? - before) / who.load.keys as f64)].into())
}
