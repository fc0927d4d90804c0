//! Where the rules come from: Weir's own file, envoyproxy/ratelimit's folder, or both.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use weir_core::Regions;
use weir_core::rules::{KeySecret, MAX_RULES_BYTES, RuleSet};

use crate::files::{located, parse_rules, read_text};
use crate::settings::Settings;

/// The most files and folders under `envoy_config`. It also ends a loop of links.
const MAX_ENTRIES: usize = 4096;

#[derive(Clone)]
pub struct Sources {
    pub rules: Option<PathBuf>,
    pub envoy_config: Option<PathBuf>,
    pub merge_domains: bool,
}

/// The sources as they were at one reading.
#[derive(Clone, PartialEq, Eq)]
pub struct Texts {
    rules: Option<(PathBuf, String)>,
    envoy: Vec<(PathBuf, String)>,
    merge_domains: bool,
}

impl Sources {
    pub fn of(settings: &Settings) -> Result<Self> {
        let (rules, envoy_config) = (settings.rules.clone(), settings.envoy_config.clone());
        ensure!(
            rules.is_some() || envoy_config.is_some(),
            "`rules` is required, or `envoy_config`"
        );
        Ok(Self { rules, envoy_config, merge_domains: settings.envoy_merge_domains })
    }

    pub fn read(&self) -> Result<Texts> {
        let with_text = |path: PathBuf| read_text(&path).map(|text| (path, text));
        let (mut envoy, mut bytes) = (Vec::new(), 0);
        for path in self.envoy_config.as_deref().map_or(Ok(Vec::new()), files_under)? {
            let (path, text) = with_text(path)?;
            bytes += text.len();
            if bytes > MAX_RULES_BYTES {
                bail!(
                    "{}: takes the folder past the limit of {MAX_RULES_BYTES} bytes",
                    path.display()
                );
            }
            envoy.push((path, text));
        }
        let rules = self.rules.clone().map(with_text).transpose()?;
        Ok(Texts { rules, envoy, merge_domains: self.merge_domains })
    }
}

impl Texts {
    pub fn parse(&self, regions: &Regions, secret: &KeySecret) -> Result<RuleSet> {
        let own = self.rules.as_ref().map(|(path, text)| parse_rules(path, text, regions, secret));
        self.envoy.iter().try_fold(own.transpose()?.unwrap_or_default(), |set, (path, text)| {
            set.with_envoy_file(text, self.merge_domains, regions, secret)
                .map_err(|mistake| located(path, &[mistake]))
        })
    }
}

/// In the order of their paths. Names that start with a dot are left out: Kubernetes keeps a second
/// copy of a ConfigMap under them.
fn files_under(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending, mut seen) = (Vec::new(), vec![root.to_owned()], 0);
    while let Some(path) = pending.pop() {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let unreadable = || format!("cannot read {}", path.display());
        for entry in path.read_dir().with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            seen += 1;
            if seen > MAX_ENTRIES {
                bail!("{}: has more than the limit of {MAX_ENTRIES} files", root.display());
            }
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                pending.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
