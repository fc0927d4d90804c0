//! From the store into frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use weir_core::replication::{Answer, Delta, Frame, Note};
use weir_core::{Key, Millis};

use crate::replicator::Halt;
use crate::{Metrics, Outlet, Replicator};

const RESEND_PAUSE: Duration = Duration::from_millis(200);
/// Redis forgets which keys have changed when nobody has taken any for twice this long.
const MARKS_ARE_SAFE: Millis = 30_000;
/// Changes that can wait go out in lots of this many rounds. A small frame costs Kafka and the
/// peers more than the counters in it do.
const ROUNDS_AT_ONCE: usize = 4;

/// Sends frames in order, each until the link has taken it. Meanwhile changes wait in the store,
/// where a counter takes one place however often it changes.
pub async fn send_all(
    outlet: Arc<dyn Outlet>,
    mut frames: mpsc::Receiver<Vec<Bytes>>,
    introduced: Arc<AtomicBool>,
    metrics: Metrics,
) {
    while let Some(batch) = frames.recv().await {
        for frame in batch {
            let mut failures = 0_u64;
            while let Err(error) = outlet.send(frame.clone()).await {
                failures += 1;
                metrics.send_failures.inc();
                if failures.is_power_of_two() {
                    tracing::warn!(%error, failures, "cannot publish; changes wait in the store");
                }
                sleep(RESEND_PAUSE).await;
            }
            introduced.store(true, Ordering::Relaxed);
            metrics.sent_frames.inc();
            metrics.sent_bytes.inc_by(frame.len() as u64);
        }
    }
}

/// A pass over everything that the region knows, a page at a time.
struct Sweep {
    answers: Vec<Answer>,
    shard: usize,
    cursor: u64,
    notes_cursor: Option<u64>,
}

#[derive(Default)]
struct Contents {
    deltas: Vec<Delta>,
    notes: Vec<Note>,
    answers: Vec<Answer>,
    latest: Millis,
}

pub struct Publisher {
    outbox: mpsc::Sender<Vec<Bytes>>,
    /// Whether a frame has gone out. Peers miss only a replicator that they have heard of, so one
    /// takes no changes before then.
    pub introduced: Arc<AtomicBool>,
    sweep: Option<Sweep>,
    notes_cursor: u64,
    last_taken: Option<Millis>,
    /// For each shard, [`Taken::ahead`](weir_store::Taken::ahead) as of now.
    ahead: Vec<usize>,
}

