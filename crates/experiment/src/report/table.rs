//! A report as tables: for a terminal, and as the cells that the HTML page shows too.

use comfy_table::{CellAlignment, ContentArrangement, Table, TableComponent, presets};
use indicatif::DecimalBytes;

use super::{Counts, Measures, Percentiles, Report};
use crate::text::{count, percent, plain, time};

const WIDTH: u16 = 100;
const NONE: &str = "–";

/// The first row is the header.
pub type Rows = Vec<Vec<String>>;

impl Report {
    pub fn table(&self) -> String {
        let mut heading = vec![plain(&self.scenario), plain(&self.description)];
        heading.retain(|line| !line.is_empty());
        heading = vec![heading.join(": "), self.facts().join(" · ")];
        heading.extend(self.faults.iter().map(|fault| format!("fault: {}", fault.label())));

        let mut parts = vec![
            paragraph(heading),
            text_table(self.region_rows(), 2),
            paragraph(vec![self.baseline()]),
            text_table(self.summary_rows(), 1),
        ];
        parts.extend(self.replication_rows().map(|rows| text_table(rows, 1)));
        parts.join("\n")
    }

    /// Each scope's regions and total, with an empty row between scopes.
    pub(super) fn region_rows(&self) -> Rows {
        let any = |test: fn(&Counts) -> bool| self.scopes.iter().any(|scope| test(&scope.total));
        let mut columns: Vec<Column<Counts>> = vec![
            ("offered", |counts| count(counts.offered)),
            ("admitted", |counts| count(counts.admitted)),
            ("denied", |counts| count(counts.denied)),
        ];
        if any(|total| total.failed > 0) {
            columns.push(("failed", |counts| count(counts.failed)));
        }
        if any(|total| total.latency_us.is_some()) {
            columns.push(("p50 ms", |counts| millis(counts.latency_us.map(|us| us.p50))));
            columns.push(("p99 ms", |counts| millis(counts.latency_us.map(|us| us.p99))));
        }

        let mut rows = vec![header(&["scope", "region"], &columns)];
        for (position, measures) in self.scopes.iter().enumerate() {
            rows.extend((position > 0).then(Vec::new));
            let mut scope = Some(measures.scope.to_string());
            for (region, counts) in self.by_region(measures) {
                let labels = [scope.take().unwrap_or_default(), plain(region.unwrap_or("total"))];
                rows.push(row(labels, &columns, counts));
            }
        }
        rows
    }

    pub(super) fn summary_rows(&self) -> Rows {
        self.scope_rows(&[
            ("of central", |scope| percent(scope.of_central)),
            ("of limit", |scope| percent(scope.of_limit)),
            ("worst window", |scope| format!("+{}", percent(scope.worst_overshoot))),
            ("over limit", |scope| count(scope.total.over_limit)),
            ("wrongly denied", |scope| count(scope.total.wrongly_denied)),
            ("waited", |scope| percent(scope.total.waited_share())),
            ("wait p99", |scope| wait(scope.total.wait_ms, |wait| wait.p99)),
        ])
    }

    pub(super) fn replication_rows(&self) -> Option<Rows> {
        fn sent(scope: &Measures) -> crate::Replication {
            scope.replication.unwrap_or_default()
        }
        let mut columns: Vec<Column<Measures>> = vec![
            ("frames", |scope| count(sent(scope).frames)),
            ("sent", |scope| DecimalBytes(sent(scope).bytes).to_string()),
        ];
        if !self.faults.is_empty() {
            let agreed = |scope: &Measures| sent(scope).agreed_after_ms.map_or(NONE.into(), time);
            columns.push(("agreed after last fault", agreed));
        }
        self.scopes
            .iter()
            .any(|scope| scope.replication.is_some())
            .then(|| self.scope_rows(&columns))
    }

    fn scope_rows(&self, columns: &[Column<Measures>]) -> Rows {
        let rows = self.scopes.iter().map(|scope| row([scope.scope.to_string()], columns, scope));
        [header(&["scope"], columns)].into_iter().chain(rows).collect()
    }
}

type Column<T> = (&'static str, fn(&T) -> String);

fn header<T>(labels: &[&str], columns: &[Column<T>]) -> Vec<String> {
    labels.iter().chain(columns.iter().map(|(name, _)| name)).map(|&name| name.into()).collect()
}

fn row<T>(labels: impl IntoIterator<Item = String>, columns: &[Column<T>], of: &T) -> Vec<String> {
    labels.into_iter().chain(columns.iter().map(|(_, cell)| cell(of))).collect()
}

fn millis(micros: Option<u64>) -> String {
    micros.map_or(NONE.into(), |micros| format!("{:.1}", micros as f64 / 1000.0))
}

pub fn wait(waits: Option<Percentiles>, pick: fn(Percentiles) -> u64) -> String {
    waits.map_or(NONE.into(), |waits| format!("{} ms", count(pick(waits))))
}

/// The first `labels` columns are text, and the rest are figures.
pub fn text_table(rows: Rows, labels: usize) -> String {
    let mut rows = rows.into_iter();
    let mut table = Table::new();
    table.set_header(rows.next().unwrap_or_default()).add_rows(rows);
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if position == 0 { 0 } else { 2 }, 0));
        if position >= labels {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.load_preset(presets::NOTHING).set_style(TableComponent::HeaderLines, '─');
    render(table)
}

fn paragraph(lines: Vec<String>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(lines.into_iter().map(|line| [line]));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 0)));
    render(table)
}

fn render(mut table: Table) -> String {
    table.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH).trim_fmt() + "\n"
}
