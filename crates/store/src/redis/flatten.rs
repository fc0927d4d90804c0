//! Turns the script into one body with no functions or named constants.
//!
//! Redis runs a script from its top for each call, so Lua would make every function anew, and each
//! would fetch every constant and every field of the open cell through a link. Flat, all of those
//! are registers.
//!
//! This reads only the plain style of our own files, which `lua/0-state.lua` states. A use that it
//! cannot replace panics, and so fails every test that talks to Redis.

use std::collections::HashMap;

/// Where a function leaves its results, so that its own names cannot hide the caller's.
const RESULTS: [&str; 3] = ["result_1", "result_2", "result_3"];

#[derive(Default)]
struct Function<'a> {
    parameters: &'a str,
    body: String,
}

#[derive(Default)]
struct Flattener<'a> {
    constants: HashMap<&'a str, &'a str>,
    functions: HashMap<&'a str, Function<'a>>,
}

pub fn flatten(source: &str) -> String {
    let (mut known, mut flat) = (Flattener::default(), format!("local {}\n", RESULTS.join(", ")));
    let mut lines = source.lines().filter(|line| !line.trim_start().starts_with("--"));
    while let Some(line) = lines.next() {
        if let Some((name, parameters)) = line.strip_prefix("local function ").and_then(as_call) {
            let body: Vec<_> = lines.by_ref().take_while(|line| *line != "end").collect();
            let body = known.body(&body);
            known.functions.insert(name, Function { parameters, body });
        } else if let Some((names, values)) = as_constants(line) {
            known.constants.extend(names.split(", ").zip(values.split(", ")));
        } else {
            flat += &known.statement(line);
        }
    }
    flat
}

/// The name and the arguments in `name(arguments)`.
fn as_call(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(')')?.split_once('(')
}

/// The names and the values in a line such as `local FIXED, COUNTER = 0, 1`.
fn as_constants(line: &str) -> Option<(&str, &str)> {
    let is_literal = |value: &str| value.parse::<f64>().is_ok() || value.starts_with('\'');
    line.strip_prefix("local ")?.split_once(" = ").filter(|(names, values)| {
        !names.contains(char::is_lowercase) && values.split(", ").all(is_literal)
    })
}

impl Flattener<'_> {
    fn body(&self, lines: &[&str]) -> String {
        let statement = |(index, line): (usize, &&str)| match line.strip_prefix("  return ") {
            Some(values) if index + 1 == lines.len() => {
                let results = &RESULTS[..count(values)];
                self.statement(&format!("{} = {values}", results.join(", ")))
            }
            _ => {
                assert!(!line.contains("return"), "only a function's last line may return: {line}");
                self.statement(line)
            }
        };
        lines.iter().enumerate().map(statement).collect()
    }

    fn statement(&self, line: &str) -> String {
        let line = line.trim();
        let (targets, value) = line.split_once(" = ").unwrap_or(("", line));
        let called = as_call(value)
            .and_then(|(name, arguments)| Some((self.functions.get(name)?, arguments)));
        let Some((Function { parameters, body }, arguments)) = called else {
            return self.words(line) + "\n";
        };
        let mut block = match *parameters {
            "" => format!("do\n{body}end\n"),
            _ => format!("do local {parameters} = {}\n{body}end\n", self.words(arguments)),
        };
        if !targets.is_empty() {
            let results = RESULTS[..count(targets)].join(", ");
            block += &format!("{} = {results}\n", self.words(targets));
        }
        block
    }

    /// The text with each constant's value for its name.
    fn words(&self, text: &str) -> String {
        // With its quotes, a string such as 'TIME' is no name.
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_'".contains(letter);
        let mut replaced = String::new();
        for piece in text.split_inclusive(|letter| !is_word(letter)) {
            let (word, rest) = piece.split_at(piece.trim_end_matches(|end| !is_word(end)).len());
            assert!(!self.functions.contains_key(word), "a call must stand alone: {text}");
            replaced.extend([self.constants.get(word).unwrap_or(&word), rest]);
        }
        replaced
    }
}

/// How many items a list with commas has.
fn count(list: &str) -> usize {
    let mut depth = 0;
    let parts = |letter: &char| {
        depth += i32::from(*letter == '(') - i32::from(*letter == ')');
        *letter == ',' && depth == 0
    };
    1 + list.chars().filter(parts).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HALVE: &str = "local TWO = 2\n\
        local function halve(whole)\n  return math.max(whole / TWO, 0), 'TWO'\nend\n";

    #[test]
    fn a_call_becomes_the_body_and_a_constant_its_value() {
        assert_eq!(
            flatten(&format!("{HALVE}local whole = halve(4 * TWO)\nreturn whole")),
            "local result_1, result_2, result_3\n\
             do local whole = 4 * 2\n\
             result_1, result_2 = math.max(whole / 2, 0), 'TWO'\n\
             end\n\
             local whole = result_1\n\
             return whole\n"
        );
    }

    #[test]
    #[should_panic(expected = "a call must stand alone")]
    fn a_call_inside_an_expression_is_refused() {
        flatten(&format!("{HALVE}local more = halve(4) + 1"));
    }

    #[test]
    #[should_panic(expected = "only a function's last line may return")]
    fn an_early_return_is_refused() {
        flatten("local function stop(now)\n  if now then\n    return 1\n  end\nend\n");
    }
}
