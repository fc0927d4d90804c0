use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use weir_core::rules::{Node, RuleSet, Value};

use crate::demo;
use crate::files::{parse_rules, read_text};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A rules file, or a settings file
    file: PathBuf,
    /// The settings whose regions a rules file is for [default: the demo's three]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also list the counts that going from this rules file would reset
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
}

/// A mapping that has a limit is a rule without its dash, and is told so as a rules file.
fn is_settings(text: &str) -> bool {
    let Ok(Node { value: Value::Map(entries), .. }) = Node::parse(text) else { return false };
    !entries.iter().any(|(key, value)| {
        key.text() == Ok("limit")
            || key.text() == Ok("rules") && matches!(value.value, Value::List(_))
    })
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_settings = is_settings(&read_text(&self.file)?);
        let config = if is_settings { Some(&self.file) } else { self.config.as_ref() };
        let settings = Settings::load(config.map(PathBuf::as_path))?;
        let in_config = || config.map_or_else(String::new, |path| path.display().to_string());
        let regions = match config {
            Some(_) => settings
                .regions(settings.regions.keys().next().map(String::as_str))
                .with_context(in_config)?,
            None => demo::regions(0),
        };
        if is_settings && regions.count() > 1 {
            settings.kafka().with_context(in_config)?;
        }
        let path = if is_settings {
            settings.rules.clone().context("`rules` is required").with_context(in_config)?
        } else {
            self.file.clone()
        };
        let load =
            |path: &Path| parse_rules(path, &read_text(path)?, &regions, &settings.key_secret());
        let rules = load(&path)?;
        let count = rules.all().len();
        println!(
            "{}: {count} rule{}, no mistakes",
            path.display(),
            if count == 1 { "" } else { "s" }
        );
        if let Some(old) = &self.against {
            print_resets(&load(old)?, &rules);
        }
        Ok(())
    }
}

fn print_resets(old: &RuleSet, new: &RuleSet) {
    let resets = old.resets(new);
    if resets.is_empty() {
        println!("Every count is kept.");
    }
    for (name, cause) in resets {
        println!("resets the counts of {name:?}: {cause}");
    }
}
