//! What regions tell each other, and how they merge it.

mod adjust;
mod draft;
mod frame;
mod gossip;
mod header;
mod ledger;
mod note;
mod packed;
mod recount;

pub use draft::{Draft, Source};
pub use frame::{Answer, Delta, Envelope, Fingerprint, Frame, FrameError, MAX_FRAME_BYTES};
pub use gossip::{Gossip, HEARTBEAT, PeerStatus, SILENCE};
pub use header::{Header, View};
pub use ledger::{Ledger, Line, Loan, Report};
pub use note::Note;

/// bincode's limit counts decoded bytes, of which one on the wire can make eight.
const DECODE_LIMIT: usize = 8 * MAX_FRAME_BYTES;

/// Encodes a value behind its format's version.
fn encode(version: u8, value: &impl serde::Serialize) -> Vec<u8> {
    crate::to_bytes(&(version, value))
}

/// Without the limit, nine bytes that claim a huge length would abort the process.
fn decode<T: serde::de::DeserializeOwned>(version: u8, bytes: &[u8]) -> Result<T, FrameError> {
    let (&found, body) = bytes.split_first().ok_or(FrameError::Corrupt)?;
    if found != version {
        return Err(FrameError::Version(found));
    }
    let config = bincode::config::standard().with_limit::<DECODE_LIMIT>();
    match bincode::serde::decode_from_slice(body, config) {
        Ok((value, length)) if length == body.len() => Ok(value),
        _ => Err(FrameError::Corrupt),
    }
}
