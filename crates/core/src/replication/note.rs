use serde::{Deserialize, Serialize};

use crate::{Key, Millis, RegionId};

const VERSION: u8 = 1;

/// A small fact that every server in every region should know, such as an override. Of two notes
/// with one id, the one with the higher stamp stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub id: Key,
    pub stamp: u64,
    pub expires_at: Millis,
    pub author: RegionId,
    pub body: Vec<u8>,
}

impl Note {
    pub const MAX_BODY_BYTES: usize = 64 * 1024;

    /// A note that stands over the one stamped `replaces`, even if that one's clock was ahead.
    pub fn new(
        id: Key,
        replaces: u64,
        now: Millis,
        expires_at: Millis,
        author: RegionId,
        body: Vec<u8>,
    ) -> Self {
        // The low bits make regions settle alike on two notes of one millisecond.
        let [high, low, ..] = crate::digest(&(author, &body));
        let time = now.max((replaces >> 10) + 1);
        Self {
            id,
            stamp: time << 10 | u64::from(u16::from_be_bytes([high, low]) >> 6),
            expires_at,
            author,
            body,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        super::encode(VERSION, self)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        super::decode(VERSION, bytes).ok()
    }

    pub(super) fn is_sound(&self) -> bool {
        self.stamp.max(self.expires_at) < 1 << 53 && self.body.len() <= Self::MAX_BODY_BYTES
    }
}
