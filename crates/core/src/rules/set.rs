use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use smallvec::SmallVec;

use super::envoy::Domains;
use super::fields::read_rule;
use super::path::{self, Index};
use super::{Definition, KeySecret, Mistake, Node, Request, Rule, Value};
use crate::Regions;
use crate::replication::Fingerprint;

/// The most rules in a file.
pub const MAX_RULES: usize = 100_000;
/// The largest rules file.
pub const MAX_RULES_BYTES: usize = 16 << 20;

/// The rules in force in a region.
#[derive(Debug, Default)]
pub struct RuleSet {
    rules: Vec<Rule>,
    by_name: HashMap<Arc<str>, usize>,
    by_path: Index,
    everywhere: Vec<usize>,
    /// Leads from Envoy's descriptors to the rules that came from its files.
    pub domains: Domains,
}

impl RuleSet {
    /// Reads a YAML or JSON list of rules, or returns every mistake in it.
    pub fn parse(text: &str, regions: &Regions, secret: &KeySecret) -> Result<Self, Vec<Mistake>> {
        let root = Node::parse(text).map_err(|mistake| vec![mistake])?;
        let items = match &root.value {
            Value::List(items) if items.len() <= MAX_RULES => items,
            Value::List(_) => {
                return Err(vec![
                    root.mistake(format!("has more than the limit of {MAX_RULES} rules")),
                ]);
            }
            // A file that is being written is empty for a moment, and must not lift every limit.
            Value::Null => return Err(vec![root.mistake("is empty; to have no rules, write []")]),
            Value::Map(entries)
                if let Some((wrapper, _)) =
                    entries.iter().find(|(name, _)| name.text() == Ok("rules")) =>
            {
                return Err(vec![
                    wrapper.mistake("remove `rules:`; the file is the list of rules itself"),
                ]);
            }
            _ => {
                return Err(vec![
                    root.mistake("must be a list of rules, each starting with \"- \""),
                ]);
            }
        };
        let (mut set, mut mistakes) = (Self::default(), Vec::new());
        let mut first_lines = HashMap::new();
        for node in items {
            let rule = read_rule(node).and_then(|(definition, lines)| {
                Rule::new(definition, regions, secret).map_err(|(field, cause)| {
                    let line = lines.get(field).copied().unwrap_or(node.line);
                    vec![Mistake { line, cause: format!("`{field}` {cause}") }]
                })
            });
            match rule {
                Err(found) => mistakes.extend(found),
                Ok(rule) => {
                    let labels = [("id", rule.definition.id()), ("name", rule.name.to_string())];
                    let taken =
                        labels.map(|label| (first_lines.insert(label.clone(), node.line), label));
                    if let Some((Some(line), (field, value))) =
                        taken.iter().rfind(|(line, _)| line.is_some())
                    {
                        mistakes.push(node.mistake(format!("the rule on line {line} also has the {field} {value:?}; give each its own `{field}`")));
                    }
                    set.push(rule);
                }
            }
        }
        mistakes.sort_by_key(|mistake| mistake.line);
        if mistakes.is_empty() { Ok(set) } else { Err(mistakes) }
    }

    fn push(&mut self, rule: Rule) {
        let index = self.rules.len();
        for pattern in &rule.definition.endpoint {
            self.by_path.insert(pattern, index);
        }
        if rule.definition.endpoint.is_empty() {
            self.everywhere.push(index);
        }
        self.push_unmatched(rule);
    }

    /// Adds a rule that no endpoint leads to, and returns its place.
    pub(super) fn push_unmatched(&mut self, rule: Rule) -> usize {
        let index = self.rules.len();
        self.by_name.insert(rule.name.clone(), index);
        self.rules.push(rule);
        index
    }

    pub fn all(&self) -> &[Rule] {
        &self.rules
    }

    /// A rule's place in [`RuleSet::all`].
    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The places of the rules that apply to a request, in the file's order. A request that names
    /// its rules need not repeat their endpoint or method.
    pub fn positions(&self, request: &Request) -> SmallVec<[usize; 8]> {
        let named = || request.check.rules.iter().filter_map(|name| self.position(name));
        let mut found = SmallVec::from_slice(&self.everywhere);
        match &request.path {
            Some(path) => self.by_path.find(path::segments(path), &mut found),
            None => found.extend(named()),
        }
        if !request.check.rules.is_empty() {
            let named: HashSet<usize> = named().collect();
            found.retain(|index| named.contains(index));
        }
        found.sort_unstable();
        found.dedup();
        found.retain(|index| self.rules[*index].applies(request));
        found
    }

    /// The rules whose counts would be lost in going to `new`, each with the cause.
    pub fn resets(&self, new: &Self) -> Vec<(&str, String)> {
        let successors: HashMap<String, &Definition> =
            new.rules.iter().map(|rule| (rule.definition.id(), &rule.definition)).collect();
        let cause = |old: &Definition| {
            let Some(new) = successors.get(&old.id()) else {
                return Some(
                    "it is removed, or has another name and no `id` to carry its counts".into(),
                );
            };
            let changes = [
                ("key", old.key != new.key),
                ("window", old.window != new.window),
                ("algorithm", old.algorithm() != new.algorithm()),
                ("cost_from", old.cost_from != new.cost_from),
                ("timezone", old.timezone != new.timezone),
                ("anchor", old.anchor != new.anchor),
            ];
            let changed: Vec<&str> = changes
                .into_iter()
                .filter_map(|(field, changed)| changed.then_some(field))
                .collect();
            (!changed.is_empty()).then(|| format!("it has another {}", changed.join(" and ")))
        };
        self.rules.iter().filter_map(|rule| Some((&*rule.name, cause(&rule.definition)?))).collect()
    }

    /// The same in regions that agree, however their files are laid out.
    pub fn fingerprint(&self, regions: &Regions, secret: &KeySecret) -> Fingerprint {
        let mut rules: Vec<&Rule> = self.rules.iter().collect();
        rules.sort_by_key(|rule| &rule.name);
        let shares: Vec<_> = (0..regions.count())
            .map(|index| (regions.name(index), regions.weight(index)))
            .collect();
        Fingerprint {
            rules: crate::digest(&(
                rules.iter().map(|rule| &rule.definition).collect::<Vec<_>>(),
                &self.domains,
            )),
            shares: crate::digest(&shares),
            key_secret: crate::digest(&secret.digest(&"fingerprint")),
        }
    }
}
