//! A running server with the load that is meant for it, and a record of its wrong answers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::lab::{Lab, with_defaults};
use crate::paced::{self, Answers, Pace};
use crate::process::{POLL, free_port, listens, until};
use crate::weir::{Launcher, Setup, Site};
use crate::workload::{Api, BATCH, CHECK, LIMITADOR, THROTTLECRAB, Workload};

const WARM_UP_CHECKS: usize = 5000;

#[derive(Clone, Copy)]
pub enum Subject {
    Weir(Setup, Api),
    LimitadorRedis,
    LimitadorCached,
    Throttlecrab,
    Ceiling(&'static str),
}

/// What a server's own metrics say that it has done.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub allowed: f64,
    pub denied: f64,
    degraded: f64,
    waited: f64,
}

pub struct Contestant<'a> {
    pub lab: &'a Lab,
    pub load: &'a Workload,
    pub api: Api,
    /// The load goes to the first.
    pub sites: Vec<Site>,
    pub grpc_port: u16,
    pub requests_file: PathBuf,
    requests: Arc<[String]>,
    subject: Subject,
    at_start: Tally,
    faults: BTreeMap<String, u64>,
}

impl<'a> Contestant<'a> {
    pub async fn start(
        lab: &'a Lab,
        subject: Subject,
        binary: &Path,
        load: &'a Workload,
    ) -> Result<Self> {
        let (api, sites, grpc_port) = launch(lab, subject, binary, load).await?;
        let requests: Arc<[String]> = api.requests(load).into();
        let requests_file = lab.write("requests", &requests.join("\0"))?;
        let (at_start, faults) = Default::default();
        let mut new = Self {
            lab,
            load,
            api,
            sites,
            grpc_port,
            requests_file,
            requests,
            subject,
            at_start,
            faults,
        };
        new.at_start = new.tally().await?.unwrap_or_default();
        Ok(new)
    }

    /// Charges every key once.
    pub async fn fill(&mut self) -> Result<()> {
        let requests = match self.subject {
            Subject::Weir(..) => BATCH.requests(self.load).into(),
            _ => self.requests.clone(),
        };
        let pace = Pace::gentle(requests.len());
        self.send_these(requests, pace).await.map(drop)
    }

    pub async fn warm_up(&mut self) -> Result<()> {
        self.fill().await?;
        self.send(Pace::gentle(WARM_UP_CHECKS / self.api.checks_per_call)).await.map(drop)
    }

    pub async fn send(&mut self, pace: Pace) -> Result<Answers> {
        self.send_these(self.requests.clone(), pace).await
    }

    async fn send_these(&mut self, requests: Arc<[String]>, pace: Pace) -> Result<Answers> {
        let port = self.sites[0].server.port;
        let answers =
            tokio::task::spawn_blocking(move || paced::send(port, &requests, pace)).await??;
        for (status, count) in &answers.statuses {
            if ![200, 429].contains(status) {
                self.fault(&format!("answers with status {status}"), *count as f64);
            }
        }
        Ok(answers)
    }

    /// `None` for a ceiling, which decides nothing.
    pub async fn tally(&self) -> Result<Option<Tally>> {
        let [allowed, denied] = match self.subject {
            Subject::Weir(..) => [r#"outcome="allowed""#, r#"outcome="denied""#],
            Subject::LimitadorRedis | Subject::LimitadorCached => {
                ["authorized_calls", "limited_calls"]
            }
            Subject::Throttlecrab => ["requests_allowed", "requests_denied"],
            Subject::Ceiling(_) => return Ok(None),
        };
        let metrics = self.lab.metrics(&self.sites[0].server).await?;
        Ok(Some(Tally {
            allowed: metrics.sum(allowed),
            denied: metrics.sum(denied),
            degraded: metrics.sum(r#"outcome="degraded""#),
            waited: metrics.sum("weir_wait_seconds_count"),
        }))
    }

    pub fn fault(&mut self, what: &str, count: f64) {
        if count > 0.0 {
            *self.faults.entry(what.into()).or_default() += count as u64;
        }
    }

    /// Stops it, and gives the number of each kind of wrong answer.
    pub async fn finish(mut self) -> Result<BTreeMap<String, u64>> {
        let tally = self.tally().await?.unwrap_or_default();
        self.fault("degraded decisions", tally.degraded - self.at_start.degraded);
        self.fault("checks that waited for a loan", tally.waited - self.at_start.waited);
        Ok(self.faults)
    }
}

/// Gives the port for gRPC too, which only Limitador keeps apart from its port for HTTP.
async fn launch(
    lab: &Lab,
    subject: Subject,
    binary: &Path,
    load: &Workload,
) -> Result<(Api, Vec<Site>, u16)> {
    let (port, mut command, mut redis) = (free_port()?, with_defaults(binary), None);
    let mut grpc_port = port;
    let api = match subject {
        Subject::Weir(setup, api) => {
            let sites = Launcher { lab, binary, load }.start(setup).await?;
            let port = sites[0].server.port;
            return Ok((api, sites, port));
        }
        Subject::LimitadorRedis | Subject::LimitadorCached => {
            let url = redis.insert(lab.redis().await?).url("redis");
            command.args(["--http-ip=127.0.0.1", &format!("--http-port={port}")]);
            grpc_port = free_port()?;
            command.args(["--rls-ip=127.0.0.1", &format!("--rls-port={grpc_port}")]);
            command.arg(lab.write("limits.yaml", &load.limitador_limits().to_string())?);
            match subject {
                // The default cache would be just full with these keys, and so would evict.
                Subject::LimitadorCached => {
                    command.args(["redis_cached", &url, "--max-cached=100000"])
                }
                _ => command.args(["redis", &url]),
            };
            LIMITADOR
        }
        Subject::Throttlecrab => {
            command.args(["--http", "--http-host=127.0.0.1", &format!("--http-port={port}")]);
            command.args(["--max-denied-keys=0", "--log-level=error"]);
            THROTTLECRAB
        }
        Subject::Ceiling(framework) => {
            command.args(["--ceiling", framework, &format!("--port={port}")]);
            CHECK
        }
    };
    let server = lab.start(&mut command, port).await?;
    until("the port for gRPC is open", POLL, async || Ok(listens(grpc_port))).await?;
    Ok((api, vec![Site { server, replicator: None, redis }], grpc_port))
}
