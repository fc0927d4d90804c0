//! Regions, each with a Redis, a broker, a check server and a replicator.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::{Broker, Redis, Scratch, Weir, becomes, weir_command};

const SHARES: [u32; 3] = [50, 30, 20];

pub struct Region {
    pub name: String,
    pub server: Weir,
    pub replicator: Weir,
    pub redis: Redis,
    pub broker: Arc<Broker>,
    launcher: Launcher,
}

/// Every region has files of its own, so that regions can be made to disagree.
struct Launcher {
    region: String,
    dir: Scratch,
    variables: Vec<(String, String)>,
}

impl Launcher {
    fn prepare(&self, role: &str) -> Weir {
        let settings = self.dir.path("weir.json");
        let mut command = weir_command(&[role, "--config", &settings, "--region", &self.region]);
        command.envs(self.variables.clone());
        Weir::on_free_port(&format!("weir {role} in {}", self.region), command)
    }
}

impl Region {
    /// The files that its processes read when they next start.
    pub fn configure(&self, settings: &Value, rules: &[Value]) {
        self.launcher.dir.write("weir.json", settings.to_string());
        self.launcher.dir.write("rules.json", json!(rules).to_string());
    }

    pub fn start(&self) {
        self.server.start();
        self.replicator.start();
    }

    pub fn restart(&self) {
        self.server.restart();
        self.replicator.restart();
    }

    /// Starts one more `serve` or `replicate`.
    pub fn another(&self, role: &str) -> Weir {
        let weir = self.launcher.prepare(role);
        weir.start();
        weir
    }

    pub fn topic(&self) -> String {
        format!("weir.{}", self.name)
    }

    /// Waits until it is, or is not, in touch with `peer`.
    #[track_caller]
    pub fn sees(&self, peer: &Region, up: bool) {
        let metric = format!("weir_replication_peer_up{{peer=\"{}\"}}", peer.name);
        self.replicator.shows(&metric, up.into());
    }
}

pub struct World {
    pub regions: Vec<Region>,
    /// Changes take effect through [`World::configure`].
    pub settings: Value,
    pub rules: Vec<Value>,
    variables: Vec<(String, String)>,
    dir: Scratch,
}

impl World {
    /// One with no regions yet. All its `weir` processes will get the `variables`.
    pub fn empty(rules: &[Value], variables: &[(&str, &str)]) -> Self {
        let dir = Scratch::default();
        Self {
            regions: Vec::new(),
            settings: json!({"rules": "rules.json", "link_cuts": dir.path("cuts"), "regions": {}}),
            rules: rules.into(),
            variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            dir,
        }
    }

    /// Adds three regions, with shares of 50, 30 and 20.
    #[must_use]
    pub fn with_three(mut self, mut parts: impl FnMut(usize) -> (Redis, Arc<Broker>)) -> Self {
        for (index, share) in SHARES.into_iter().enumerate() {
            let (redis, broker) = parts(index);
            self.add(share, redis, broker);
        }
        self
    }

    /// Three regions on the shared broker, whose `weir` processes have not started.
    pub fn planned(rules: &[Value]) -> Self {
        Self::empty(rules, &[]).with_three(|_| (Redis::volatile(), Broker::shared()))
    }

    /// Three regions on the shared broker, in touch with each other.
    pub fn running(rules: &[Value]) -> Self {
        Self::planned(rules).started()
    }

    pub fn add(&mut self, share: u32, redis: Redis, broker: Arc<Broker>) {
        static REGIONS: AtomicU32 = AtomicU32::new(0);
        let name = format!("region-{:03}", REGIONS.fetch_add(1, Ordering::Relaxed));
        self.settings["regions"][&name] =
            json!({"share": share, "redis": redis.url(), "kafka": broker.address});
        let (dir, variables) = (Scratch::default(), self.variables.clone());
        let launcher = Launcher { region: name.clone(), dir, variables };
        let (server, replicator) = (launcher.prepare("serve"), launcher.prepare("replicate"));
        self.regions.push(Region { name, server, replicator, redis, broker, launcher });
    }

    pub fn configure(&self) {
        self.regions.iter().for_each(|region| region.configure(&self.settings, &self.rules));
    }

    #[must_use]
    pub fn started(self) -> Self {
        self.configure();
        self.regions.iter().for_each(Region::start);
        self.wait_until_whole();
        self
    }

    /// Waits until every region has recovered, and is in touch with every other.
    #[track_caller]
    pub fn wait_until_whole(&self) {
        let peers = self.regions.len() as u64 - 1;
        for Region { replicator, broker, .. } in &self.regions {
            broker.wait_until("serves", || broker.starts() > 0);
            replicator.wait_until("has recovered and hears every peer", || {
                replicator.metric("weir_replication_recovered") == Some(1)
                    && replicator.metric("weir_replication_peer_up") == Some(peers)
            });
        }
    }

    /// The first three regions, whose shares are 50, 30 and 20.
    pub fn three(&self) -> &[Region; 3] {
        self.regions.first_chunk().unwrap()
    }

    pub fn servers(&self) -> Vec<&Weir> {
        self.regions.iter().map(|region| &region.server).collect()
    }

    /// The most memory that any running replicator has had.
    pub fn replicator_peak_mib(&self) -> f64 {
        self.regions.iter().map(|region| region.replicator.peak_mib()).fold(0.0, f64::max)
    }

    pub fn cut_off(&self, region: &Region) {
        self.dir.write("cuts", &region.name);
    }

    pub fn heal(&self) {
        self.dir.write("cuts", "");
    }

    /// Waits until every region has counted exactly `used`.
    #[track_caller]
    pub fn agrees_on(&self, rule: &str, user: &str, used: u64) {
        let counts = || self.servers().iter().map(|server| server.used(rule, user)).collect();
        let what = format!("each region's count of {user}'s use of {rule}");
        becomes(&what, vec![Some(used); self.regions.len()], counts);
    }
}
