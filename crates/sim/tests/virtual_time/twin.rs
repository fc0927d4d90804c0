//! A shard that does everything in memory and in a real Redis, and fails on any difference.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use redis::cmd;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use weir_core::cell::{Amendment, Cell};
use weir_core::replication::Header;
use weir_core::{Key, Meter, Millis, RegionSet};
use weir_store::{
    Board, Charges, Checked, Clock, Health, MAX_STEP, MemoryShard, Pending, RedisOptions,
    RedisShard, Shard, Snapshot, StoreError, Taken,
};

/// Redis is called from here, while the test's own runtime and its paused clock stand still.
static REAL_TIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn in_real_time<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, result) = std::sync::mpsc::channel();
    REAL_TIME.spawn(async move { sender.send(work.await) });
    result.recv().unwrap()
}

/// The servers to test on: `scripts/test` lists Redis 7.0, Redis 8 and Valkey.
pub fn programs() -> Vec<PathBuf> {
    std::env::split_paths(
        &std::env::var_os("WEIR_TEST_REDIS_SERVERS").unwrap_or("redis-server".into()),
    )
    .collect()
}

pub struct Redis {
    process: Child,
    pub url: String,
    pub connection: Mutex<redis::Connection>,
    _folder: TempDir,
}

impl Redis {
    pub fn start(program: &Path) -> Self {
        let folder = TempDir::new().unwrap();
        let socket = folder.path().join("redis.sock");
        let mut command = Command::new(program);
        command
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket)
            .current_dir(folder.path())
            .stdout(Stdio::null());
        let mut process = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {program:?}: {error}; run scripts/test"));
        let url = format!("unix://{}", socket.display());
        loop {
            assert!(process.try_wait().unwrap().is_none(), "{program:?} has ended");
            if let Ok(connection) = redis::Client::open(&*url).unwrap().get_connection() {
                return Self { process, url, connection: Mutex::new(connection), _folder: folder };
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn shard(&self, clock: Option<Clock>) -> Arc<RedisShard> {
        let (url, options) =
            (self.url.parse().unwrap(), RedisOptions { timeout: Duration::from_secs(30), clock });
        Arc::new(in_real_time(async move { RedisShard::connect(&url, 0, &options).await }))
    }

    pub fn query<T: redis::FromRedisValue>(&self, command: &redis::Cmd) -> T {
        command.query(&mut self.connection.lock().unwrap()).unwrap()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Twin {
    memory: Arc<MemoryShard>,
    remote: Arc<RedisShard>,
    pub redis: Redis,
    /// The test's time, for the other runtime to read.
    time: Arc<AtomicU64>,
    /// Comparisons begun, and passed. A failure in a task of its own would not fail the test.
    compared: [AtomicU64; 2],
}

fn must_outlast_a_step(cell: &Cell) -> bool {
    let used = match cell.spec.meter {
        Meter::Log => cell.log.sum,
        Meter::Counter => cell.current + cell.previous,
        _ => cell.current,
    };
    let allowance = cell.rights.as_ref().map_or(cell.spec.capacity, |rights| rights.share);
    2 * used >= allowance && cell.spec.window <= MAX_STEP
}

/// Makes the same call of both stores, and returns what both answered.
macro_rules! both {
    ($twin:expr, $($argument:ident),* => |$shard:ident| $call:expr) => {{
        let (remote, memory) = ($twin.remote(), &$twin.memory);
        let theirs = {
            $(let $argument = $argument.to_owned();)*
            in_real_time(async move { let $shard = remote; $(let $argument = &$argument;)* $call.await })
        };
        let $shard = memory;
        let ours = $call.now_or_never().unwrap();
        $twin.assert_alike(&ours, &theirs, &($($argument,)*));
        ours
    }};
}

impl Twin {
    /// The memory shard must be new.
    pub fn new(program: &Path, memory: Arc<MemoryShard>) -> Arc<Self> {
        let redis = Redis::start(program);
        let time = Arc::new(AtomicU64::new(memory.now()));
        let shared = time.clone();
        let remote = redis.shard(Some(Arc::new(move || shared.load(Relaxed))));
        Arc::new(Self { memory, remote, redis, time, compared: Default::default() })
    }

    fn remote(&self) -> Arc<RedisShard> {
        self.time.store(self.now(), Relaxed);
        self.remote.clone()
    }

    fn assert_alike<T: PartialEq + Debug>(&self, ours: &T, theirs: &T, context: &dyn Debug) {
        self.compared[0].fetch_add(1, Relaxed);
        assert_eq!(ours, theirs, "memory and Redis differ on {context:?}");
        self.compared[1].fetch_add(1, Relaxed);
    }

    /// How many comparisons were made, if all passed.
    pub fn agreements(&self) -> Option<u64> {
        Some(self.compared[1].load(Relaxed))
            .filter(|passed| *passed == self.compared[0].load(Relaxed))
    }

    /// A counter that is kept past its time, in case the clock is stepped, is listed with that time.
    fn expires_at(&self, key: Key) -> i64 {
        let name = self.remote.key_name(key);
        let kept_until: i64 = self.redis.query(cmd("PEXPIRETIME").arg(&name));
        let listed: Option<i64> = self.redis.query(cmd("ZSCORE").arg("{w}:kept").arg(&name));
        listed.filter(|listed| listed + MAX_STEP as i64 == kept_until).unwrap_or(kept_until)
    }

    /// Redis expires keys by its own clock, which is decades behind the test's.
    fn expire(&self, keys: &[Key]) {
        for key in keys {
            if (0..self.now() as i64).contains(&self.expires_at(*key)) {
                self.redis.query::<()>(cmd("DEL").arg(self.remote.key_name(*key)));
            }
        }
    }

    fn compare(&self, keys: &[Key], after: &dyn Debug) {
        let (remote, owned) = (self.remote(), keys.to_vec());
        let (ours, theirs) = (
            self.memory.read(keys).now_or_never().unwrap(),
            in_real_time(async move { remote.read(&owned).await }),
        );
        self.assert_alike(&ours, &theirs, after);
        for (key, cell) in keys.iter().zip(ours.unwrap().cells) {
            self.assert_alike(
                &cell.as_ref().map_or(-2, |cell| cell.expires_at() as i64),
                &self.expires_at(*key),
                &cell,
            );
            if let Some(cell) = cell.filter(must_outlast_a_step) {
                let kept_until =
                    self.redis.query(cmd("PEXPIRETIME").arg(self.remote.key_name(*key)));
                self.assert_alike(&(cell.expires_at() + MAX_STEP), &kept_until, &cell);
            }
        }
    }

    /// In one call of the script, as far as they fit.
    pub fn check_together(&self, checks: Vec<Charges>) -> Vec<Result<Checked, StoreError>> {
        let keys: Vec<Key> = checks.iter().flatten().map(|charge| charge.key).collect();
        self.expire(&keys);
        let checks = &checks;
        let results = both!(self, checks => |shard| futures_util::future::join_all(checks.iter().map(|charges| shard.check(charges.clone())).collect::<Vec<_>>()));
        self.compare(&keys, checks);
        results
    }

    /// Both keep their counters and start a new incarnation, as after a restart from disk.
    pub fn restart(&self) {
        self.memory.restore(&self.memory.backup());
        self.redis.query::<()>(cmd("SETRANGE").arg("{w}:header").arg(0).arg("another"));
        self.compare(&[], &"a restart");
    }
}

#[async_trait]
impl Shard for Twin {
    fn board(&self) -> &dyn Board {
        self.memory.board()
    }

    fn check(&self, charges: Charges) -> Pending {
        self.check_together(vec![charges]).remove(0).into()
    }

    async fn read(&self, keys: &[Key]) -> Result<Snapshot, StoreError> {
        self.expire(keys);
        both!(self, keys => |shard| shard.read(keys))
    }

    async fn amend(
        &self,
        header: &Header,
        amendments: &[Amendment],
    ) -> Result<Vec<bool>, StoreError> {
        let keys: Vec<Key> = amendments.iter().map(|amendment| amendment.key).collect();
        self.expire(&keys);
        let applied = both!(self, header, amendments => |shard| shard.amend(header, amendments));
        self.compare(&keys, &amendments);
        applied
    }

    async fn swap_header(&self, old: &Header, new: &Header) -> Result<bool, StoreError> {
        both!(self, old, new => |shard| shard.swap_header(old, new))
    }

    async fn set_reachable(&self, peers: RegionSet) -> Result<(), StoreError> {
        let peers = &peers;
        both!(self, peers => |shard| shard.set_reachable(*peers))
    }

    async fn changed(&self) {
        self.memory.changed().await;
    }

    /// Redis takes keys in an order of its own. These tests have too few for any to be left.
    async fn take_changed(&self, rounds: usize) -> Result<Taken, StoreError> {
        let remote = self.remote();
        let (ours, theirs) = (
            self.memory.take_changed(rounds).await?,
            in_real_time(async move { remote.take_changed(rounds).await })?,
        );
        self.assert_alike(
            &BTreeSet::from_iter(&ours.keys),
            &BTreeSet::from_iter(&theirs.keys),
            &"changed keys",
        );
        Ok(ours)
    }

    async fn scan(&self, cursor: u64) -> Result<(Vec<Key>, u64), StoreError> {
        self.memory.scan(cursor).await
    }

    fn now(&self) -> Millis {
        self.memory.now()
    }

    fn health(&self) -> Health {
        self.memory.health()
    }
}
