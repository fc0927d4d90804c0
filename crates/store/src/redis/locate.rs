//! Finds the Redis process that holds a shard: the one given, a Sentinel's primary, or a slot's owner.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, ConnectionInfo, ErrorKind, RedisConnectionInfo, RedisResult, Value, cmd,
};
use tokio::time::timeout;

use super::url::{RedisUrl, Topology, moved};

/// How long one node gets to say where a shard is, before the next is asked.
const ASK_TIMEOUT: Duration = Duration::from_millis(500);

/// The caller sets the deadlines.
pub async fn open(node: &ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let node = node.clone().set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    redis::Client::open(node)?.get_multiplexed_async_connection_with_config(&config).await
}

pub struct Locator {
    url: RedisUrl,
    /// Any key of the shard.
    key: Vec<u8>,
}

impl Locator {
    pub fn new(url: RedisUrl, key: Vec<u8>) -> Self {
        Self { url, key }
    }

    /// A Sentinel's old primary goes on taking writes for a while; a cluster's says MOVED.
    pub fn must_be_polled(&self) -> bool {
        matches!(self.url.topology, Topology::Sentinel(_))
    }

    pub async fn locate(&mut self) -> RedisResult<ConnectionInfo> {
        let mut failure = (ErrorKind::Io, "no node said in time where the primary is").into();
        for _ in 0..self.url.seeds.len() {
            match timeout(ASK_TIMEOUT, self.ask_first_seed()).await {
                Ok(Ok(node)) => return Ok(node),
                Ok(Err(error)) => failure = error,
                Err(_) => {}
            }
            self.url.seeds.rotate_left(1);
        }
        Err(failure)
    }

    async fn ask_first_seed(&mut self) -> RedisResult<ConnectionInfo> {
        let seed = self.url.seeds[0].clone();
        match &self.url.topology {
            Topology::Single => Ok(seed),
            Topology::Sentinel(name) => {
                // Sentinels often have no password, and then refuse one.
                let bare = seed.clone().set_redis_settings(RedisConnectionInfo::default());
                let primary = match ask_sentinel(&bare, name).await {
                    Err(error) if error.code() == Some("NOAUTH") => {
                        ask_sentinel(
                            &bare.set_redis_settings(seed.redis_settings().clone().set_db(0)),
                            name,
                        )
                        .await
                    }
                    answer => answer,
                };
                let (host, port) = primary?
                    .ok_or((ErrorKind::Client, "the Sentinel knows no primary of that name"))?;
                Ok(moved(&seed, host, port))
            }
            Topology::Cluster => self.ask_cluster(&seed).await,
        }
    }

    /// Every node that it hears of becomes a seed, so that the ones in the URL may be lost.
    async fn ask_cluster(&mut self, seed: &ConnectionInfo) -> RedisResult<ConnectionInfo> {
        let mut pipeline = redis::pipe();
        pipeline.cmd("CLUSTER").arg("KEYSLOT").arg(&self.key).cmd("CLUSTER").arg("SLOTS");
        let (slot, ranges): (i64, Vec<Vec<Value>>) =
            pipeline.query_async(&mut open(seed).await?).await?;
        let node = |value: &Value| match value.as_sequence()? {
            [Value::BulkString(host), Value::Int(port), ..] => {
                Some(moved(seed, String::from_utf8(host.clone()).ok()?, u16::try_from(*port).ok()?))
            }
            _ => None,
        };
        let mut owner = None;
        for range in &ranges {
            let [Value::Int(first), Value::Int(last), nodes @ ..] = range.as_slice() else {
                continue;
            };
            if (*first..=*last).contains(&slot) {
                owner = nodes.first().and_then(node);
            }
            for node in nodes.iter().filter_map(node) {
                if self.url.seeds.len() < 64
                    && self.url.seeds.iter().all(|seed| seed.addr() != node.addr())
                {
                    self.url.seeds.push(node);
                }
            }
        }
        Ok(owner.ok_or((ErrorKind::Client, "no node of the cluster serves the shard's slot"))?)
    }
}

async fn ask_sentinel(sentinel: &ConnectionInfo, name: &str) -> RedisResult<Option<(String, u16)>> {
    cmd("SENTINEL")
        .arg("get-master-addr-by-name")
        .arg(name)
        .query_async(&mut open(sentinel).await?)
        .await
}
