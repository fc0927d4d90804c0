//! One Apache Kafka broker.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use crate::{Process, Scratch, free_port};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/lib/kafka-broker");

/// A new one takes seconds to come up, and is not waited for: replicators must cope.
pub struct Broker {
    process: Process,
    /// Where clients connect.
    pub address: String,
    dir: Scratch,
}

impl Deref for Broker {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Broker {
    /// The one for all tests that do it no harm. Their regions' names keep their topics apart.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Broker>> = LazyLock::new(Broker::own);
        SHARED.clone()
    }

    pub fn own() -> Arc<Self> {
        Self::with(|_, _| Vec::new())
    }

    /// `settings` is given the broker's port and its controller's, and returns more arguments for
    /// `scripts/lib/kafka-broker`.
    pub fn with(settings: impl FnOnce(u16, u16) -> Vec<String>) -> Arc<Self> {
        let (dir, port, controller) = (Scratch::default(), free_port(), free_port());
        let mut command = Command::new(SCRIPT);
        command.arg(dir.root()).args([port.to_string(), controller.to_string()]);
        command.args(settings(port, controller));
        let process = Process::new(&format!("Kafka {port}"), command);
        process.start();
        Arc::new(Self { process, address: format!("127.0.0.1:{port}"), dir })
    }

    /// Starts it again after a kill, and returns when it serves.
    pub fn start(&self) {
        let before = self.starts();
        self.process.start();
        self.wait_until("serves again", || self.starts() > before);
    }

    /// How often it has come up.
    pub(crate) fn starts(&self) -> usize {
        self.log().matches("Kafka Server started").count()
    }

    /// The directory that has one for each partition.
    pub fn data(&self) -> PathBuf {
        self.dir.root().join("kafka-data")
    }

    /// Makes the next start that of a new, empty broker.
    pub fn wipe(&self) {
        self.kill();
        std::fs::remove_dir_all(self.dir.root()).unwrap();
    }
}
