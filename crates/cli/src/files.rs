use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use weir_core::Regions;
use weir_core::rules::{KeySecret, MAX_RULES_BYTES, Mistake, RuleSet};

/// The most mistakes shown for one file.
const MAX_SHOWN: usize = 50;

/// Reads UTF-8, or what a byte order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_RULES_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.with_context(|| format!("cannot read {}", path.display()))? > MAX_RULES_BYTES {
        bail!("{}: is larger than the limit of {MAX_RULES_BYTES} bytes", path.display());
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line =
            text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        bail!("{}:{line}: is not UTF-8; save the file as UTF-8", path.display());
    }
    Ok(text.into_owned())
}

/// One line for each mistake, as compilers write them.
pub fn located(path: &Path, mistakes: &[Mistake]) -> anyhow::Error {
    let mut lines: Vec<String> = mistakes
        .iter()
        .take(MAX_SHOWN)
        .map(|mistake| format!("{}:{mistake}", path.display()))
        .collect();
    if mistakes.len() > MAX_SHOWN {
        lines.push(format!("and {} more", mistakes.len() - MAX_SHOWN));
    }
    anyhow!(lines.join("\n"))
}

pub fn parse_rules(
    path: &Path,
    text: &str,
    regions: &Regions,
    secret: &KeySecret,
) -> Result<RuleSet> {
    RuleSet::parse(text, regions, secret).map_err(|mistakes| located(path, &mistakes))
}
