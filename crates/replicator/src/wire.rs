//! One direction of a make-believe network link, for the demo and for experiments.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use crate::link::CHANNEL_FRAMES;

/// Past either, the oldest frames are lost, as they are past Kafka's retention.
const MAX_HELD_FRAMES: usize = 10_000;
const MAX_HELD_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    pub delay: Duration,
    /// Frames are held, and go on their way when the link is back.
    pub cut: bool,
    /// The chance that a frame is lost.
    pub loss: f64,
    /// The chance that it arrives twice.
    pub duplication: f64,
    /// The most that chance adds to its delay.
    pub jitter: Duration,
}

/// Starts a task that carries what it is sent to `end`.
pub fn wire(
    mut conditions: watch::Receiver<Conditions>,
    seed: u64,
    end: mpsc::Sender<Bytes>,
) -> mpsc::Sender<Bytes> {
    let (start, mut sent) = mpsc::channel::<Bytes>(CHANNEL_FRAMES);
    tokio::spawn(async move {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (mut held, mut held_bytes, mut count) =
            (BTreeMap::<(Instant, u64), Bytes>::new(), 0, 0);
        let (mut now, mut open_from) = (*conditions.borrow_and_update(), Instant::now());
        loop {
            let due = held
                .first_key_value()
                .filter(|_| !now.cut)
                .map(|((due, _), _)| open_from.max(*due));
            let room_when_due = async {
                sleep_until(due?).await;
                Some(end.reserve().await)
            };
            tokio::select! {
                biased;
                Ok(()) = conditions.changed() => {
                    let before = std::mem::replace(&mut now, *conditions.borrow_and_update());
                    if before.cut && !now.cut {
                        open_from = Instant::now() + now.delay;
                    }
                }
                Some(room) = room_when_due => {
                    let (Ok(room), Some((_, frame))) = (room, held.pop_first()) else { return };
                    held_bytes -= frame.len();
                    room.send(frame);
                }
                frame = sent.recv() => {
                    let Some(frame) = frame else { return };
                    let copies = if random.random_bool(now.loss) { 0 } else { 1 + u8::from(random.random_bool(now.duplication)) };
                    for _ in 0..copies {
                        (count, held_bytes) = (count + 1, held_bytes + frame.len());
                        held.insert((Instant::now() + now.delay + now.jitter.mul_f64(random.random()), count), frame.clone());
                    }
                    while held.len() > MAX_HELD_FRAMES || held_bytes > MAX_HELD_BYTES {
                        held_bytes -= held.pop_first().map_or(0, |(_, frame)| frame.len());
                    }
                }
            }
        }
    });
    start
}
