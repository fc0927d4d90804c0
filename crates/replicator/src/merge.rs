//! From the peers' frames into the store.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use weir_core::replication::{Draft, Frame, FrameError, Source};
use weir_core::{Key, MAX_SKEW, Sharing};
use weir_store::{MAX_NOTES, Shard, StoreError};

use crate::Replicator;
use crate::replicator::Halt;

/// The most counters amended in one call, during which Redis answers no check.
const CHUNK: usize = 100;
/// A loan fails when checks have used the rights first. After this many tries it is left out.
const TRIES_WITH_LOANS: usize = 3;
const TRIES: usize = 16;
/// Checks may be waiting for a loan, so it goes out ahead of the next tick.
const LOAN_PAUSE: Duration = Duration::from_millis(1);

impl Replicator {
    /// Puts a frame in the inbox, and says how many deltas it has. A bad one is counted and skipped.
    pub(crate) fn receive(&mut self, bytes: &[u8]) -> usize {
        let cause = match Frame::decode(bytes) {
            Ok(frame) => match self
                .regions
                .index_of(frame.envelope.region)
                .filter(|peer| *peer != self.regions.own())
            {
                Some(peer) => {
                    self.metrics
                        .received_bytes
                        .get_or_create(&[("peer", self.regions.name(peer).into())])
                        .inc_by(bytes.len() as u64);
                    let deltas = frame.deltas.len();
                    self.inbox.push_back(frame);
                    return deltas;
                }
                None => "unknown_region",
            },
            Err(FrameError::Version(_)) => "version",
            Err(FrameError::Oversized) => "oversized",
            Err(FrameError::Corrupt) => "corrupt",
        };
        let count = self.metrics.skipped_frames.get_or_create(&[("cause", cause.into())]).inc() + 1;
        if count.is_power_of_two() {
            tracing::warn!(cause, count, "skipped a frame");
        }
        0
    }

    /// A frame from a clock that is a little ahead waits until ours shows its time, so that no
    /// right is spent here earlier than it was given up there.
    pub(crate) async fn merge_inbox(&mut self) -> Result<(), Halt> {
        let now = self.now;
        let is_due = |frame: &Frame| !(now + 1..=now + MAX_SKEW).contains(&frame.envelope.sent_at);

        let mut news = BTreeMap::<(usize, Key), Vec<Source>>::new();
        let mut notes = Vec::new();
        for frame in self.inbox.iter().filter(|frame| is_due(frame)) {
            let trusted = self.gossip.trusts(&frame.envelope, now);
            for delta in
                frame.deltas.iter().filter(|delta| trusted || delta.spec.sharing == Sharing::Global)
            {
                let place = (self.store.shard_index(delta.key), delta.key);
                news.entry(place)
                    .or_default()
                    .push(Source { delta, sent_at: frame.envelope.sent_at });
            }
            notes.extend_from_slice(&frame.notes);
        }
        let news: Vec<_> = news.into_iter().collect();
        let mut lent = 0;
        for chunk in
            news.chunk_by(|a, b| a.0.0 == b.0.0).flat_map(|of_shard| of_shard.chunks(CHUNK))
        {
            let counters =
                chunk.iter().map(|((_, key), sources)| (*key, sources.as_slice())).collect();
            lent += self.merge_counters(&*self.store.shards()[chunk[0].0.0], counters).await?;
        }
        if !notes.is_empty() && !self.store.board().post(&notes, MAX_NOTES).await? {
            tracing::warn!(limit = MAX_NOTES, "there is no room for a peer's overrides and bans");
        }
        if lent > 0 {
            self.metrics.loans.inc_by(lent);
            self.next_frame = self.next_frame.min(Instant::now() + LOAN_PAUSE);
        }
        let elapsed = self.elapsed();
        for frame in self.inbox.iter().filter(|frame| is_due(frame)) {
            self.gossip.handle(&frame.envelope, now, elapsed);
        }
        self.inbox.retain(|frame| !is_due(frame));
        Ok(())
    }

    /// Returns how many counters it lent from.
    async fn merge_counters(
        &self,
        shard: &dyn Shard,
        mut counters: Vec<(Key, &[Source<'_>])>,
    ) -> Result<u64, Halt> {
        let (reachable, mut lent) = (self.gossip.reachable(self.elapsed()), 0);
        for tries in 0..TRIES {
            let keys: Vec<Key> = counters.iter().map(|(key, _)| *key).collect();
            let read = shard.read(&keys).await?;
            if read.header != self.header {
                return Err(Halt::Again);
            }
            let moment = read.header.moment(read.now);
            let draft = |((key, sources), cell): ((Key, _), _)| {
                let sources: &[Source] = sources;
                let mut draft = Draft::new(key, cell, sources[0].delta.spec, moment, &self.regions);
                sources.iter().for_each(|source| draft.merge(*source));
                if tries < TRIES_WITH_LOANS {
                    draft.lend(reachable);
                }
                Some(((key, sources), draft.finish()?))
            };
            let (changed, amendments): (Vec<_>, Vec<_>) =
                counters.into_iter().zip(read.cells).filter_map(draft).unzip();
            if amendments.is_empty() {
                return Ok(lent);
            }
            let applied = shard.amend(&self.header, &amendments).await?;
            lent += amendments
                .iter()
                .zip(&applied)
                .filter(|(amendment, applied)| **applied && amendment.ceiling.is_some())
                .count() as u64;
            counters = changed
                .into_iter()
                .zip(applied)
                .filter_map(|(counter, applied)| (!applied).then_some(counter))
                .collect();
            if counters.is_empty() {
                return Ok(lent);
            }
        }
        Err(StoreError::Busy.into())
    }
}
