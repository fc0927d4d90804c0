//! Folds concurrent checks into batch calls.
//!
//! A few calls may be under way at once. Checks that come meanwhile wait, and leave together in the
//! next call, so batches grow with the load and an idle client adds no delay.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use weir_api::{Decision, MAX_BATCH, MAX_BATCH_BYTES};

use crate::Error;
use crate::transport::Transport;

/// More than one, so that a slow call does not hold up every check.
const MAX_CALLS: usize = 4;
const MAX_FOLDED: usize = MAX_BATCH / 4;
/// A larger check must go alone. A full batch of these, with its punctuation, fits the server's limit.
pub const MAX_CHECK_BYTES: usize = MAX_BATCH_BYTES / MAX_FOLDED - 16;
const MAX_WAITING: usize = 16_384;

type Reply = oneshot::Sender<Result<Decision, Error>>;

pub struct Folder {
    waiting: Mutex<VecDeque<(Bytes, Reply)>>,
    calls: Arc<Semaphore>,
}

impl Default for Folder {
    fn default() -> Self {
        Self { waiting: Mutex::default(), calls: Semaphore::new(MAX_CALLS).into() }
    }
}

impl Folder {
    pub async fn check(
        self: &Arc<Self>,
        transport: &Arc<Transport>,
        check: Bytes,
    ) -> Result<Decision, Error> {
        let (reply, answer) = oneshot::channel();
        {
            let mut waiting = self.waiting();
            if waiting.len() == MAX_WAITING {
                return Err(Error::Backlog(MAX_WAITING));
            }
            waiting.push_back((check, reply));
        }
        if let Ok(turn) = self.calls.clone().try_acquire_owned() {
            // A task of its own, so that a caller who gives up does not take its neighbours along.
            tokio::spawn(self.clone().drain(transport.clone(), turn));
        }
        match tokio::time::timeout(transport.deadline, answer).await {
            Ok(Ok(result)) => result,
            _ => Err(Error::Deadline(transport.deadline)),
        }
    }

    async fn drain(self: Arc<Self>, transport: Arc<Transport>, turn: OwnedSemaphorePermit) {
        loop {
            // Tasks that are ready to run get to add their checks first.
            tokio::task::yield_now().await;
            let (checks, replies) = {
                let mut waiting = self.waiting();
                if waiting.is_empty() {
                    // Under the lock, or a check could find every turn taken and then be left behind.
                    return drop(turn);
                }
                // A check whose caller has gone would be charged for nothing.
                std::iter::from_fn(|| waiting.pop_front())
                    .filter(|(_, reply)| !reply.is_closed())
                    .take(MAX_FOLDED)
                    .unzip()
            };
            send(&transport, checks, replies).await;
        }
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<(Bytes, Reply)>> {
        self.waiting.lock().expect("nothing panics under this lock")
    }
}

async fn send(transport: &Transport, checks: Vec<Bytes>, replies: Vec<Reply>) {
    if checks.len() > 1 {
        match transport.batch(&checks).await {
            Ok(decisions) => {
                let pairs = replies.into_iter().zip(decisions);
                return pairs.for_each(|(reply, decision)| _ = reply.send(Ok(decision)));
            }
            // Some check is bad, and none was charged: each gets an answer of its own below.
            Err(Error::Refused(problem)) if problem.status == 400 => {}
            Err(error) => {
                return replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            }
        }
    }
    let alone = |(check, reply): (Bytes, Reply)| async {
        _ = reply.send(transport.check(check).await);
    };
    join_all(checks.into_iter().zip(replies).map(alone)).await;
}
