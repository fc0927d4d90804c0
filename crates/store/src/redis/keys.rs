//! The names of Weir's keys in Redis.

use weir_core::Key;

pub const CLUSTER_SHARDS: usize = TAGS.len();

/// Hash tags whose slots lie evenly over a cluster's 16,384. A single Redis uses the first alone.
const TAGS: [&[u8; 2]; 16] = [
    b"u0", b"qp", b"dj", b"wz", b"d2", b"pv", b"uh", b"iy", b"ly", b"h9", b"uv", b"q6", b"9s",
    b"qn", b"dt", b"ha",
];

/// The keys that every call of the script gets first, in its order.
const FIXED: [&str; 5] = ["urgent", "lazy", "draining", "header", "reachable"];

/// Short, because with it a counter's name still fits a 24-byte allocation.
const PREFIX: usize = 5;

/// One shard's names.
#[derive(Clone, Debug)]
pub struct Names {
    prefix: [u8; PREFIX],
    pub fixed: [Vec<u8>; FIXED.len()],
}

fn named(prefix: [u8; PREFIX], name: &[u8]) -> Vec<u8> {
    [&prefix, b":".as_slice(), name].concat()
}

impl Names {
    pub fn new(shard: usize) -> Self {
        let [a, b] = *TAGS[shard];
        let prefix = [b'w', b'{', a, b, b'}'];
        Self { prefix, fixed: FIXED.map(|name| named(prefix, name.as_bytes())) }
    }

    pub fn other(&self, name: &[u8]) -> Vec<u8> {
        named(self.prefix, name)
    }

    pub fn cell(&self, key: Key) -> [u8; PREFIX + 16] {
        let mut name = [0; PREFIX + 16];
        name[..PREFIX].copy_from_slice(&self.prefix);
        name[PREFIX..].copy_from_slice(&key.0);
        name
    }

    /// No other key of Weir's has a cell's length.
    pub fn cell_pattern(&self) -> Vec<u8> {
        [self.prefix.as_slice(), &[b'?'; 16]].concat()
    }

    pub fn key_of(name: &[u8]) -> Option<Key> {
        name.get(PREFIX..)?.try_into().ok().map(Key)
    }
}
