//! Puts the Lua scripts together.

use std::collections::HashMap;
use std::sync::LazyLock;

const STATE: &str = include_str!("lua/0-state.lua");
const PARTS: [&str; 9] = [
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
    ///
    /// Lua makes every function anew in each call of the script. Inside one outer function they copy
    /// their links to the state from it, where each would otherwise search the stack for them.
    fn of_cells(flags: &str) -> Self {
        let body = inline_constants(&PARTS.concat());
        Self::new(format!("#!lua{flags}\n{STATE}return (function()\n{body}end)()"))
    }
}

pub static CELLS: LazyLock<Source> = LazyLock::new(|| Source::of_cells(""));
/// The same script for the operation that frees memory, which must run when there is none.
pub static RELEASE: LazyLock<Source> = LazyLock::new(|| Source::of_cells(" flags=allow-oom"));
pub static BOARD: LazyLock<Source> =
    LazyLock::new(|| Source::new(include_str!("board.lua").into()));

/// Replaces each name in a line such as `local SUM, RECORDS = 1, 2` with its value. Lua 5.1 has no
/// constants: every function would capture each one on every call of the script, and fetch it at
/// every use.
fn inline_constants(source: &str) -> String {
    // With its quotes, a string such as 'TIME' is no constant's name.
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_'".contains(letter);
    let is_literal = |value: &str| value.parse::<f64>().is_ok() || value.starts_with('\'');
    let (mut constants, mut inlined) = (HashMap::new(), String::new());
    for line in source.lines() {
        let declared = line.strip_prefix("local ").and_then(|rest| rest.split_once(" = ")).filter(
            |(names, values)| {
                !names.contains(char::is_lowercase) && values.split(", ").all(is_literal)
            },
        );
        match declared {
            Some((names, values)) => constants.extend(names.split(", ").zip(values.split(", "))),
            None => {
                for piece in line.split_inclusive(|letter| !is_word(letter)) {
                    let (word, rest) =
                        piece.split_at(piece.trim_end_matches(|letter| !is_word(letter)).len());
                    inlined.extend([constants.get(word).unwrap_or(&word), rest]);
                }
            }
        }
        inlined.push('\n');
    }
    inlined
}
