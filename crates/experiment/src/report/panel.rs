//! One scope's plot: bars over time, stacked by region.

use maud::{Markup, html};

use super::timeline::{ScopeStep, Step};
use super::{Measures, Report};
use crate::text;

pub const INK: &str = "#1b2433";
pub const MUTED: &str = "#667085";
pub const GHOST: &str = "#d9dee7";
pub const FAULT: &str = "#e5484d";
pub const GRID: &str = "#e9ecf1";

/// The first three stay apart in every common kind of colour blindness.
const REGION_COLOURS: [&str; 20] = [
    "#2a5fc1", "#35b5ac", "#f2a93b", "#8a63d2", "#e0709b", "#6aa84f", "#17406f", "#c96a2b",
    "#7db7f0", "#0f766e", "#d9c84a", "#5b3a99", "#f3a6a0", "#a5d08a", "#5c7a99", "#8c4a2f",
    "#c3aef0", "#8fdad3", "#a83262", "#7a7a2e",
];

pub fn colour(region: usize) -> &'static str {
    REGION_COLOURS[region % REGION_COLOURS.len()]
}

/// Which of a step's values a plot shows.
pub type Series = fn(&ScopeStep) -> &[f64];

/// A plot's frame. Its origin is the top left corner of the area that the bars stand in.
pub struct Panel<'a> {
    report: &'a Report,
    series: Series,
    width: f64,
    height: f64,
    /// Whether the limit and the central limiter are drawn.
    against_limit: bool,
    tick: f64,
    top: f64,
}

impl<'a> Panel<'a> {
    /// One scale serves all scopes, so that they can be compared by eye.
    pub fn new(report: &'a Report, series: Series, size: (f64, f64), against_limit: bool) -> Self {
        let steps = report.scopes.iter().flat_map(|scope| &scope.timeline);
        let mut highest = steps.map(|step| series(step).iter().sum()).fold(1.0, f64::max);
        if against_limit {
            let guides = report.timeline.iter().map(|step| step.central.max(step.limit * 1.15));
            highest = guides.fold(highest, f64::max);
        }
        let (width, height) = size;
        let tick = round_step(highest / (height / 40.0).floor()).max(1.0);
        Self { report, series, width, height, against_limit, tick, top: highest * 1.04 }
    }

    fn x(&self, at_ms: u64) -> f64 {
        tenths(self.width * at_ms as f64 / self.report.duration_ms.max(1) as f64)
    }

    fn y(&self, value: f64) -> f64 {
        tenths(self.height * (1.0 - value / self.top))
    }

    pub fn draw(&self, scope: &Measures) -> Markup {
        let empty = scope.timeline.iter().flat_map(self.series).all(|&value| value == 0.0);
        html! {
            (self.axes())
            (self.faults())
            @for (step, values) in self.report.timeline.iter().zip(&scope.timeline) {
                (self.bar(step, (self.series)(values)))
            }
            @if self.against_limit {
                path d=(self.limit_path()) fill="none" stroke=(INK) stroke-width="1.5"
                    stroke-dasharray="5 3" {}
            } @else if empty {
                text x=(self.width / 2.0) y=(self.height / 2.0) text-anchor="middle" fill=(MUTED)
                    font-size="13" { "none" }
            }
        }
    }

    fn axes(&self) -> Markup {
        let values = (0..).map(|n| f64::from(n) * self.tick).take_while(|&value| value <= self.top);
        let (unit_ms, unit) = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")]
            .into_iter()
            .find(|&(unit_ms, _)| self.report.duration_ms >= 4 * unit_ms)
            .unwrap_or((1, "ms"));
        let units = self.report.duration_ms / unit_ms;
        let every = round_step(units as f64 / 6.0).max(1.0) as usize;
        html! {
            g font-size="11" fill=(MUTED) {
                @for value in values {
                    path d={ "M0 " (self.y(value)) "h" (self.width) } stroke=(GRID) {}
                    text x="-7" y=(self.y(value)) dy="4" text-anchor="end" { (short(value)) }
                }
                @for mark in (0..=units).step_by(every) {
                    text x=(self.x(mark * unit_ms)) y=(self.height + 17.0) text-anchor="middle" {
                        (mark) @if mark > 0 { (unit) }
                    }
                }
            }
        }
    }

    fn faults(&self) -> Markup {
        html! {
            @for fault in &self.report.faults {
                @let (from, until) = (self.x(fault.from_ms), self.x(fault.until_ms));
                g {
                    title { (fault.label()) }
                    rect x=(from) width=(tenths(until - from)) y="-4" height=(self.height + 4.0)
                        fill=(FAULT) fill-opacity="0.09" {}
                    path d={ "M" (from) " -4V" (self.height) "M" (until) " -4V" (self.height) }
                        stroke=(FAULT) stroke-opacity="0.5" {}
                }
            }
        }
    }

    fn bar(&self, step: &Step, values: &[f64]) -> Markup {
        let slot = self.x(step.until_ms) - self.x(step.from_ms);
        let gap = if slot < 4.0 { 0.0 } else { (slot * 0.16).min(6.0) };
        let block = |low: f64, high: f64, fill: &str| {
            html! {
                rect x=(tenths(self.x(step.from_ms) + gap / 2.0)) width=(tenths(slot - gap))
                    y=(self.y(high)) height=(tenths(self.y(low) - self.y(high))) fill=(fill) {}
            }
        };
        let sum = |regions: usize| values[..regions].iter().sum::<f64>();
        html! {
            g shape-rendering=[(gap == 0.0).then_some("crispEdges")] {
                title {
                    "from " (text::time(step.from_ms)) ": " (tenths(sum(values.len())))
                    @if self.against_limit { " of " (tenths(step.offered)) " offered" }
                }
                @if self.against_limit && step.central > sum(values.len()) {
                    (block(sum(values.len()), step.central, GHOST))
                }
                @for region in (0..values.len()).filter(|&region| values[region] > 0.0) {
                    (block(sum(region), sum(region + 1), colour(region)))
                }
            }
        }
    }

    fn limit_path(&self) -> String {
        let mut path = String::new();
        for steps in self.report.timeline.chunk_by(|a, b| a.limit == b.limit) {
            let (y, until) = (self.y(steps[0].limit), self.x(steps[steps.len() - 1].until_ms));
            path += &format!("{}{y}H{until}", if path.is_empty() { "M0 " } else { "V" });
        }
        path
    }
}

pub fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0 + 0.0
}

/// The least of 1, 2, 5, 10, 20 and so on that is at least this.
pub fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|n| n * power).into_iter().find(|&n| n >= least).unwrap_or(10.0 * power)
}

/// `1500` as `1.5k`.
pub fn short(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) = units.into_iter().find(|&(unit, _)| value >= unit).unwrap_or((1.0, ""));
    format!("{}{suffix}", tenths(value / unit))
}
