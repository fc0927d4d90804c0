use std::pin::Pin;
use std::task::{Context, Poll};

use async_trait::async_trait;
use smallvec::SmallVec;
use tokio::sync::oneshot;
use weir_core::cell::{Amendment, Cell, Charge};
use weir_core::replication::Header;

use weir_core::{Key, Millis, RegionSet};

use crate::Board;

/// The charges of one check, each on a different counter.
pub type Charges = SmallVec<[Charge; 1]>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The operation did not run.
    #[error("the store is unavailable: {0}")]
    Unavailable(std::sync::Arc<str>),
    /// The operation may have run, so a spend must not be repeated.
    #[error("the store did not answer: {0}")]
    Unanswered(std::sync::Arc<str>),
    #[error("the store has no room for another counter")]
    Full,
    #[error("too many operations are waiting for the store")]
    Busy,
}

/// How a check went.
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    pub admitted: bool,
    pub recovered: bool,
    /// The peers that the replicator is in touch with.
    pub reachable: RegionSet,
    /// The counters afterwards, in the order of the charges.
    pub cells: SmallVec<[Cell; 1]>,
}

/// Cells as they were stored at one instant.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub now: Millis,
    pub header: Header,
    pub cells: Vec<Option<Cell>>,
}

/// Keys that have changed, and are no longer marked so.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Taken {
    pub keys: Vec<Key>,
    /// More are due at once.
    pub more: bool,
    /// For how many rounds to come the changes that can wait have been taken too.
    pub ahead: usize,
}

impl Taken {
    /// `due` is how many of the changes that can wait belong in one round.
    pub(crate) fn new(mut urgent: Vec<Key>, lazy: Vec<Key>, due: usize) -> Self {
        let more = urgent.len() == MAX_TAKEN || due > MAX_TAKEN;
        let ahead = (lazy.len() / due).saturating_sub(1);
        urgent.extend(lazy);
        Self { keys: urgent, more, ahead }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Health {
    pub available: bool,
    /// It is set to drop keys when memory runs short, which resets counters.
    pub evicts: bool,
}

/// A check that a shard has taken up. Checks are decided in the order in which they were made.
// The large variant is the one that spares the memory store an allocation for each check.
#[allow(clippy::large_enum_variant)]
pub enum Pending {
    Done(Option<Result<Checked, StoreError>>),
    Queued(oneshot::Receiver<Result<Checked, StoreError>>),
}

impl From<Result<Checked, StoreError>> for Pending {
    fn from(result: Result<Checked, StoreError>) -> Self {
        Self::Done(Some(result))
    }
}

impl Future for Pending {
    type Output = Result<Checked, StoreError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        match self.get_mut() {
            Self::Done(result) => {
                Poll::Ready(result.take().expect("a future is not polled after it is ready"))
            }
            Self::Queued(receiver) => Pin::new(receiver).poll(context).map(|sent| {
                sent.unwrap_or_else(|_| Err(StoreError::Unanswered("it is shutting down".into())))
            }),
        }
    }
}

/// The most keys of each urgency that [`Shard::take_changed`] returns.
pub(crate) const MAX_TAKEN: usize = 500;
/// Changes that can wait are taken a two-hundredth at a time, so that a busy key is published every
/// second or two, and merging costs the peers less than its checks cost here; or this many, so that
/// in light traffic all are published at once.
pub(crate) const MIN_TAKEN: usize = 64;
pub(crate) const LAZY_ROUNDS: usize = 200;
/// How long a replicator's word on its peers holds.
pub(crate) const REACHABLE_LASTS: Millis = 1000;

/// Counters that one process holds and changes atomically.
#[async_trait]
pub trait Shard: Send + Sync {
    fn board(&self) -> &dyn Board;

    /// Charges every counter, or none.
    fn check(&self, charges: Charges) -> Pending;

    async fn read(&self, keys: &[Key]) -> Result<Snapshot, StoreError>;

    /// Says which amendments were applied. None is unless the shard still has this header.
    async fn amend(
        &self,
        header: &Header,
        amendments: &[Amendment],
    ) -> Result<Vec<bool>, StoreError>;

    /// Says whether the header was still `old`.
    async fn swap_header(&self, old: &Header, new: &Header) -> Result<bool, StoreError>;

    async fn set_reachable(&self, peers: RegionSet) -> Result<(), StoreError>;

    /// Returns when keys may have changed. A shard that cannot tell returns at once.
    async fn changed(&self);

    /// Takes the urgent changes, and this many rounds of those that can wait. Read the cells
    /// afterwards: any later change marks its key again.
    async fn take_changed(&self, rounds: usize) -> Result<Taken, StoreError>;

    /// Some keys, and the cursor for more. A scan starts and ends with cursor 0, and returns every
    /// key that was there throughout.
    async fn scan(&self, cursor: u64) -> Result<(Vec<Key>, u64), StoreError>;

    /// The shard's clock, as well as it is known without asking.
    fn now(&self) -> Millis;

    fn health(&self) -> Health;
}
