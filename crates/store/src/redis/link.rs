//! A shard's connection, kept alive.
//!
//! The client's own connection manager blocks callers for seconds while Redis is down, and stays on
//! a connection that has timed out or whose server has become a replica. Here a caller waits for
//! one deadline at most, and not at all once the shard is known to be down.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, ConnectionAddr, InfoDict, RedisError, RedisResult, ServerErrorKind, Value, cmd};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::locate::{Locator, open};
use super::script::ServerId;
use super::source::{BOARD, CELLS, RELEASE};
use crate::{Health, StoreError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How often the server's settings and, under Sentinel, its role are looked at again.
const REVIEW_PAUSE: Duration = Duration::from_millis(500);
/// When a deadline passes because this process was stalled, the answer is often already there.
const GRACE: Duration = Duration::from_millis(10);

pub struct Connection {
    redis: MultiplexedConnection,
    address: ConnectionAddr,
    server: ServerId,
}

#[derive(Clone)]
enum State {
    /// Callers wait: the last server closed an idle connection, or pointed to another.
    Connecting,
    Up {
        connection: Arc<Connection>,
        evicts: bool,
    },
    Down(Outage),
}

#[derive(Clone)]
struct Outage {
    cause: Arc<str>,
    /// A connection to a server that answers, but is out of memory.
    full: Option<Arc<Connection>>,
}

impl<T: Into<Arc<str>>> From<T> for Outage {
    fn from(cause: T) -> Self {
        Self { cause: cause.into(), full: None }
    }
}

#[derive(Clone)]
pub struct Link {
    state: Arc<watch::Sender<State>>,
}

impl Link {
    /// Returns after the first try. `probe` makes a call that only a writable server accepts.
    pub async fn connect(
        locator: Locator,
        probe: impl Fn(&ServerId) -> Cmd + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::new(watch::Sender::new(State::Connecting));
        tokio::spawn(
            Keeper { link: Self { state: state.clone() }, locator, probe: Box::new(probe) }.run(),
        );
        let _ = state.subscribe().wait_for(|state| !matches!(state, State::Connecting)).await;
        Self { state }
    }

    pub fn health(&self) -> Health {
        let state = self.state.borrow();
        Health {
            available: !matches!(*state, State::Down(_)),
            evicts: matches!(*state, State::Up { evicts: true, .. }),
        }
    }

    /// Fails if the shard is known to be down.
    pub fn ensure_not_down(&self) -> Result<(), StoreError> {
        if let State::Down(Outage { cause, .. }) = &*self.state.borrow() {
            Err(StoreError::Unavailable(cause.clone()))
        } else {
            Ok(())
        }
    }

    /// Sends a command, and sends it again only when the server has said that it did not run.
    pub async fn call(
        &self,
        limit: Duration,
        command: impl Fn(&ServerId) -> Cmd,
    ) -> Result<Value, StoreError> {
        let deadline = Instant::now() + limit;
        loop {
            let connection = self.connection(deadline).await?;
            let command = command(&connection.server);
            let mut reply = std::pin::pin!(connection.send(&command));
            let reply = match timeout_at(deadline, &mut reply).await {
                Err(_) => timeout(GRACE, reply).await,
                in_time => in_time,
            };
            let (next, failure) = match reply {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) if points_elsewhere(&error) => (State::Connecting, None),
                Ok(Err(error)) if error.code().is_none() => {
                    (State::Connecting, Some(StoreError::Unanswered(describe(&error))))
                }
                Ok(Err(error)) => (
                    State::Down(describe(&error).into()),
                    Some(StoreError::Unavailable(describe(&error))),
                ),
                Err(_) => {
                    let cause: Arc<str> =
                        format!("no answer within {} ms", limit.as_millis()).into();
                    (State::Down(cause.clone().into()), Some(StoreError::Unanswered(cause)))
                }
            };
            self.leave(&connection, next);
            if let Some(failure) = failure {
                return Err(failure);
            }
        }
    }

    /// Like [`Link::call`], but also reaches a server that is down only for lack of memory.
    pub async fn call_even_if_full(
        &self,
        limit: Duration,
        command: impl Fn(&ServerId) -> Cmd,
    ) -> Result<Value, StoreError> {
        let state = self.state.borrow().clone();
        let State::Down(Outage { cause, full: Some(connection) }) = state else {
            return self.call(limit, command).await;
        };
        let reply = timeout(limit, connection.send(&command(&connection.server))).await;
        reply.ok().and_then(Result::ok).ok_or(StoreError::Unanswered(cause))
    }

    async fn connection(&self, deadline: Instant) -> Result<Arc<Connection>, StoreError> {
        let mut state = self.state.borrow().clone();
        if matches!(state, State::Connecting) {
            let mut states = self.state.subscribe();
            let settled = states.wait_for(|state| !matches!(state, State::Connecting));
            if timeout_at(deadline, settled).await.is_err() {
                self.replace(
                    |state| matches!(state, State::Connecting),
                    State::Down("it is slow to connect".into()),
                );
            }
            state = self.state.borrow().clone();
        }
        match state {
            State::Up { connection, .. } if Instant::now() < deadline => Ok(connection),
            State::Down(outage) => Err(StoreError::Unavailable(outage.cause)),
            _ => Err(StoreError::Busy),
        }
    }

    fn leave(&self, failed: &Arc<Connection>, next: State) {
        self.replace(|state| matches!(state, State::Up { connection, .. } if Arc::ptr_eq(connection, failed)), next);
    }

    fn replace(&self, condition: impl Fn(&State) -> bool, next: State) {
        self.state.send_if_modified(|state| condition(state).then(|| *state = next).is_some());
    }
}

