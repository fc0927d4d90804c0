use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{select_all, try_join_all};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};
use weir_core::replication::{Fingerprint, Frame, Gossip, HEARTBEAT, Header};
use weir_core::{Millis, RegionSet, Regions};
use weir_store::{Store, StoreError};

use crate::publish::{Publisher, send_all};
use crate::{Link, Metrics};

/// The least time between two frames, unless changes are piling up.
const TICK: Duration = Duration::from_millis(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// Past either, frames wait in the link.
const MAX_INBOX_FRAMES: usize = 4096;
const MAX_INBOX_DELTAS: usize = 20_000;

/// How replication stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// It has, at some time, been in touch with every peer and had their state.
    pub ready: bool,
    pub recovered: bool,
    pub peers: Vec<PeerReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerReport {
    pub name: String,
    pub reachable: bool,
    /// The age of its latest frame, if there has been one.
    pub lag_ms: Option<Millis>,
    /// What it disagrees with us on.
    pub differs: Vec<&'static str>,
}

pub(crate) enum Halt {
    Store(StoreError),
    /// The store's header changed in mid-round, so the round must start over.
    Again,
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

pub struct Replicator {
    pub(crate) store: Store,
    pub(crate) regions: Regions,
    pub(crate) fingerprint: watch::Receiver<Fingerprint>,
    pub(crate) metrics: Metrics,
    pub(crate) gossip: Gossip,
    /// What every shard has, as of `now`.
    pub(crate) header: Header,
    pub(crate) now: Millis,
    pub(crate) inbox: VecDeque<Frame>,
    status: watch::Sender<Status>,
    started: Instant,
    reachable: RegionSet,
    next_beat: Instant,
    pub(crate) next_frame: Instant,
}

impl Replicator {
    /// `session` must be new at every start.
    pub fn new(
        store: Store,
        regions: Regions,
        session: u64,
        fingerprint: watch::Receiver<Fingerprint>,
        metrics: Metrics,
    ) -> Self {
        let started = Instant::now();
        Self {
            gossip: Gossip::new(regions.clone(), session),
            store,
            regions,
            fingerprint,
            metrics,
            header: Header::default(),
            now: 0,
            inbox: VecDeque::new(),
            status: watch::Sender::default(),
            started,
            reachable: RegionSet::default(),
            next_beat: started,
            next_frame: started,
        }
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    pub(crate) fn elapsed(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    /// Never returns. To stop it, drop it.
    pub async fn run(mut self, link: &mut Link) {
        let (outbox, frames) = mpsc::channel(1);
        let mut publisher = Publisher::new(outbox);
        let sending = send_all(
            link.outlet.clone(),
            frames,
            Arc::clone(&publisher.introduced),
            self.metrics.clone(),
        );
        let working = async {
            loop {
                match self.round(&mut publisher).await {
                    Ok(()) => self.wait(&publisher, &mut link.inlet).await,
                    Err(Halt::Again) => tokio::task::yield_now().await,
                    Err(Halt::Store(error)) => {
                        tracing::debug!(%error, "the round was broken off");
                        self.metrics.store_failures.inc();
                        self.report();
                        sleep(PAUSE_AFTER_FAILURE).await;
                    }
                }
            }
        };
        tokio::select! { biased; () = sending => {}, () = working => {} }
    }

    async fn round(&mut self, publisher: &mut Publisher) -> Result<(), Halt> {
        let beat = Instant::now() >= self.next_beat;
        if beat || !self.inbox.is_empty() {
            self.reconcile().await?;
            self.merge_inbox().await?;
        }
        let recovers = !self.header.recovered
            && self.gossip.all_answered()
            && self.header != Header::default();
        // A store that lost its data must know its peers again by the time that `exact` opens.
        let reachable = self.gossip.reachable(self.elapsed());
        if beat || recovers || reachable != self.reachable {
            try_join_all(self.store.shards().iter().map(|shard| shard.set_reachable(reachable)))
                .await?;
            self.reachable = reachable;
            if recovers {
                self.finish_recovery().await?;
            }
            self.report();
        }
        if (beat || Instant::now() >= self.next_frame) && publisher.has_room() {
            self.next_frame = Instant::now() + TICK;
            publisher.publish(self, beat).await?;
        }
        if beat {
            self.next_beat = Instant::now() + Duration::from_millis(HEARTBEAT);
        }
        Ok(())
    }

    async fn wait(&mut self, publisher: &Publisher, inlet: &mut mpsc::Receiver<Bytes>) {
        let early =
            self.inbox.iter().map(|frame| frame.envelope.sent_at.saturating_sub(self.now)).min();
        let wake = early.map_or(self.next_beat, |ms| {
            self.next_beat.min(Instant::now() + Duration::from_millis(ms))
        });
        let something_to_send = async {
            sleep_until(self.next_frame).await;
            publisher.room().await;
            if !(self.gossip.has_news() || self.gossip.is_asked() || publisher.is_sweeping()) {
                select_all(self.store.shards().iter().map(|shard| shard.changed())).await;
            }
        };
        let mut deltas: usize = self.inbox.iter().map(|frame| frame.deltas.len()).sum();
        let has_room = |frames, deltas| frames < MAX_INBOX_FRAMES && deltas < MAX_INBOX_DELTAS;
        let mut next = tokio::select! {
            biased;
            Some(bytes) = inlet.recv(), if has_room(self.inbox.len(), deltas) => Some(bytes),
            () = sleep_until(wake) => None,
            () = something_to_send => None,
        };
        while let Some(bytes) = next {
            deltas += self.receive(&bytes);
            next = has_room(self.inbox.len(), deltas).then(|| inlet.try_recv().ok()).flatten();
        }
    }

    /// Gives every shard the header that their own and the waiting frames' views call for.
    async fn reconcile(&mut self) -> Result<(), Halt> {
        let shards = self.store.shards();
        let reads = try_join_all(shards.iter().map(|shard| shard.read(&[]))).await?;
        self.now = reads.iter().map(|read| read.now).min().unwrap_or_default();
        let stored: Vec<Header> = reads.into_iter().map(|read| read.header).collect();
        let wanted = Header::reconcile(
            &stored,
            self.inbox.iter().map(|frame| &frame.envelope.view),
            &self.regions,
        );
        for (shard, stored) in shards.iter().zip(&stored) {
            if *stored != wanted && !shard.swap_header(stored, &wanted).await? {
                return Err(Halt::Again);
            }
        }
        if wanted.incarnation != self.header.incarnation && !wanted.recovered {
            tracing::info!(
                "the store is new or may have lost data; exact rules are closed until every peer has answered"
            );
        }
        if wanted != self.header {
            self.gossip.set_view(wanted.view());
            self.header = wanted;
            self.report();
        }
        Ok(())
    }

    async fn finish_recovery(&mut self) -> Result<(), Halt> {
        let recovered = Header { recovered: true, ..self.header.clone() };
        for shard in self.store.shards() {
            if !shard.swap_header(&self.header, &recovered).await? {
                return Err(self.start_over());
            }
        }
        tracing::info!("every peer has answered; exact rules are open");
        self.header = recovered;
        Ok(())
    }

    /// Makes the next round begin by reading the headers.
    pub(crate) fn start_over(&mut self) -> Halt {
        self.next_beat = Instant::now();
        Halt::Again
    }

    fn report(&self) {
        let (elapsed, ours) = (self.elapsed(), *self.fingerprint.borrow());
        let reachable = self.gossip.reachable(elapsed);
        let peer = |peer: usize| {
            let (name, status) = (self.regions.name(peer).to_owned(), self.gossip.status(peer));
            let differences = status.into_iter().flat_map(|status| {
                let theirs = status.fingerprint;
                [
                    ("rules", theirs.rules != ours.rules),
                    ("shares", theirs.shares != ours.shares),
                    ("key_secret", theirs.key_secret != ours.key_secret),
                    ("clock", status.is_ahead()),
                ]
            });
            let differs =
                differences.filter_map(|(what, differs)| differs.then_some(what)).collect();
            let lag_ms = status.map(|status| {
                status.lag.max(0) as Millis + (elapsed - status.heard_at).saturating_sub(HEARTBEAT)
            });
            // Checks go by what the store has been told.
            let reachable = reachable.contains(peer) && self.reachable.contains(peer);
            PeerReport { name, reachable, lag_ms, differs }
        };
        let peers: Vec<PeerReport> = self.regions.peers().map(peer).collect();
        let before = self.status.borrow().clone();
        let ready =
            before.ready || self.header.recovered && peers.iter().all(|peer| peer.reachable);
        let status = Status { ready, recovered: self.header.recovered, peers };
        self.metrics.observe(&before, &status);
        self.status.send_replace(status);
    }
}
