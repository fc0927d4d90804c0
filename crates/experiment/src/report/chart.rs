//! Charts as SVG: a panel for each scope, side by side.

use maud::{Markup, html};

use super::panel::{FAULT, GHOST, INK, MUTED, Panel, Series, colour};
use super::{Measures, Report};
use crate::text::{percent, plain};

pub const WIDTH: f64 = 1080.0;
/// Left of each panel, for its scale.
pub const GUTTER: f64 = 46.0;
/// Right of each panel, for half of its last time mark.
const MARGIN: f64 = 14.0;
const ABOVE_PANEL: f64 = 34.0;
const BELOW_PANEL: f64 = 26.0;
const LEGEND_LINE: f64 = 22.0;
const MAX_LEGEND_FAULTS: usize = 8;
const FONT: &str = "system-ui, -apple-system, 'Segoe UI', 'Liberation Sans', Arial, sans-serif";

/// Some SVG, [`WIDTH`] wide, with its origin at the top left.
pub struct Drawing {
    pub markup: Markup,
    pub height: f64,
}

impl Drawing {
    pub fn above(self, other: Self) -> Self {
        let markup =
            html! { (self.markup) g transform=(shift(0.0, self.height)) { (other.markup) } };
        Self { markup, height: self.height + other.height }
    }

    /// An `svg` element with this much room on every side.
    pub fn element(self, label: &str, padding: f64) -> Markup {
        let (width, height) = (WIDTH + 2.0 * padding, self.height + 2.0 * padding);
        html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) }
                width=(width) height=(height) role="img" aria-label=(label) font-family=(FONT) {
                rect width=(width) height=(height) rx=(padding / 2.0) fill="#fff" {}
                g transform=(shift(padding, padding)) { (self.markup) }
            }
        }
    }
}

pub fn shift(x: f64, y: f64) -> String {
    format!("translate({x} {y})")
}

impl Report {
    /// The main chart on its own, with a heading.
    pub fn svg(&self) -> String {
        let title = format!("{}: {}", plain(&self.scenario), self.admitted_title().to_lowercase());
        let markup = html! {
            text y="16" font-size="19" font-weight="700" fill=(INK) { (title) }
            text y="38" font-size="13" fill=(MUTED) { (self.facts().join(" · ")) }
        };
        let chart = Drawing { markup, height: 58.0 }.above(self.admitted_chart());
        chart.element(&title, 24.0).into_string() + "\n"
    }

    pub(super) fn admitted_title(&self) -> &'static str {
        if self.keys > 1 {
            "Admitted per window, for the busiest key"
        } else {
            "Admitted per window"
        }
    }

    pub(super) fn admitted_chart(&self) -> Drawing {
        let note = |scope: &Measures| format!("{} of central", percent(scope.of_central));
        self.panels(|step| &step.admitted, 230.0, true, note).above(self.legend())
    }

    /// A low chart of some count of checks.
    pub(super) fn count_chart(&self, series: Series, note: fn(&Measures) -> String) -> Drawing {
        self.panels(series, 120.0, false, note)
    }

    fn panels(
        &self,
        series: Series,
        height: f64,
        against_limit: bool,
        note: fn(&Measures) -> String,
    ) -> Drawing {
        let column = (WIDTH / self.scopes.len().max(1) as f64).floor();
        let width = column - GUTTER - MARGIN;
        let panel = Panel::new(self, series, (width, height), against_limit);
        let markup = html! {
            @for (position, scope) in self.scopes.iter().enumerate() {
                g transform=(shift(position as f64 * column + GUTTER, ABOVE_PANEL)) {
                    text y="-15" font-size="14" font-weight="700" fill=(INK) { (scope.scope) }
                    text x=(width) y="-15" text-anchor="end" font-size="12" fill=(MUTED) {
                        (note(scope))
                    }
                    (panel.draw(scope))
                }
            }
        };
        Drawing { markup, height: ABOVE_PANEL + height + BELOW_PANEL }
    }

    fn legend(&self) -> Drawing {
        let square = |fill| html! { rect y="-10" width="12" height="12" rx="2" fill=(fill) {} };
        let dashes = html! {
            path d="M0 -4h13" stroke=(INK) stroke-width="1.5" stroke-dasharray="5 3" {}
        };
        let shade = html! {
            rect y="-10" width="12" height="12" fill=(FAULT) fill-opacity="0.12" stroke=(FAULT)
                stroke-opacity="0.5" {}
        };
        let regions = self.regions.iter().enumerate();
        let mut entries: Vec<_> =
            regions.map(|(at, name)| (square(colour(at)), plain(name))).collect();
        entries.push((square(GHOST), "short of one central limiter".into()));
        entries.push((dashes, "limit".into()));
        let (named, rest) = self.faults.split_at(self.faults.len().min(MAX_LEGEND_FAULTS));
        entries.extend(named.iter().map(|fault| (shade.clone(), fault.label())));
        entries.extend((!rest.is_empty()).then(|| (shade, format!("{} more faults", rest.len()))));

        let (mut x, mut y) = (GUTTER, LEGEND_LINE);
        let placed: Vec<_> = (entries.into_iter())
            .map(|(symbol, label)| {
                // The reader's font is unknown, so this errs on the wide side.
                let width = (38.0 + 6.3 * label.chars().count() as f64).round();
                if x + width > WIDTH && x > GUTTER {
                    (x, y) = (GUTTER, y + LEGEND_LINE);
                }
                x += width;
                html! {
                    g transform=(shift(x - width, y)) { (symbol) text x="18" { (label) } }
                }
            })
            .collect();
        let markup = html! { g font-size="12" fill=(INK) { @for entry in placed { (entry) } } };
        Drawing { markup, height: y + 6.0 }
    }
}
