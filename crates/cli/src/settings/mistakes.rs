//! Finds every mistake in the settings. Reading them as a whole would stop at the first.

use std::collections::BTreeMap;

use config::{ConfigError, File, FileFormat, Map, Source, Value};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use weir_core::rules::{self, Mistake, Node, field};

use super::{Region, Settings, setting_of};

/// A field's name, and whether a value will do for it.
pub type Field = (&'static str, fn(Value) -> Result<(), ConfigError>);

pub fn in_variables(variables: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    variables.iter().filter_map(|(name, value)| {
        let (_, check) = setting_of(name)?;
        Some(format!("{name}: {}", explain(&check(value.as_str().into()).err()?)))
    })
}

pub fn in_file(text: &str) -> Vec<Mistake> {
    let read = || {
        let tree = Node::parse(text)?;
        if matches!(tree.value, rules::Value::Null) {
            return Err(tree.mistake("is empty; settings need at least `rules: rules.yaml`"));
        }
        tree.entries("{rules: rules.yaml}")?;
        let table = File::from_str(text, FileFormat::Yaml).collect();
        let table = table.map_err(|error| tree.mistake(explain(&error)))?;
        let mut search = Search { tree, found: Vec::new() };
        search.mapping(&[], table, Settings::FIELDS);
        search.found.sort_by(|a, b| (a.line, &a.cause).cmp(&(b.line, &b.cause)));
        Ok(search.found)
    };
    read().unwrap_or_else(|mistake| vec![mistake])
}

struct Search {
    /// `config` knows no lines.
    tree: Node,
    found: Vec<Mistake>,
}

impl Search {
    fn note(&mut self, path: &[&str], cause: &str) {
        let (mut node, mut line) = (&self.tree, self.tree.line);
        for step in path {
            let entries = node.entries("").unwrap_or_default();
            let Some((key, value)) = entries.iter().find(|(key, _)| key.text() == Ok(*step)) else {
                break;
            };
            (node, line) = (value, key.line);
        }
        self.found.push(Mistake { line, cause: format!("`{}`: {cause}", path.join(".")) });
    }

    fn mapping(&mut self, parent: &[&str], table: Map<String, Value>, fields: &[Field]) {
        for (name, value) in table {
            let path = [parent, &[&name]].concat();
            match (field(&name, fields), value.clone().into_table()) {
                (Err(cause), _) => self.note(&path, &cause),
                (Ok((known, _)), _) if known != name => {
                    self.note(&path, &format!("must be written `{known}`"))
                }
                (Ok(("regions", _)), Ok(regions)) => {
                    regions.into_iter().for_each(|(name, region)| self.region(&name, region))
                }
                (Ok(("kafka_options", _)), Ok(options)) => {
                    for (name, value) in options {
                        if let Err(cause) = kafka_option(&name, value) {
                            self.note(&[&path[..], &[&name]].concat(), &cause);
                        }
                    }
                }
                (Ok((_, check)), _) => {
                    if let Err(error) = check(value) {
                        self.note(&path, &explain(&error));
                    }
                }
            }
        }
    }

    fn region(&mut self, name: &str, region: Value) {
        let path = ["regions", name];
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
        if !(1..=100).contains(&name.len()) || !name.bytes().all(is_allowed) {
            self.note(&path, "a region's name must be up to 100 letters, digits, dots, hyphens and underscores, to fit in a topic's name");
        }
        let Ok(table) = region.into_table() else {
            return self.note(&path, "must be a mapping with `share`, `redis` and `kafka`");
        };
        if !table.contains_key("share") {
            self.note(&path, "`share` is required");
        }
        self.mapping(&path, table, Region::FIELDS);
    }
}

/// Asks librdkafka, which connects to nothing for this.
fn kafka_option(name: &str, value: Value) -> Result<(), String> {
    let value = value.into_string().map_err(|error| explain(&error))?;
    match ClientConfig::new().set(name, value).create_native_config() {
        // Only the replicator needs a build that has TLS, and it says so itself.
        Err(KafkaError::ClientConfig(_, cause, ..)) if cause.contains("build") => Ok(()),
        Err(KafkaError::ClientConfig(_, cause, ..)) => {
            Err(format!("librdkafka says: {}", cause.trim_end_matches('\0')))
        }
        Err(_) => Err("must not hold a NUL character".into()),
        Ok(_) => Ok(()),
    }
}

/// The value is left out: it may be a secret.
fn explain(error: &ConfigError) -> String {
    match error {
        ConfigError::At { error, .. } => explain(error),
        ConfigError::Type { expected, .. } => format!("must be {expected}"),
        ConfigError::Message(text) if text.ends_with("expected a map") => {
            "must be a mapping".into()
        }
        other => other.to_string(),
    }
}
