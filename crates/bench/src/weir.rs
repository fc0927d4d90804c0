//! Starts Weir: a server alone, or three regions that replicate.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Map, json};

use crate::lab::{Lab, with_defaults};
use crate::process::{POLL, Process, address, free_port, until};
use crate::workload::{CHECK_PATH, Workload};

const SHARES: [u32; 3] = [50, 30, 20];

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Memory,
    Redis,
    Regions,
}

/// A server, and whatever works for it.
pub struct Site {
    pub server: Process,
    pub replicator: Option<Process>,
    pub redis: Option<Process>,
}

pub struct Launcher<'a> {
    pub lab: &'a Lab,
    pub binary: &'a Path,
    pub load: &'a Workload,
}

impl Launcher<'_> {
    pub async fn start(&self, setup: Setup) -> Result<Vec<Site>> {
        let rules = self.lab.write("rules.json", &self.load.weir_rules().to_string())?;
        let redis = match setup {
            Setup::Memory => None,
            Setup::Redis => Some(self.lab.redis().await?),
            Setup::Regions => return self.regions(&rules).await,
        };
        let mut command = self.command("serve");
        command.arg("--rules").arg(rules);
        command.args(redis.iter().map(|redis| format!("--redis={}", redis.url("redis"))));
        let server = self.listen(&mut command).await?;
        self.ready(&server).await?;
        Ok(vec![Site { server, replicator: None, redis }])
    }

    async fn regions(&self, rules: &Path) -> Result<Vec<Site>> {
        let kafka = address(self.lab.broker().await?.port);
        let (mut regions, mut stores) = (Map::new(), Vec::new());
        for share in SHARES {
            // A new name is a new topic, so that nothing is left over on the shared broker.
            let (name, redis) = (format!("r{:04}", self.lab.serial()), self.lab.redis().await?);
            let region = json!({"share": share, "redis": redis.url("redis"), "kafka": kafka});
            regions.insert(name.clone(), region);
            stores.push((name, redis));
        }
        let settings = json!({"rules": rules, "regions": regions});
        let settings = self.lab.write("weir.yaml", &settings.to_string())?;

        let mut sites = Vec::new();
        for (name, redis) in stores {
            let start = async |role| {
                let mut command = self.command(role);
                self.listen(command.args(["--region", &name, "--config"]).arg(&settings)).await
            };
            let (server, replicator) = (start("serve").await?, start("replicate").await?);
            sites.push(Site { server, replicator: Some(replicator), redis: Some(redis) });
        }
        for replicator in sites.iter().flat_map(|site| &site.replicator) {
            self.ready(replicator).await?;
        }
        // An `exact` rule stays closed until the server has learnt that the replicators have met.
        let peek = self.load.check_costing(0, 0);
        until("the rule admits", POLL, async || {
            Ok(self.lab.post(&sites[0].server, CHECK_PATH, &peek).await?["allowed"] == true)
        })
        .await?;
        Ok(sites)
    }

    fn command(&self, role: &str) -> Command {
        let mut command = with_defaults(self.binary);
        command.arg(role).envs(self.load.variables.iter().copied());
        command
    }

    async fn listen(&self, command: &mut Command) -> Result<Process> {
        let port = free_port()?;
        self.lab.start(command.args(["--listen", &address(port)]), port).await
    }

    async fn ready(&self, process: &Process) -> Result<()> {
        until("weir is ready", POLL, async || {
            Ok(self.lab.get(process, "/readyz").await?.status().is_success())
        })
        .await
    }
}
