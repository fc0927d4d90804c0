//! Puts the Lua scripts together.

use std::sync::LazyLock;

use super::drift::{MAX_STEP, MIN_STEP};
use super::flatten::flatten;

const PARTS: [&str; 10] = [
    include_str!("lua/0-state.lua"),
    include_str!("lua/1-cell.lua"),
    include_str!("lua/2-log.lua"),
    include_str!("lua/3-rights.lua"),
    include_str!("lua/4-time.lua"),
    include_str!("lua/5-room.lua"),
    include_str!("lua/6-check.lua"),
    include_str!("lua/7-amend.lua"),
    include_str!("lua/8-step.lua"),
    include_str!("lua/9-shard.lua"),
];

/// A script as Redis is given it, and the hash by which it is called.
pub struct Source {
    pub text: String,
    pub sha: String,
}

impl Source {
    fn new(text: String) -> Self {
        Self { sha: redis::Script::new(&text).get_hash().into(), text }
    }

    /// With the first line, Redis refuses the whole script on a replica or when it is out of memory,
    /// where it would otherwise fail half-way.
    fn of_cells(flags: &str) -> Self {
        let steps = format!("local MIN_STEP, MAX_STEP = {MIN_STEP}, {MAX_STEP}\n");
        Self::new(format!("#!lua{flags}\n{}", flatten(&(steps + &PARTS.concat()))))
    }
}

pub static CELLS: LazyLock<Source> = LazyLock::new(|| Source::of_cells(""));
/// The same script for the operation that frees memory, which must run when there is none.
pub static RELEASE: LazyLock<Source> = LazyLock::new(|| Source::of_cells(" flags=allow-oom"));
pub static BOARD: LazyLock<Source> =
    LazyLock::new(|| Source::new(include_str!("board.lua").into()));
