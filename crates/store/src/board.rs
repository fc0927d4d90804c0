use async_trait::async_trait;
use weir_core::replication::Note;
use weir_core::{Key, Millis};

use crate::StoreError;

/// How many events a region remembers.
pub const MAX_EVENTS: usize = 5000;
/// The most notes that a region holds.
pub const MAX_NOTES: usize = 200_000;
/// The most notes that one call returns.
pub(crate) const NOTES_PAGE: usize = 200;

/// What a region's servers share besides counters.
#[async_trait]
pub trait Board: Send + Sync {
    /// Keeps each note unless one with its id has a stamp as high. A new id is refused while the
    /// board has `room` notes or more; the result says whether all found room.
    async fn post(&self, notes: &[Note], room: usize) -> Result<bool, StoreError>;

    /// Some of the notes posted since `cursor`, and the cursor after them. It starts at 0.
    async fn notes_after(&self, cursor: u64) -> Result<(Vec<Note>, u64), StoreError>;

    async fn add_events(&self, events: &[Vec<u8>]) -> Result<(), StoreError>;

    /// The newest first.
    async fn events(&self) -> Result<Vec<Vec<u8>>, StoreError>;

    /// Keeps a value for a time and returns what was there. Without `replace`, that stays.
    async fn remember(
        &self,
        key: Key,
        value: &[u8],
        lasts: Millis,
        replace: bool,
    ) -> Result<Option<Vec<u8>>, StoreError>;
}
