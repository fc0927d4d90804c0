use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use weir_core::rules::{Node, RuleSet, Value};

use crate::demo;
use crate::files::read_text;
use crate::settings::Settings;
use crate::sources::Sources;

#[derive(clap::Args)]
pub struct Args {
    /// A rules file, a settings file, or a file or folder of envoyproxy/ratelimit's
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

fn is_envoys(path: &Path) -> bool {
    let is_its_own = |(key, _): &(Node, Node)| matches!(key.text(), Ok("domain" | "descriptors"));
    let root = || Node::parse(&read_text(path).ok()?).ok();
    path.is_dir()
        || root().is_some_and(|root| root.entries("").is_ok_and(|all| all.iter().any(is_its_own)))
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_settings = !is_envoys(&self.file) && is_settings(&read_text(&self.file)?);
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
        let alone = |path: &Path| {
            let (mut rules, mut envoy_config) = (Some(path.to_owned()), None);
            if is_envoys(path) {
                envoy_config = rules.take();
            }
            Sources { rules, envoy_config, merge_domains: settings.envoy_merge_domains }
        };
        let sources = if is_settings {
            Sources::of(&settings).with_context(in_config)?
        } else {
            alone(&self.file)
        };
        let path =
            sources.rules.as_ref().filter(|_| sources.envoy_config.is_none()).unwrap_or(&self.file);
        let load = |sources: &Sources| sources.read()?.parse(&regions, &settings.key_secret());
        let rules = load(&sources)?;
        let count = rules.all().len();
        println!(
            "{}: {count} rule{}, no mistakes",
            path.display(),
            if count == 1 { "" } else { "s" }
        );
        if let Some(old) = &self.against {
            print_resets(&load(&alone(old))?, &rules);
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
