//! Puts the Lua script together.

use std::collections::HashMap;
use std::sync::LazyLock;

const PARTS: [&str; 8] = [
    include_str!("lua/1-cell.lua"),
    include_str!("lua/2-log.lua"),
    include_str!("lua/3-rights.lua"),
    include_str!("lua/4-time.lua"),
    include_str!("lua/5-room.lua"),
    include_str!("lua/6-check.lua"),
    include_str!("lua/7-amend.lua"),
    include_str!("lua/8-shard.lua"),
];

/// With the first line, Redis refuses the whole script on a replica or when it is out of memory,
/// where it would otherwise fail half-way.
pub static SOURCE: LazyLock<String> =
    LazyLock::new(|| format!("#!lua\n{}", inline_constants(&PARTS.concat())));

/// Replaces each name in a line such as `local SUM, RECORDS = 1, 2` with its number. Lua 5.1 has no
/// constants: every function would capture each one on every call of the script, and fetch it at
/// every use.
fn inline_constants(source: &str) -> String {
    // With its quotes, a string such as 'TIME' is no constant's name.
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_'".contains(letter);
    let (mut constants, mut inlined) = (HashMap::new(), String::new());
    for line in source.lines() {
        let declared = line.strip_prefix("local ").and_then(|rest| rest.split_once(" = ")).filter(
            |(names, values)| {
                !names.contains(char::is_lowercase)
                    && values.split(", ").all(|value| value.parse::<f64>().is_ok())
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
