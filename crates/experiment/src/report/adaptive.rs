//! How an adaptive limit followed a backend that lost capacity for a time.

use std::ops::Range;

use maud::{DOCTYPE, PreEscaped, html};
use serde::Serialize;

use super::chart::{Drawing, GUTTER, WIDTH, shift};
use super::panel::{FAULT, GRID, INK, MUTED, colour, round_step, short, tenths};
use super::table::{Rows, text_table};
use crate::Render;
use crate::text::percent;

/// The scenario's name and description.
pub const ADAPTIVE: [&str; 2] =
    ["adaptive", "A backend's capacity drops to a quarter and returns, under an adaptive limit."];
/// The limit has this many seconds to settle before its swing is measured.
const SETTLING: usize = 20;
/// The backend has recovered once it is well for this many seconds in a row.
const WELL_FOR: usize = 5;

/// One second. Latency and failures count in the second in which their calls end.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Second {
    pub capacity: f64,
    pub limit: f64,
    pub admitted: f64,
    pub served: f64,
    pub failed: f64,
    /// The mean.
    pub latency_ms: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AdaptiveReport {
    seed: u64,
    target_latency_ms: f64,
    outage_s: Range<usize>,
    /// From the drop until latency is under the target, with at most 5% failing.
    pub latency_back_s: Option<usize>,
    /// From the recovery until the limit is whole for good.
    pub limit_back_s: Option<usize>,
    /// In the settled part of the outage: the limit's standard deviation ÷ its mean, the calls
    /// served ÷ the capacity, and the seconds in which the backend was slow or failing.
    pub swing: f64,
    pub capacity_used: f64,
    pub unwell_s: usize,
    timeline: Vec<Second>,
}

type Line = (&'static str, &'static str, fn(&AdaptiveReport, &Second) -> f64);

impl AdaptiveReport {
    pub fn new(seed: u64, target_ms: f64, outage_s: Range<usize>, timeline: Vec<Second>) -> Self {
        let is_well =
            |at: &Second| at.latency_ms <= target_ms && at.failed <= 0.05 * (at.served + at.failed);
        let settled = &timeline[outage_s.start + SETTLING..outage_s.end];
        let mean = |of: &dyn Fn(&Second) -> f64| {
            settled.iter().map(of).sum::<f64>() / settled.len() as f64
        };
        let (limit, after) = (mean(&|at| at.limit), &timeline[outage_s.end..]);
        let whole = after.iter().rev().take_while(|at| at.limit >= timeline[0].limit).count();
        Self {
            seed,
            target_latency_ms: target_ms,
            latency_back_s: timeline[outage_s.clone()]
                .windows(WELL_FOR)
                .position(|run| run.iter().all(is_well)),
            limit_back_s: (whole > 0).then_some(after.len() - whole),
            swing: mean(&|at| (at.limit - limit).powi(2)).sqrt() / limit,
            capacity_used: mean(&|at| at.served / at.capacity),
            unwell_s: settled.iter().filter(|at| !is_well(at)).count(),
            outage_s,
            timeline,
        }
    }

    fn rows(&self) -> Rows {
        let seconds = |time: Option<usize>| time.map_or("never".into(), |time| format!("{time} s"));
        [
            ("figure", "measured".into(), "target"),
            ("latency back under target", seconds(self.latency_back_s), "10 s"),
            ("limit back after recovery", seconds(self.limit_back_s), "60 s"),
            ("swing of the settled limit", percent(self.swing), "15%"),
            ("capacity used when settled", percent(self.capacity_used), ""),
            ("slow or failing when settled", seconds(Some(self.unwell_s)), ""),
        ]
        .map(|(name, measured, target)| vec![name.into(), measured, target.into()])
        .into()
    }

    fn plot(&self, title: &str, lines: &[Line]) -> Drawing {
        let (width, height) = (WIDTH - GUTTER, 200.0);
        let values = lines.iter().flat_map(|line| self.timeline.iter().map(|at| line.2(self, at)));
        let top = 1.05 * values.fold(1.0, f64::max);
        let x = |second: usize| tenths(width * second as f64 / self.timeline.len() as f64);
        let y = |value: f64| tenths(height * (1.0 - value / top));
        let ticks = (0..).map(|n| f64::from(n) * round_step(top / 6.0));
        let markup = html! {
            g transform=(shift(GUTTER, 34.0)) font-size="12" fill=(MUTED) {
                text y="-15" font-size="14" font-weight="700" fill=(INK) { (title) }
                rect x=(x(self.outage_s.start)) width=(x(self.outage_s.len())) height=(height)
                    fill=(FAULT) fill-opacity="0.09" {}
                @for tick in ticks.take_while(|&tick| tick <= top) {
                    path d={ "M0 " (y(tick)) "h" (width) } stroke=(GRID) {}
                    text x="-7" y=(y(tick)) dy="4" text-anchor="end" { (short(tick)) }
                }
                @for mark in (0..self.timeline.len()).step_by(20) {
                    text x=(x(mark)) y=(height + 17.0) text-anchor="middle" { (mark) "s" }
                }
                @for (place, (name, stroke, value)) in lines.iter().enumerate() {
                    @let left = width - 100.0 * (lines.len() - place) as f64;
                    path d={ "M" (left) " -19h16" } stroke=(stroke) stroke-width="3" {}
                    text x=(left + 22.0) y="-15" fill=(INK) { (name) }
                    polyline fill="none" stroke=(stroke) stroke-width="1.8" points={
                        @for (second, at) in self.timeline.iter().enumerate() {
                            (x(second)) "," (y(value(self, at))) " "
                        }
                    } {}
                }
            }
        };
        Drawing { markup, height: height + 66.0 }
    }
}

impl Render for AdaptiveReport {
    fn table(&self) -> String {
        format!("{}\n\n{}", ADAPTIVE.join(": "), text_table(self.rows(), 1))
    }

    fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }

    fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        self.timeline.iter().for_each(|at| writer.serialize(at).expect("a second is plain data"));
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into()
    }

    fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    title { (ADAPTIVE[0]) " · Weir experiment" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header { h1 { (ADAPTIVE[0]) } p.lead { (ADAPTIVE[1]) } }
                    section { div.wide { (PreEscaped(self.svg())) } (super::html::table(self.rows(), 1)) }
                }
            }
        };
        page.into_string() + "\n"
    }

    fn svg(&self) -> String {
        let calls: [Line; 3] = [
            ("capacity", INK, |_, at| at.capacity),
            ("admitted", colour(2), |_, at| at.admitted),
            ("limit", colour(0), |_, at| at.limit),
        ];
        let latency: [Line; 2] = [
            ("target", INK, |report, _| report.target_latency_ms),
            ("latency", colour(1), |_, at| at.latency_ms),
        ];
        let chart =
            self.plot("Calls a second", &calls).above(self.plot("Mean latency, ms", &latency));
        chart.element(ADAPTIVE[1], 24.0).into_string() + "\n"
    }
}
