//! Reads and checks scenario files.

mod entries;
mod file;
mod overrides;
mod source;
mod trace;
mod values;

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_saphyr::{MessageFormatter, UserMessageFormatter};

pub use overrides::Overrides;
pub use source::built_in_names;
pub use values::Span;
pub(crate) use values::region as find_region;

use crate::text::{count, plain};
use crate::{Delays, Region, Rule, Scenario, Scope, Shape, Traffic};
use entries::Entries;
use file::{File, List, Text};
use source::Source;

const MAX_FILE_MIB: u64 = 1;
const MAX_TRACE_MIB: u64 = 64;
const REGIONS: RangeInclusive<usize> = 3..=20;
const MAX_REGION_NAME: usize = 24;
/// Of `traffic`, and of `faults`.
const MAX_ENTRIES: usize = 1000;
const MAX_ARRIVALS: usize = 2_000_000;
const MAX_KEYS: u64 = 10_000_000;
const MAX_WINDOWS: u64 = 1_000_000;
const MAX_TIME_MS: u64 = 30 * 24 * 3_600_000;
const DEFAULT_WINDOWS: f64 = 30.0;

/// Why a scenario could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{given:?} is neither a file nor a built-in scenario; those are {}", .names.join(", "))]
    Unknown { given: String, names: Vec<&'static str> },
    #[error("cannot read {path}: {error}")]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{path}:{line}: {cause}")]
    Mistake { path: PathBuf, line: u64, cause: String },
    #[error("--{flag}: {cause}")]
    Flag { flag: &'static str, cause: String },
}

impl Scenario {
    /// Loads a built-in scenario by its name, or else a file.
    ///
    /// ```
    /// use weir_experiment::{Overrides, Scenario};
    ///
    /// let per_minute = Overrides { window_ms: Some(60_000), ..Overrides::default() };
    /// let scenario = Scenario::load("moving", &per_minute).unwrap();
    /// assert_eq!(scenario.duration_ms, 30 * 60_000);
    /// ```
    pub fn load(name_or_path: &str, overrides: &Overrides) -> Result<Self, LoadError> {
        let source = &Source::find(name_or_path)?;
        let file = parse(source)?;
        let defaults = Self::default();

        let regions = file.regions.map_or(Ok(defaults.regions), |list| regions(source, &list))?;
        let rule = rule(source, &file.rule.unwrap_or_default(), overrides)?;
        let entries = Entries { source, regions: &regions, window_ms: rule.window_ms };
        let mut traffic = each(source, &file.traffic, |entry| entries.traffic(entry))?;
        overrides.reshape(&mut traffic, &regions)?;
        let faults = file.faults.map(|list| each(source, &list, |entry| entries.fault(entry)));

        let written_ms = source.optional(&file.duration, |text| entries.period(text))?;
        let span = (overrides.duration.or(written_ms.map(Span::Millis)))
            .unwrap_or_else(|| default_duration(&traffic, rule.window_ms));
        let duration_ms = (span.ms(rule.window_ms).and_then(values::positive))
            .map_err(|cause| LoadError::Flag { flag: "duration", cause })?;

        let seed = source.optional(&file.seed, |text| values::whole(text, 0..=u64::MAX))?;
        let stem = || source.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let scenario = Self {
            name: file.name.unwrap_or_else(stem),
            description: overrides.description().or(file.description).unwrap_or_default(),
            delays: delays(&entries, &file.delays.unwrap_or_default())?,
            scopes: scopes(source, &file.scopes, overrides)?.unwrap_or(defaults.scopes),
            seed: overrides.seed.or(seed).unwrap_or(defaults.seed),
            faults: faults.transpose()?.unwrap_or_default(),
            regions,
            rule,
            duration_ms,
            traffic,
        };
        check_size(&scenario).map_err(|cause| source.mistake_at(&file.traffic, cause))?;
        Ok(scenario)
    }
}

fn parse(source: &Source) -> Result<File, LoadError> {
    let text = (source.text(MAX_FILE_MIB))
        .map_err(|error| LoadError::Unreadable { path: source.path.clone(), error })?;
    serde_saphyr::from_str(&text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        source.mistake(line, plain(&UserMessageFormatter.format_message(error.original_error())))
    })
}

fn each<E, T>(
    source: &Source,
    list: &List<E>,
    read: impl FnMut(&E) -> Result<T, LoadError>,
) -> Result<Vec<T>, LoadError> {
    if list.value.len() > MAX_ENTRIES {
        return Err(
            source.mistake_at(list, format!("more than the limit of {MAX_ENTRIES} entries"))
        );
    }
    list.value.iter().map(read).collect()
}

