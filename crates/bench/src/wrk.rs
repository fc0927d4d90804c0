//! Closed-loop load: wrk sends a connection's next request as soon as the last is answered.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::process::Command;

use crate::contestant::Contestant;

pub const CONNECTIONS: usize = 64;

/// What `wrk.lua` prints.
#[derive(Deserialize)]
pub struct Summary {
    pub calls: f64,
    micros: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
    /// Answers with a status of 400 or more.
    pub not_ok: f64,
    /// Socket errors and time-outs.
    pub lost: f64,
}

impl Summary {
    pub fn calls_per_second(&self) -> f64 {
        self.calls * 1e6 / self.micros
    }
}

pub async fn run(contestant: &Contestant<'_>, seconds: u64) -> Result<Summary> {
    let lab = contestant.lab;
    let output = Command::new("wrk")
        .args(["--threads=1", &format!("--connections={CONNECTIONS}")])
        .arg(format!("--duration={seconds}s"))
        .arg("--script")
        .arg(lab.write("wrk.lua", include_str!("wrk.lua"))?)
        .args([&contestant.sites[0].server.url("http"), "--"])
        .arg(&contestant.requests_file)
        .kill_on_drop(true)
        .output()
        .await
        .context("cannot run wrk")?;
    let printed = String::from_utf8(output.stdout)?;
    let summary: Summary = serde_json::from_str(printed.lines().last().unwrap_or_default())
        .with_context(|| format!("wrk: {printed}{}", String::from_utf8_lossy(&output.stderr)))?;
    ensure!(summary.calls > 0.0, "wrk got no answer");
    Ok(summary)
}
