//! A shard in Redis. Every operation is one call of one Lua script, on Redis's clock.

mod batch;
mod board;
mod codec;
mod drift;
mod flatten;
mod keys;
mod link;
mod locate;
mod script;
mod source;
mod steps;
mod tidy;
mod url;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use redis::{FromRedisValue, Value};
use tokio::sync::{mpsc, oneshot};
use weir_core::cell::Amendment;
use weir_core::replication::Header;
use weir_core::{Key, Millis, RegionSet};

use self::batch::Job;
use self::codec::Writer;
pub use self::drift::MAX_STEP;
use self::drift::{Drift, Expected};
use self::keys::Names;
use self::link::Link;
use self::locate::Locator;
use self::script::{Found, Script, encode_header, unreadable};
pub use self::url::{RedisUrl, UrlError};
use crate::shard::{LAZY_ROUNDS, MAX_TAKEN, MIN_TAKEN, REACHABLE_LASTS};
use crate::{
    Board, Charges, Checked, Clock, Health, Pending, Shard, Snapshot, StoreError, Taken,
    steady_clock,
};

/// With its grace, this leaves time to answer within 100 ms.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_millis(75);

/// The most checks that wait for one shard: about 50 ms of work.
const MAX_QUEUED: usize = 16_384;

#[derive(Clone)]
pub struct RedisOptions {
    /// A call that takes longer marks the shard as down.
    pub timeout: Duration,
    /// Replaces Redis's clock, to replay a trace.
    pub clock: Option<Clock>,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self { timeout: DEFAULT_TIMEOUT, clock: None }
    }
}

pub struct RedisShard {
    remote: Arc<Remote>,
    queue: mpsc::Sender<Job>,
    timeout: Duration,
}

/// The script at the other end of a link.
struct Remote {
    link: Link,
    script: Script,
    drift: Drift,
}

impl Remote {
    async fn run(
        &self,
        operation: &str,
        keys: &[Key],
        arguments: &[&[u8]],
        timeout: Duration,
    ) -> Result<Value, StoreError> {
        let bytes = arguments.iter().map(|argument| argument.len()).sum();
        let command = |server: &_| {
            let mut call = self.script.call(operation, server, self.drift.expected(), keys, bytes);
            for argument in arguments {
                call.arg(*argument);
            }
            call
        };
        self.link.call(timeout, command).await
    }

    async fn find(
        &self,
        operation: &str,
        keys: &[Key],
        argument: &[u8],
        timeout: Duration,
    ) -> Result<Found, StoreError> {
        let asked = (self.drift.clock)();
        let reply = self.run(operation, keys, &[argument], timeout).await?;
        Found::decode(&reply, keys.len()).inspect(|found| self.drift.observe(asked, found.now))
    }
}

fn typed<T: FromRedisValue>(reply: Value) -> Result<T, StoreError> {
    T::from_redis_value(reply).map_err(|_| unreadable())
}

impl RedisShard {
    pub async fn connect(url: &RedisUrl, shard: usize, options: &RedisOptions) -> Self {
        let script = Script { names: Names::new(shard), clock: options.clock.clone() };
        let (locator, prober) =
            (Locator::new(url.clone(), script.names.fixed[0].clone()), script.clone());
        let probe = move |server: &_| prober.call("read", server, Expected::default(), &[], 0);
        let link = Link::connect(locator, probe).await;
        let remote = Arc::new(Remote { link, script, drift: Drift::new(steady_clock()) });
        if options.clock.is_none() {
            tokio::spawn(tidy::run(Arc::downgrade(&remote), options.timeout));
        }
        let (queue, jobs) = mpsc::channel(MAX_QUEUED);
        tokio::spawn(batch::run(remote.clone(), jobs, options.timeout));
        let shard = Self { remote, queue, timeout: options.timeout };
        // Only to learn the time; a failure is the link's to report.
        let _ = shard.read(&[]).await;
        shard
    }

