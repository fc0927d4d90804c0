//! A `weir` process that answers HTTP: a check server or a replicator.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::{PATIENCE, Process, Scratch, free_port};

/// `WEIR_BINARY`, or else the `weir` that Cargo has built beside this program.
fn binary() -> PathBuf {
    let path = std::env::var_os("WEIR_BINARY").map(PathBuf::from).unwrap_or_else(|| {
        let this = std::env::current_exe().unwrap();
        this.ancestors().skip(1).find(|dir| !dir.ends_with("deps")).unwrap().join("weir")
    });
    assert!(path.is_file(), "{} is missing: run scripts/test, or set WEIR_BINARY", path.display());
    path
}

/// `weir` with `arguments`, and with none of the caller's own settings.
pub fn weir_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(binary());
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WEIR_")) {
        command.env_remove(name);
    }
    // A busy machine must not look like a failed Redis.
    command.args(arguments).env("WEIR_STORE_TIMEOUT", "5s").env("WEIR_WORKERS", "2");
    command
}

pub struct Weir {
    process: Process,
    pub address: String,
    pub(crate) http: Client,
    /// Holds `rules.json`, for a server that is alone.
    dir: Scratch,
}

impl Deref for Weir {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Weir {
    /// A `command` that will listen on `port`, once it is started.
    pub fn at(port: u16, name: &str, command: Command) -> Self {
        Self {
            process: Process::new(name, command),
            address: format!("127.0.0.1:{port}"),
            http: Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(),
            dir: Scratch::default(),
        }
    }

    pub fn on_free_port(name: &str, mut command: Command) -> Self {
        let port = free_port();
        command.args(["--listen", &format!("127.0.0.1:{port}")]);
        Self::at(port, name, command)
    }

    /// A running server of one region alone. It counts in memory unless `WEIR_REDIS` is among the
    /// `variables`, where an empty value stands for the product's default.
    pub fn alone(rules: &[Value], variables: &[(&str, &str)]) -> Self {
        let dir = Scratch::default();
        let rules = dir.write("rules.json", json!(rules).to_string());
        let mut command = weir_command(&["serve", "--rules", &rules]);
        command.envs(variables.iter().copied());
        let server = Self { dir, ..Self::on_free_port("the server", command) };
        server.start();
        server
    }

    /// Replaces the rules file of a server that is alone.
    pub fn edit_rules(&self, text: &str) {
        self.dir.write("rules.json", text);
    }

    /// Returns when it is alive, which for a replicator is before it is ready.
    pub fn start(&self) {
        self.process.start();
        self.wait_until("is alive", || self.says_yes_to("/healthz"));
    }

    pub fn restart(&self) {
        self.terminate();
        self.start();
    }

    pub fn is_ready(&self) -> bool {
        self.says_yes_to("/readyz")
    }

    fn says_yes_to(&self, path: &str) -> bool {
        self.get(path).send().is_ok_and(|answer| answer.status().is_success())
    }
}