impl Connection {
    async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        let mut redis = self.redis.clone();
        loop {
            match redis.send_packed_command(command).await?.extract_error() {
                Err(error) if error.kind() == ServerErrorKind::NoScript.into() => {
                    for source in [&CELLS, &RELEASE, &BOARD] {
                        cmd("SCRIPT").arg("LOAD").arg(&source.text).exec_async(&mut redis).await?;
                    }
                }
                reply => return reply,
            }
        }
    }
}

fn points_elsewhere(error: &RedisError) -> bool {
    [ServerErrorKind::Moved, ServerErrorKind::ReadOnly]
        .iter()
        .any(|kind| error.kind() == (*kind).into())
}

fn describe(error: &RedisError) -> Arc<str> {
    let hint = if error.code() == Some("MOVED") {
        " (for Redis Cluster, use a redis+cluster:// URL)"
    } else {
        ""
    };
    format!("{error}{hint}").into()
}

/// The task that connects, and connects again.
struct Keeper {
    link: Link,
    locator: Locator,
    probe: Box<dyn Fn(&ServerId) -> Cmd + Send + Sync>,
}

impl Keeper {
    async fn run(mut self) {
        let mut reported = None;
        while Arc::strong_count(&self.link.state) > 1 {
            let before = self.link.state.borrow().clone();
            match self.connect().await {
                Ok((connection, evicts)) => {
                    if reported.take().is_some() || matches!(before, State::Down(_)) {
                        tracing::info!(redis = %connection.address, "Redis answers again");
                    }
                    self.link
                        .state
                        .send_replace(State::Up { connection: connection.clone(), evicts });
                    self.watch(&connection, evicts).await;
                    if let State::Down(Outage { cause, .. }) = &*self.link.state.borrow() {
                        tracing::warn!(redis = %connection.address, %cause, "Redis is unavailable");
                        reported = Some(cause.clone());
                    }
                }
                Err(outage) => {
                    let cause = &outage.cause;
                    if reported.replace(cause.clone()).as_ref() != Some(cause) {
                        tracing::warn!(%cause, "Redis is unavailable");
                    }
                    self.link.state.send_replace(State::Down(outage));
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    async fn connect(&mut self) -> Result<(Arc<Connection>, bool), Outage> {
        let node = self.locator.locate().await.map_err(|error| describe(&error))?;
        let mut full = None;
        let attempt = async {
            let mut redis = open(&node).await?;
            let (server, evicts) = inspect(&mut redis).await?;
            let connection = Arc::new(Connection { redis, address: node.addr().clone(), server });
            connection.send(&(self.probe)(&server)).await.inspect_err(|error| {
                full = (error.code() == Some("OOM")).then(|| connection.clone());
            })?;
            Ok((connection, evicts))
        };
        let outcome = timeout(CONNECT_TIMEOUT, attempt).await.map_err(|_| "no answer".into());
        outcome
            .and_then(|outcome| outcome.map_err(|error| describe(&error)))
            .map_err(|cause| Outage { cause: format!("{}: {cause}", node.addr()).into(), full })
    }

    /// Returns when the connection is given up, or nobody needs it.
    async fn watch(&mut self, connection: &Arc<Connection>, mut evicts: bool) {
        let (mut states, mut warned) = (self.link.state.subscribe(), false);
        while Arc::strong_count(&self.link.state) > 1 {
            if evicts && !std::mem::replace(&mut warned, true) {
                tracing::warn!(redis = %connection.address, "Redis may evict keys, which resets counters: set maxmemory-policy to noeviction");
            }
            let review = async {
                sleep(REVIEW_PAUSE).await;
                if self.locator.must_be_polled()
                    && self
                        .locator
                        .locate()
                        .await
                        .is_ok_and(|node| *node.addr() != connection.address)
                {
                    return None;
                }
                let (server, evicts) =
                    timeout(CONNECT_TIMEOUT, inspect(&mut connection.redis.clone()))
                        .await
                        .ok()?
                        .ok()?;
                (server == connection.server).then_some(evicts)
            };
            let reviewed = tokio::select! {
                _ = states.wait_for(|state| !matches!(state, State::Up { .. })) => return,
                reviewed = review => reviewed,
            };
            evicts = reviewed.unwrap_or(evicts);
            let up = State::Up { connection: connection.clone(), evicts };
            self.link.leave(connection, reviewed.map_or(State::Connecting, |_| up));
        }
    }
}

/// The server's run id, which a restart or a failover changes, and whether it evicts keys.
async fn inspect(redis: &mut MultiplexedConnection) -> RedisResult<(ServerId, bool)> {
    let info: InfoDict = cmd("INFO").arg("server").arg("memory").query_async(redis).await?;
    let run_id = info.get::<String>("run_id").and_then(|id| id.as_bytes().first_chunk().copied());
    let run_id = run_id
        .ok_or((redis::ErrorKind::Client, "INFO shows no run_id; Weir needs Redis 7.0 or later"))?;
    let has_cap = info.get::<u64>("maxmemory").is_some_and(|bytes| bytes > 0);
    Ok((
        run_id,
        has_cap
            && info.get::<String>("maxmemory_policy").is_some_and(|policy| policy != "noeviction"),
    ))
}
