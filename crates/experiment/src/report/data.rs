//! A report for programs and spreadsheets.

use serde::Serialize;

use super::{Counts, Measures, Report};
use crate::Scope;

/// One scope in one region. The scope's own figures are only in its row for all regions.
#[derive(Serialize)]
struct Row {
    scenario: String,
    scope: Scope,
    region: String,
    offered: u64,
    admitted: u64,
    denied: u64,
    failed: u64,
    over_limit: u64,
    wrongly_denied: u64,
    waited: u64,
    wait_p50_ms: Option<u64>,
    wait_p99_ms: Option<u64>,
    latency_p50_us: Option<u64>,
    latency_p99_us: Option<u64>,
    of_limit: Option<f64>,
    of_central: Option<f64>,
    worst_overshoot: Option<f64>,
    frames: Option<u64>,
    bytes: Option<u64>,
    agreed_after_ms: Option<u64>,
}

impl Report {
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }

    pub fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for measures in &self.scopes {
            for (region, counts) in self.by_region(measures) {
                writer.serialize(self.row(measures, region, counts)).expect("a row is flat");
            }
        }
        let bytes = writer.into_inner().expect("memory takes every write");
        String::from_utf8(bytes).expect("every cell is text")
    }

    /// Each region's counts, and last those of all regions, which have no name.
    pub(super) fn by_region<'a>(
        &'a self,
        measures: &'a Measures,
    ) -> impl Iterator<Item = (Option<&'a str>, &'a Counts)> {
        let names = self.regions.iter().map(|name| Some(name.as_str()));
        names.zip(&measures.regions).chain([(None, &measures.total)])
    }

    fn row(&self, measures: &Measures, region: Option<&str>, counts: &Counts) -> Row {
        let whole = region.is_none().then_some(measures);
        let replication = whole.and_then(|whole| whole.replication);
        Row {
            scenario: inert(&self.scenario),
            scope: measures.scope,
            region: inert(region.unwrap_or("total")),
            offered: counts.offered,
            admitted: counts.admitted,
            denied: counts.denied,
            failed: counts.failed,
            over_limit: counts.over_limit,
            wrongly_denied: counts.wrongly_denied,
            waited: counts.waited,
            wait_p50_ms: counts.wait_ms.map(|wait| wait.p50),
            wait_p99_ms: counts.wait_ms.map(|wait| wait.p99),
            latency_p50_us: counts.latency_us.map(|latency| latency.p50),
            latency_p99_us: counts.latency_us.map(|latency| latency.p99),
            of_limit: whole.and_then(|whole| whole.of_limit),
            of_central: whole.and_then(|whole| whole.of_central),
            worst_overshoot: whole.map(|whole| whole.worst_overshoot),
            frames: replication.map(|sent| sent.frames),
            bytes: replication.map(|sent| sent.bytes),
            agreed_after_ms: replication.and_then(|sent| sent.agreed_after_ms),
        }
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn inert(text: &str) -> String {
    let text = crate::text::plain(text);
    if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
