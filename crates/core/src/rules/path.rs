//! Endpoints: one spelling for each path, patterns, and an index of them.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use smallvec::SmallVec;

/// The most segments in a pattern, which bounds the depth of the index.
const MAX_SEGMENTS: usize = 64;

/// A path in lower case, without host, query or final slash, and with escapes, `//` and `..`
/// resolved. The root is empty.
pub fn normalise(endpoint: &str) -> Cow<'_, str> {
    let plain =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    let is_plain = |segment: &[u8]| !segment.is_empty() && segment.iter().copied().all(plain);
    if let [b'/', rest @ ..] = endpoint.as_bytes()
        && rest.split(|byte| *byte == b'/').all(is_plain)
    {
        return endpoint.into();
    }
    let mut path = endpoint.trim().split(['?', '#']).next().unwrap_or_default();
    if let Some((scheme, rest)) = path.split_once("://")
        && scheme.bytes().all(|byte| byte.is_ascii_alphabetic())
    {
        path = rest.find('/').map_or("", |start| &rest[start..]);
    }
    let decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let mut normal = String::with_capacity(decoded.len() + 1);
    for segment in decoded.split('/') {
        match segment {
            "" | "." => {}
            ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
            _ => normal.extend(["/", segment]),
        }
    }
    normal.into()
}

/// The segments of a normalised path.
pub fn segments(path: &str) -> impl Iterator<Item = &str> + Clone {
    // For such short pieces, a look at each byte is quicker than `split`'s search.
    let mut rest = path.get(1..);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == b'/');
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Segment {
    Literal(String),
    Named(String),
}

/// A rule's endpoint, such as `/projects/{project}/*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Pattern {
    segments: Vec<Segment>,
    and_below: bool,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') && text != "*" {
            return Err(format!("must be a path that starts with /, not {text:?}"));
        }
        if text.contains(['?', '#']) {
            return Err(format!(
                "{text:?} has a query, which is never compared; send it as an attribute and use `when`"
            ));
        }
        let mut parts: Vec<&str> = text.split('/').filter(|part| !part.is_empty()).collect();
        let and_below = parts.pop_if(|part| *part == "*").is_some();
        let mut pattern = Self { segments: Vec::new(), and_below };
        for part in parts {
            let name = part.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            match name.filter(|name| !name.is_empty() && !name.contains(['{', '}', '*'])) {
                Some(name) if pattern.position(name).is_some() => {
                    return Err(format!("{text:?} has {part} twice"));
                }
                Some(name) => pattern.segments.push(Segment::Named(name.into())),
                None if part.contains(['{', '}', '*']) || part.starts_with(':') || part == ".." => {
                    return Err(format!(
                        "cannot match {part:?} in {text:?}: write {{name}} for one whole segment, or end with /* for all below"
                    ));
                }
                None => {
                    let literal = format!("/{part}");
                    pattern.segments.extend(
                        segments(&normalise(&literal)).map(|text| Segment::Literal(text.into())),
                    );
                }
            }
        }
        if pattern.segments.len() > MAX_SEGMENTS {
            return Err(format!("has more than the limit of {MAX_SEGMENTS} segments"));
        }
        Ok(pattern)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| {
            if let Segment::Named(name) = segment { Some(&**name) } else { None }
        })
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.segments
            .iter()
            .position(|segment| matches!(segment, Segment::Named(own) if own == name))
    }

    /// The segment of `path` that `{name}` stands for, if the pattern matches it.
    pub fn capture<'p>(&self, name: &str, path: &'p str) -> Option<&'p str> {
        let position = self.position(name)?;
        let mut rest = segments(path);
        let matches = self.segments.iter().all(|segment| match segment {
            Segment::Literal(literal) => rest.next() == Some(literal),
            Segment::Named(_) => rest.next().is_some(),
        });
        segments(path)
            .nth(position)
            .filter(|_| matches && (self.and_below || rest.next().is_none()))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for segment in &self.segments {
            match segment {
                Segment::Literal(literal) => write!(formatter, "/{literal}")?,
                Segment::Named(name) => write!(formatter, "/{{{name}}}")?,
            }
        }
        formatter.write_str(match (self.and_below, self.segments.is_empty()) {
            (true, _) => "/*",
            (false, true) => "/",
            (false, false) => "",
        })
    }
}

/// Finds the rules for a path in time that grows with its length, not with their number.
#[derive(Debug, Default)]
pub struct Index {
    /// Only the rules add to it, so callers cannot make its quick hash collide.
    literal: HashMap<String, Index>,
    named: Option<Box<Index>>,
    here: Vec<usize>,
    below: Vec<usize>,
}

impl Index {
    pub fn insert(&mut self, pattern: &Pattern, rule: usize) {
        let node = pattern.segments.iter().fold(self, |node, segment| match segment {
            Segment::Literal(literal) => node.literal.entry(literal.clone()).or_default(),
            Segment::Named(_) => node.named.get_or_insert_default(),
        });
        if pattern.and_below { &mut node.below } else { &mut node.here }.push(rule);
    }

    pub fn find<'p>(
        &self,
        mut path: impl Iterator<Item = &'p str> + Clone,
        found: &mut SmallVec<[usize; 8]>,
    ) {
        let mut node = self;
        loop {
            node.below.iter().for_each(|rule| found.push(*rule));
            let Some(segment) = path.next() else { break };
            if let Some(named) = &node.named {
                named.find(path.clone(), found);
            }
            let Some(literal) = node.literal.get(segment) else { return };
            node = literal;
        }
        node.here.iter().for_each(|rule| found.push(*rule));
    }
}