    /// The name of a counter's key.
    pub fn key_name(&self, key: Key) -> Vec<u8> {
        self.remote.script.names.cell(key).into_vec()
    }

    async fn run<T: FromRedisValue>(
        &self,
        operation: &str,
        keys: &[Key],
        arguments: &[&[u8]],
    ) -> Result<T, StoreError> {
        typed(self.remote.run(operation, keys, arguments, self.timeout).await?)
    }

    async fn query<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T, StoreError> {
        typed(self.remote.link.call(self.timeout, |_| command.clone()).await?)
    }

    fn enqueue(
        &self,
        charges: Charges,
    ) -> Result<oneshot::Receiver<Result<Checked, StoreError>>, StoreError> {
        self.remote.link.ensure_not_down()?;
        if charges.len() > batch::MAX_CHARGES {
            return Err(StoreError::Busy);
        }
        let (reply, answer) = oneshot::channel();
        self.queue.try_send(Job { charges, reply }).map_err(|_| StoreError::Busy)?;
        Ok(answer)
    }
}

#[async_trait]
impl Shard for RedisShard {
    fn board(&self) -> &dyn Board {
        self
    }

    fn check(&self, charges: Charges) -> Pending {
        self.enqueue(charges).map_or_else(|error| Err(error).into(), Pending::Queued)
    }

    async fn read(&self, keys: &[Key]) -> Result<Snapshot, StoreError> {
        let Found { now, header, cells, .. } =
            self.remote.find("read", keys, &[], self.timeout).await?;
        Ok(Snapshot { now, header, cells })
    }

    async fn amend(
        &self,
        header: &Header,
        amendments: &[Amendment],
    ) -> Result<Vec<bool>, StoreError> {
        let encode = |amendment: &Amendment| {
            let mut fields = Writer::with_capacity(96 + amendment.ledger.len());
            fields.amendment(amendment);
            fields
        };
        let (header, each) =
            (encode_header(header), amendments.iter().map(encode).collect::<Vec<_>>());
        let keys: Vec<Key> = amendments.iter().map(|amendment| amendment.key).collect();
        let arguments: Vec<&[u8]> =
            [header.as_slice()].into_iter().chain(each.iter().map(Writer::as_bytes)).collect();
        self.run("amend", &keys, &arguments).await
    }

    async fn swap_header(&self, old: &Header, new: &Header) -> Result<bool, StoreError> {
        self.run("swap_header", &[], &[&encode_header(old), &encode_header(new)]).await
    }

    async fn set_reachable(&self, peers: RegionSet) -> Result<(), StoreError> {
        self.run(
            "set_reachable",
            &[],
            &[&peers.0.to_be_bytes(), REACHABLE_LASTS.to_string().as_bytes()],
        )
        .await
    }

    async fn changed(&self) {}

    async fn take_changed(&self, rounds: usize) -> Result<Taken, StoreError> {
        let mut pace = Writer::default();
        pace.array(4).numbers([MAX_TAKEN, MIN_TAKEN, LAZY_ROUNDS, rounds].map(|each| each as i64));
        let (urgent, lazy, due): (Vec<Vec<u8>>, Vec<Vec<u8>>, usize) =
            self.run("take_changed", &[], &[pace.as_bytes()]).await?;
        Ok(Taken::new(Names::keys_of(&urgent), Names::keys_of(&lazy), due))
    }

    async fn scan(&self, cursor: u64) -> Result<(Vec<Key>, u64), StoreError> {
        let mut scan = redis::cmd("SCAN");
        scan.arg(cursor)
            .arg("MATCH")
            .arg(self.remote.script.names.cell_pattern())
            .arg("COUNT")
            .arg(MAX_TAKEN);
        let (cursor, names): (u64, Vec<Vec<u8>>) = self.query(&scan).await?;
        Ok((Names::keys_of(&names), cursor))
    }

    fn now(&self) -> Millis {
        self.remote.drift.now()
    }

    fn health(&self) -> Health {
        self.remote.link.health()
    }
}