impl Publisher {
    pub fn new(outbox: mpsc::Sender<Vec<Bytes>>) -> Self {
        Self {
            outbox,
            introduced: Arc::default(),
            sweep: None,
            notes_cursor: 0,
            last_taken: None,
            ahead: Vec::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.outbox.capacity() > 0
    }

    pub async fn room(&self) {
        drop(self.outbox.reserve().await);
    }

    pub fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    pub async fn publish(&mut self, replicator: &mut Replicator, beat: bool) -> Result<(), Halt> {
        let mut contents =
            Contents { latest: replicator.now.max(replicator.store.now()), ..Contents::default() };
        if self.introduced.load(Ordering::Relaxed)
            && let Err(halt) = self.gather(replicator, &mut contents, beat).await
        {
            // What was taken is lost with this round.
            replicator.gossip.skip();
            replicator.start_over();
            return Err(halt);
        }
        let Contents { deltas, notes, answers, latest } = contents;
        if beat
            || replicator.gossip.has_news()
            || !(deltas.is_empty() && notes.is_empty() && answers.is_empty())
        {
            let mut frames = Vec::new();
            seal(replicator, latest, (&deltas, &notes), &answers, &mut frames);
            replicator.metrics.sent_counters.inc_by(deltas.len() as u64);
            let _ = self.outbox.send(frames).await;
        }
        Ok(())
    }

    async fn gather(
        &mut self,
        replicator: &mut Replicator,
        contents: &mut Contents,
        beat: bool,
    ) -> Result<(), Halt> {
        if self
            .last_taken
            .replace(contents.latest)
            .is_some_and(|last| contents.latest.abs_diff(last) > MARKS_ARE_SAFE)
        {
            replicator.gossip.skip();
        }
        let shards = replicator.store.shards();
        self.ahead.resize(shards.len(), 0);
        let rounds = self.ahead.iter().map(|ahead| if *ahead > 0 { 0 } else { ROUNDS_AT_ONCE });
        let taken = shards.iter().zip(rounds).map(|(shard, rounds)| shard.take_changed(rounds));
        for (shard, taken) in try_join_all(taken).await?.into_iter().enumerate() {
            self.ahead[shard] = self.ahead[shard].saturating_sub(1) + taken.ahead;
            contents.add_counters(replicator, shard, &taken.keys, false).await?;
            if taken.more {
                replicator.next_frame = Instant::now();
            }
        }
        if beat {
            let (notes, cursor) = replicator.store.board().notes_after(self.notes_cursor).await?;
            contents.notes.extend(
                notes.into_iter().filter(|note| note.author == replicator.regions.own_id()),
            );
            self.notes_cursor = cursor;
        }
        self.sweep_on(replicator, contents).await
    }

    async fn sweep_on(
        &mut self,
        replicator: &mut Replicator,
        contents: &mut Contents,
    ) -> Result<(), Halt> {
        // A failure drops the sweep. The gap that it leaves makes the peers ask again.
        let mut sweep = match self.sweep.take() {
            Some(sweep) => sweep,
            None if replicator.gossip.is_asked() => {
                replicator.metrics.sweeps.inc();
                Sweep {
                    answers: replicator.gossip.begin_sweep(),
                    shard: 0,
                    cursor: 0,
                    notes_cursor: Some(0),
                }
            }
            None => return Ok(()),
        };
        while let Some(cursor) = sweep.notes_cursor {
            let (notes, next) = replicator.store.board().notes_after(cursor).await?;
            sweep.notes_cursor = (!notes.is_empty()).then_some(next);
            contents.notes.extend(notes);
            if contents.notes.len() >= 100 {
                break;
            }
        }
        let shards = replicator.store.shards();
        if let Some(shard) = shards.get(sweep.shard) {
            let (keys, cursor) = shard.scan(sweep.cursor).await?;
            contents.add_counters(replicator, sweep.shard, &keys, true).await?;
            (sweep.shard, sweep.cursor) = (sweep.shard + usize::from(cursor == 0), cursor);
        }
        if sweep.shard == shards.len() && sweep.notes_cursor.is_none() {
            contents.answers = sweep.answers;
        } else {
            self.sweep = Some(sweep);
        }
        Ok(())
    }
}

impl Contents {
    /// In a sweep, the read is made even for no keys: it shows that the store scanned is still ours.
    async fn add_counters(
        &mut self,
        replicator: &Replicator,
        shard: usize,
        keys: &[Key],
        sweep: bool,
    ) -> Result<(), Halt> {
        if keys.is_empty() && !sweep {
            return Ok(());
        }
        let read = replicator.store.shards()[shard].read(keys).await?;
        // Another replicator of this region may just have finished its recovery, which is harmless.
        if (read.header.incarnation, &read.header.view)
            != (replicator.header.incarnation, &replicator.header.view)
        {
            return Err(Halt::Again);
        }
        let origin = read.header.origin(&replicator.regions);
        for (key, mut cell) in
            keys.iter().zip(read.cells).filter_map(|(key, cell)| Some((*key, cell?)))
        {
            cell.touch(read.header.moment(read.now));
            self.latest = self.latest.max(cell.time);
            self.deltas.extend(Delta::of(key, &cell, origin, sweep));
        }
        Ok(())
    }
}

/// Encodes as few frames as the limit on their size allows. The answers go in the last.
fn seal(
    replicator: &mut Replicator,
    sent_at: Millis,
    (deltas, notes): (&[Delta], &[Note]),
    answers: &[Answer],
    frames: &mut Vec<Bytes>,
) {
    let mut envelope =
        replicator.gossip.envelope(sent_at, replicator.elapsed(), *replicator.fingerprint.borrow());
    envelope.answers = answers.into();
    match Frame::encode(&envelope, deltas, notes) {
        Ok(frame) => {
            replicator.gossip.sealed();
            frames.push(frame.into());
        }
        Err(error) if deltas.len() + notes.len() <= 1 => {
            tracing::error!(%error, "a counter does not fit in a frame");
            replicator.gossip.skip();
        }
        Err(_) => {
            let (deltas, notes) =
                (deltas.split_at(deltas.len().div_ceil(2)), notes.split_at(notes.len() / 2));
            seal(replicator, sent_at, (deltas.0, notes.0), &[], frames);
            seal(replicator, sent_at, (deltas.1, notes.1), answers, frames);
        }
    }
}
