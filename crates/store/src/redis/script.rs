//! Calls of the Lua script, and the header's format.

use redis::{Cmd, Value};
use weir_core::replication::Header;
use weir_core::{Key, Millis, RegionSet};

use super::codec::decode_cells;
use super::drift::Expected;
use super::keys::Names;
use super::source::{CELLS, RELEASE};
use crate::{Clock, StoreError};

/// The start of a Redis process's `run_id`.
pub type ServerId = [u8; 16];

const HEADER_VERSION: u8 = 1;

/// Builds the calls for one shard.
#[derive(Clone)]
pub struct Script {
    pub names: Names,
    /// Replaces Redis's clock, to replay a trace.
    pub clock: Option<Clock>,
}

impl Script {
    /// The arguments of the `operation` are to be added.
    pub fn call(
        &self,
        operation: &str,
        server: &ServerId,
        expected: Expected,
        keys: &[Key],
        bytes: usize,
    ) -> Cmd {
        let mut call = Cmd::with_capacity(16 + keys.len(), 256 + 24 * keys.len() + bytes);
        let source = if operation == "release" { &RELEASE } else { &CELLS };
        call.arg("EVALSHA").arg(&source.sha).arg(self.names.fixed.len() + keys.len());
        for name in &self.names.fixed {
            call.arg(name.as_slice());
        }
        for key in keys {
            call.arg(self.names.cell(*key).as_slice());
        }
        let times = match &self.clock {
            Some(clock) => [clock(), 0, 0, 0],
            None => [0, expected.now, expected.step.from, expected.step.length],
        };
        call.arg(operation).arg(server.as_slice()).arg(times.map(u64::to_be_bytes).as_flattened());
        call
    }
}

/// A header as Redis holds it behind the server's id: version, incarnation, recovered, view.
pub fn encode_header(header: &Header) -> Vec<u8> {
    [
        &[HEADER_VERSION],
        &header.incarnation.to_be_bytes()[..],
        &[u8::from(header.recovered)],
        &header.view,
    ]
    .concat()
}

fn decode_header(stored: &[u8]) -> Option<Header> {
    let (&HEADER_VERSION, rest) = stored.get(size_of::<ServerId>()..)?.split_first()? else {
        return None;
    };
    let (incarnation, rest) = rest.split_first_chunk()?;
    let (recovered, view) = rest.split_first()?;
    Some(Header {
        incarnation: u64::from_be_bytes(*incarnation),
        recovered: *recovered == 1,
        view: view.into(),
    })
}

/// What the script found, before it changed any cell.
pub struct Found {
    pub now: Millis,
    pub header: Header,
    pub reachable: RegionSet,
    pub cells: Vec<Option<weir_core::cell::Cell>>,
}

pub fn unreadable() -> StoreError {
    StoreError::Unanswered("it holds data that this release cannot read".into())
}

impl Found {
    pub fn decode(reply: &Value, count: usize) -> Result<Self, StoreError> {
        let Some([Value::Int(now), Value::BulkString(header), reachable, Value::BulkString(cells)]) =
            reply.as_sequence()
        else {
            return Err(unreadable());
        };
        let reachable = match reachable {
            Value::BulkString(bits) => {
                bits.first_chunk().map_or(0, |bits| u32::from_be_bytes(*bits))
            }
            _ => 0,
        };
        Ok(Self {
            now: *now as Millis,
            header: decode_header(header).ok_or_else(unreadable)?,
            reachable: RegionSet(reachable),
            cells: decode_cells(cells, count).ok_or_else(unreadable)?,
        })
    }
}
