//! The names of Weir's keys in Redis.

use smallvec::SmallVec;
use weir_core::Key;

pub const CLUSTER_SHARDS: usize = TAGS.len();

/// Hash tags whose slots lie evenly over a cluster's 16,384. A single Redis uses the first alone,
/// which is so short that with it a counter's name fits a 16-byte allocation.
const TAGS: [&str; 16] = [
    "w", "wHX", "wYy", "wLc", "wYZ", "wfW", "wny", "wj9", "wYD", "wHe", "wng", "wbr", "wHF", "wYg",
    "wbQ", "wnD",
];

/// The keys that every call of the script gets first, in its order.
const FIXED: [&str; 6] = ["urgent", "lazy", "draining", "kept", "header", "reachable"];

/// One shard's names.
#[derive(Clone, Debug)]
pub struct Names {
    prefix: String,
    pub fixed: [Vec<u8>; FIXED.len()],
}

fn named(prefix: &str, name: &str) -> Vec<u8> {
    let name = format!("{prefix}:{name}");
    debug_assert_ne!(name.len(), prefix.len() + Key::BYTES, "a scan would take it for a cell");
    name.into()
}

impl Names {
    pub fn new(shard: usize) -> Self {
        let prefix = format!("{{{}}}", TAGS[shard]);
        Self { fixed: FIXED.map(|name| named(&prefix, name)), prefix }
    }

    pub fn other(&self, name: &str) -> Vec<u8> {
        named(&self.prefix, name)
    }

    pub fn cell(&self, key: Key) -> SmallVec<[u8; 16]> {
        let mut name = SmallVec::from_slice(self.prefix.as_bytes());
        name.extend_from_slice(&key.0);
        name
    }

    pub fn cell_pattern(&self) -> Vec<u8> {
        self.cell(Key([b'?'; Key::BYTES])).into_vec()
    }

    pub fn keys_of<'a>(cells: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<Key> {
        cells.into_iter().filter_map(|name| name.last_chunk().copied().map(Key)).collect()
    }
}