fn regions(source: &Source, list: &List<file::Region>) -> Result<Vec<Region>, LoadError> {
    if !REGIONS.contains(&list.value.len()) {
        let (least, most, given) = (REGIONS.start(), REGIONS.end(), list.value.len());
        let cause = format!("a scenario has {least} to {most} regions, not {given}");
        return Err(source.mistake_at(list, cause));
    }
    let mut regions = Vec::new();
    for region in &list.value {
        let name = source.read(&region.name, |name| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            if !(1..=MAX_REGION_NAME).contains(&name.len()) || !name.chars().all(allowed) {
                Err(format!("{name:?} is not 1 to {MAX_REGION_NAME} letters, digits, - _ or ."))
            } else if values::region(name, &regions).is_ok() {
                Err(format!("the region {name:?} is named twice"))
            } else {
                Ok(name.to_owned())
            }
        })?;
        let share = source.optional(&region.share, |text| values::whole(text, 1..=1_000_000))?;
        regions.push(Region { name, share: share.unwrap_or(1) as u32 });
    }
    Ok(regions)
}

fn rule(source: &Source, rule: &file::Rule, overrides: &Overrides) -> Result<Rule, LoadError> {
    let defaults = Rule::default();
    let limit = source.optional(&rule.limit, values::amount)?;
    let window_ms = source.optional(&rule.window, values::window)?;
    let algorithm = source.optional(&rule.algorithm, str::parse)?;
    let algorithm = overrides.algorithm.or(algorithm).unwrap_or(defaults.algorithm);
    Ok(Rule {
        limit: overrides.limit.or(limit).unwrap_or(defaults.limit),
        window_ms: overrides.window_ms.or(window_ms).unwrap_or(defaults.window_ms),
        algorithm,
        burst: source.optional(&rule.burst, values::amount)?.filter(|_| algorithm.is_bucket()),
        max_wait_ms: source.optional(&rule.max_wait, values::time)?.unwrap_or(defaults.max_wait_ms),
    })
}

fn delays(entries: &Entries, written: &file::Delays) -> Result<Delays, LoadError> {
    let source = entries.source;
    let mut delays = (source.optional(&written.default, values::time)?)
        .map_or_else(|| Delays::demo(entries.regions), Delays::uniform);
    for pair in &written.pairs {
        match each(source, &pair.between, |name| entries.region(name))?[..] {
            [a, b] if a != b => delays.set(a, b, source.read(&pair.delay, values::time)?),
            _ => return Err(source.mistake_at(&pair.between, "name two different regions")),
        }
    }
    Ok(delays)
}

/// In the order given, each once. `None` if none is given.
fn scopes(
    source: &Source,
    written: &Option<List<Text>>,
    overrides: &Overrides,
) -> Result<Option<Vec<Scope>>, LoadError> {
    let written = written.as_ref().map(|list| each(source, list, |s| source.read(s, str::parse)));
    let written = written.transpose()?.unwrap_or_default();
    let mut scopes = Vec::new();
    for scope in if overrides.scopes.is_empty() { &written } else { &overrides.scopes } {
        if !scopes.contains(scope) {
            scopes.push(*scope);
        }
    }
    Ok(Some(scopes).filter(|scopes| !scopes.is_empty()))
}

/// A trace is played to the end of the window that holds its last row.
fn default_duration(traffic: &[Traffic], window_ms: u64) -> Span {
    let last_row_ms = |entry: &Traffic| match &entry.shape {
        Shape::Trace(rows) => rows.iter().map(|row| entry.from_ms + row.at_ms).max(),
        _ => None,
    };
    let last_ms = traffic.iter().filter_map(last_row_ms).max();
    Span::Windows(last_ms.map_or(DEFAULT_WINDOWS, |ms| (ms / window_ms + 1) as f64))
}

fn check_size(scenario: &Scenario) -> Result<(), String> {
    let Scenario { rule, duration_ms, traffic, .. } = scenario;
    let expected: f64 = traffic.iter().map(|entry| entry.expected(rule, *duration_ms)).sum();
    if duration_ms / rule.window_ms > MAX_WINDOWS {
        Err(format!("the run lasts more than the limit of {} windows", count(MAX_WINDOWS)))
    } else if expected > MAX_ARRIVALS as f64 {
        Err(format!(
            "the traffic makes about {} checks, more than the limit of {}; lower the rate or the \
             duration",
            count(expected as u64),
            count(MAX_ARRIVALS as u64)
        ))
    } else if expected == 0.0 {
        Err("no traffic falls within the run's duration".into())
    } else {
        Ok(())
    }
}
