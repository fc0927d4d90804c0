//! A case's medians and ratios, as a table or as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::cases::Case;
use crate::figures::{Bound, Figures, Measure, Target, median};
use crate::measure::{BUILDS, Row};

#[derive(Serialize)]
pub struct Report {
    case: &'static str,
    about: &'static str,
    contestants: Vec<Standing>,
    comparisons: Vec<Comparison>,
    failures: Vec<String>,
}

#[derive(Serialize)]
struct Standing {
    name: String,
    medians: Figures,
    rounds: Vec<Figures>,
}

#[derive(Serialize)]
struct Comparison {
    what: String,
    value: f64,
    target: Option<Bound>,
    met: Option<bool>,
}

impl Report {
    pub fn new(case: &Case, outcome: Result<Vec<Row>>) -> Self {
        let (rows, mut failures) = match outcome {
            Ok(rows) => (rows, vec![]),
            Err(error) => (vec![], vec![format!("{error:#}")]),
        };
        for row in &rows {
            let faults = row.faults.iter();
            failures.extend(faults.map(|(what, count)| format!("{}: {count} {what}", row.name())));
        }
        let against_targets = case.targets.iter().flat_map(|target| {
            BUILDS.into_iter().filter_map(|build| against_target(&rows, build, target))
        });
        let comparisons = against_targets.chain(between_builds(&rows, &case.targets)).collect();
        let contestants = rows.iter().map(Standing::new).collect();
        Self { case: case.name, about: case.about, contestants, comparisons, failures }
    }

    pub fn failed(&self) -> bool {
        !self.failures.is_empty()
    }
}

fn values(row: &Row, measure: Measure) -> impl Iterator<Item = f64> {
    row.rounds.iter().filter_map(move |round| round.get(&measure).copied())
}

impl Standing {
    fn new(row: &Row) -> Self {
        let measures = row.rounds.iter().take(1).flat_map(BTreeMap::keys);
        let medians =
            measures.filter_map(|&measure| Some((measure, median(values(row, measure))?)));
        Self { name: row.name(), medians: medians.collect(), rounds: row.rounds.clone() }
    }
}

/// That build's row for an entry of Weir's, or the only row for another's.
fn find<'a>(rows: &'a [Row], build: &str, entry: &str) -> Option<&'a Row> {
    rows.iter().find(|row| row.entry == entry && (row.build == build || row.build.is_empty()))
}

/// Taken within each round, where the machine was most alike for both.
fn ratio(top: (&Row, Measure), bottom: (&Row, Measure)) -> Option<f64> {
    median(values(top.0, top.1).zip(values(bottom.0, bottom.1)).map(|(top, bottom)| top / bottom))
}

/// `None` when a contestant that it needs was not given.
fn against_target(rows: &[Row], build: &str, target: &Target) -> Option<Comparison> {
    // A figure that is not Weir's is the same for both builds, and is shown once.
    let row =
        find(rows, build, target.entry).filter(|row| row.build == build || build == BUILDS[0])?;
    let figure = format!("{}: {}", target.measure.heading(), row.name());
    let (what, value) = match target.over {
        None => (figure, median(values(row, target.measure))?),
        Some((other, measure)) => {
            let other = find(rows, build, other)?;
            let ratio = ratio((row, target.measure), (other, measure))?;
            let (note, less) = if target.excess { (", less 1", 1.0) } else { ("", 0.0) };
            (format!("{figure} ÷ {}{note}", other.name()), ratio - less)
        }
    };
    let met = target.bound.map(|bound| match bound {
        Bound::AtLeast(least) => value >= least,
        Bound::AtMost(most) => value <= most,
    });
    Some(Comparison { what, value, target: target.bound, met })
}

/// The second build over the first, in each figure that has a target.
fn between_builds(rows: &[Row], targets: &[Target]) -> impl Iterator<Item = Comparison> {
    let figures: BTreeSet<_> =
        targets.iter().map(|target| (target.entry, target.measure)).collect();
    figures.into_iter().filter_map(|(entry, measure)| {
        let of = |build| rows.iter().find(|row| (row.build, row.entry) == (build, entry));
        let (first, second) = (of(BUILDS[0])?, of(BUILDS[1])?);
        let what = format!("{}: {} ÷ {}", measure.heading(), second.name(), first.name());
        let value = ratio((second, measure), (first, measure))?;
        Some(Comparison { what, value, target: None, met: None })
    })
}

impl Comparison {
    fn cells(&self) -> Vec<String> {
        let target = match self.target {
            Some(Bound::AtLeast(least)) => format!("target ≥ {least:.2}"),
            Some(Bound::AtMost(most)) => format!("target ≤ {most:.2}"),
            None => String::new(),
        };
        let verdict = self.met.map_or("", |met| if met { "met" } else { "MISSED" });
        vec![self.what.clone(), format!("{:.2}", self.value), target, verdict.into()]
    }
}

fn write_table(out: &mut fmt::Formatter, lines: impl Iterator<Item = Vec<String>>) -> fmt::Result {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(lines);
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    if table.is_empty() { Ok(()) } else { writeln!(out, "{}", table.trim_fmt()) }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}: {}", self.case, self.about)?;
        let columns: BTreeSet<Measure> =
            self.contestants.iter().flat_map(|standing| standing.medians.keys().copied()).collect();
        let line = |name: &str, cell: &dyn Fn(Measure) -> String| {
            std::iter::once(name.into()).chain(columns.iter().copied().map(cell)).collect()
        };
        let headings = (!columns.is_empty()).then(|| line("", &|measure| measure.heading().into()));
        let lines = self.contestants.iter().map(|Standing { name, medians, .. }| {
            line(name, &|measure| medians.get(&measure).map_or("-".into(), |x| measure.show(*x)))
        });
        write_table(out, headings.into_iter().chain(lines))?;
        write_table(out, self.comparisons.iter().map(Comparison::cells))?;
        self.failures.iter().try_for_each(|failure| writeln!(out, " FAILED {failure}"))
    }
}
