//! YAML as a tree that remembers its lines, so that every mistake in a file can be named at once.

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

/// Something wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct Mistake {
    pub line: u64,
    pub cause: String,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub line: u64,
    pub value: Value,
    /// Where it is in the text.
    place: Option<Range<usize>>,
}

/// Scalars are all text, so that `100` and `"100"` mean the same.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Mistake> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: 8_000_000,
            max_nodes: 4_000_000,
            max_merge_keys: super::MAX_RULES,
            max_aliases: 4 * super::MAX_RULES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Mistake {
        line: error.location().map_or(1, |location| location.line()),
        cause: error.render_with_formatter(&serde_saphyr::UserMessageFormatter),
    })
}

/// The first character outside quotes and comments that looks like a space, or like nothing, and
/// that YAML takes for a letter. Text copied from a web page often has them.
fn false_space(line: &str) -> Option<char> {
    let (mut quote, mut characters) = (None, line.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some('"'), '\\') => drop(characters.next()),
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (None, '"' | '\'') => quote = Some(character),
            (None, '#') => break,
            (None, '\u{200b}' | '\u{2060}' | '\u{feff}') => return Some(character),
            (None, _) if character.is_whitespace() && !character.is_ascii() => {
                return Some(character);
            }
            (None, _) => {}
        }
    }
    None
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let text = text.trim_start_matches('\u{feff}');
        let found = (1..).zip(text.lines()).find_map(|(at, line)| Some((at, false_space(line)?)));
        if let Some((line, space)) = found {
            let kind = match space {
                '\u{a0}' | '\u{2007}' | '\u{202f}' => "a non-breaking",
                _ => "an unusual",
            };
            let cause = format!(
                "has {kind} space (U+{:04X}); replace each in the file with a plain space, or quote a value that needs one",
                u32::from(space)
            );
            return Err(Mistake { line, cause });
        }
        let mut root: Self = parse(text)?;
        root.respell(text);
        Ok(root)
    }

    /// Puts numbers back as they were written: version `1.10` is not `1.1`.
    fn respell(&mut self, source: &str) {
        match &mut self.value {
            Value::Text(text) => {
                let written = self.place.clone().and_then(|place| source.get(place));
                if let Some(written) = written.filter(|written| {
                    written.parse::<f64>().is_ok_and(|number| text.parse() == Ok(number))
                }) {
                    written.clone_into(text);
                }
            }
            Value::List(items) => items.iter_mut().for_each(|item| item.respell(source)),
            Value::Map(entries) => entries
                .iter_mut()
                .flat_map(|(key, value)| [key, value])
                .for_each(|node| node.respell(source)),
            Value::Null => {}
        }
    }

    pub fn mistake(&self, cause: impl Into<String>) -> Mistake {
        Mistake { line: self.line, cause: cause.into() }
    }

    pub fn text(&self) -> Result<&str, Mistake> {
        match &self.value {
            Value::Text(text) if !text.trim().is_empty() => Ok(text.trim()),
            Value::Null | Value::Text(_) => Err(self.mistake("has no value")),
            Value::List(_) => Err(self.mistake("must be one value, not a list")),
            Value::Map(_) => Err(self.mistake("must be one value, not a mapping")),
        }
    }

    /// Reads the node's text, and puts a failure on the node's line.
    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Mistake> {
        parse(self.text()?).map_err(|cause| self.mistake(cause))
    }

    /// The items of a list, or the node itself as a list of one.
    pub fn items(&self) -> Result<&[Self], Mistake> {
        match &self.value {
            Value::List(items) if items.is_empty() => Err(self.mistake("is an empty list")),
            Value::List(items) => Ok(items),
            _ => Ok(std::slice::from_ref(self)),
        }
    }

    /// The entries of a mapping. `example` shows one in the mistake for anything else.
    pub fn entries(&self, example: &str) -> Result<&[(Self, Self)], Mistake> {
        match &self.value {
            Value::Map(entries) if !entries.is_empty() => Ok(entries),
            _ => Err(self.mistake(format!("must be a mapping, such as {example}"))),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, defined, .. } = Spanned::deserialize(deserializer)?;
        let span = defined.span();
        let place = span
            .byte_offset()
            .zip(span.byte_len())
            .map(|(at, length)| at as usize..(at + length) as usize);
        Ok(Self { line: referenced.line().max(1), value, place })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(Value::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value, a list or a mapping")
    }

    as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<Value, S::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }
}
