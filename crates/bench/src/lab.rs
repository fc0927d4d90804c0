//! What all cases share: the arguments, scratch files, an HTTP client, and Redis and Kafka.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::Args;
use crate::process::{Process, free_port};

pub struct Lab {
    pub args: Args,
    http: reqwest::Client,
    serial: Cell<usize>,
    // Fields drop in order, and the broker must stop writing before its folder is removed.
    broker: OnceCell<Process>,
    scratch: TempDir,
}

impl Lab {
    pub fn new(args: Args) -> Result<Self> {
        Ok(Self {
            args,
            http: reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(10)).build()?,
            serial: Cell::default(),
            broker: OnceCell::new(),
            scratch: TempDir::with_prefix("weir-bench-")?,
        })
    }

    /// A number that this run has not had before.
    pub fn serial(&self) -> usize {
        self.serial.replace(self.serial.get() + 1)
    }

    /// A path in a folder of its own, since servers watch the folder that their rules are in.
    fn path(&self, name: &str) -> Result<PathBuf> {
        let folder = self.scratch.path().join(self.serial().to_string());
        std::fs::create_dir(&folder)?;
        Ok(folder.join(name))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.path(name)?;
        std::fs::write(&path, text)?;
        Ok(path)
    }

    pub async fn start(&self, command: &mut Command, port: u16) -> Result<Process> {
        Process::start(command, port, self.path("log")?).await
    }

    pub async fn redis(&self) -> Result<Process> {
        let port = free_port()?;
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--dir"]);
        self.start(command.arg(self.scratch.path()), port).await
    }

    /// Started when first needed and then kept, because it is slow to start.
    pub async fn broker(&self) -> Result<&Process> {
        let start = async || {
            let ports = [free_port()?, free_port()?];
            let mut command = Command::new(&self.args.kafka_broker);
            command.arg(self.path("kafka")?).args(ports.map(|port| port.to_string()));
            self.start(&mut command, ports[0]).await
        };
        self.broker.get_or_try_init(start).await
    }

    pub async fn get(&self, server: &Process, path: &str) -> Result<reqwest::Response> {
        Ok(self.http.get(server.url("http") + path).send().await?)
    }

    pub async fn post(&self, server: &Process, path: &str, body: &Value) -> Result<Value> {
        Ok(self.http.post(server.url("http") + path).json(body).send().await?.json().await?)
    }

    pub async fn metrics(&self, server: &Process) -> Result<Metrics> {
        Ok(Metrics(self.get(server, "/metrics").await?.error_for_status()?.text().await?))
    }
}

/// A command that no variable can move from its default settings.
pub fn with_defaults(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// A page in Prometheus's text format.
pub struct Metrics(String);

impl Metrics {
    /// The total of the series whose name and labels contain `part`.
    pub fn sum(&self, part: &str) -> f64 {
        let samples = self.0.lines().filter(|line| !line.starts_with('#') && line.contains(part));
        samples.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }
}
