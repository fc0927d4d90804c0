//! A report as one HTML page, with no script and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::Drawing;
use super::table::{Rows, wait};
use super::{Measures, Mode, Report};
use crate::Scope;
use crate::text::{count, percent, plain};

/// Up to this, denials at moments with room were made up for by other checks passing.
const SMALL_SHORTFALL: f64 = 0.02;

impl Report {
    pub fn html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (plain(&self.scenario)) " · Weir experiment" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        p.kicker { "Weir experiment" }
                        h1 { (plain(&self.scenario)) }
                        p.lead { (plain(&self.description)) " " (self.baseline()) }
                        ul.facts { @for fact in self.facts() { li { (fact) } } }
                    }
                    div.cards { @for scope in &self.scopes { (card(scope)) } }
                    (self.charts())
                    (self.figures())
                }
            }
        };
        page.into_string() + "\n"
    }

    fn charts(&self) -> Markup {
        let over_limit = self.count_chart(
            |step| &step.over_limit,
            |scope| format!("{} in all", count(scope.total.over_limit)),
        );
        let wrongly_denied = self.count_chart(
            |step| &step.wrongly_denied,
            |scope| format!("{} in all", count(scope.total.wrongly_denied)),
        );
        let waited = self.count_chart(
            |step| &step.waited,
            |scope| match scope.total.wait_ms {
                None => "0 in all".into(),
                waits => format!("median {}", wait(waits, |waits| waits.p50)),
            },
        );
        html! {
            (section(
                self.admitted_title(),
                "Each bar is the cost admitted, stacked by region. Grey is what one central \
                 limiter would have admitted on top of that.",
                self.admitted_chart(),
            ))
            (section(
                "Overshoot",
                "Checks per window that were admitted, but that a central limiter denies when it \
                 replays this scope's admissions.",
                over_limit,
            ))
            (section(
                "Wrongful denials",
                "Checks per window that were denied although that same limiter had room. Under \
                 overload, one unused place makes many of them.",
                wrongly_denied,
            ))
            (section(
                "Waiting",
                "Checks per window that waited to borrow from another region.",
                waited,
            ))
        }
    }

    fn figures(&self) -> Markup {
        html! {
            section {
                h2 { "Figures" }
                @if self.mode != Mode::Simulated {
                    p {
                        "A live run knows most decision times only to within a round trip, so a \
                         few checks can be miscounted as over the limit or wrongly denied."
                    }
                }
                (table(self.summary_rows(), 1))
                (table(self.region_rows(), 2))
                @if let Some(rows) = self.replication_rows() { (table(rows, 1)) }
            }
        }
    }
}

fn card(measures: &Measures) -> Markup {
    let promise = match measures.scope {
        Scope::Global => "Never waits; repays what it overshoots",
        Scope::Exact => "Never exceeds; borrows between regions",
        Scope::RegionalShare => "A fixed share for each region",
        Scope::PerRegion => "The whole limit in each region",
    };
    let total = &measures.total;
    let shortfall = measures.of_central.map(|ratio| (1.0 - ratio).max(0.0));
    html! {
        article {
            h2 { (measures.scope) }
            p { (promise) }
            p.headline {
                strong { (percent(measures.of_central)) } " of what one central limiter admits"
            }
            dl {
                div { dt { "worst window" } dd { "+" (percent(measures.worst_overshoot)) } }
                div { dt { "shortfall" } dd { (percent(shortfall)) } }
                div { dt { "waited" } dd { (percent(total.waited_share())) } }
            }
            @if total.wrongly_denied > 0 {
                p.note {
                    @if shortfall.is_some_and(|lost| lost > SMALL_SHORTFALL) {
                        "The shortfall is traffic lost: "
                    } @else {
                        "Little or no traffic is lost. Under overload, different checks pass than centrally: "
                    }
                    (count(total.wrongly_denied)) " checks were denied at a moment with room."
                }
            }
        }
    }
}

fn section(title: &str, explanation: &str, chart: Drawing) -> Markup {
    html! {
        section { h2 { (title) } p { (explanation) } div.wide { (chart.element(title, 0.0)) } }
    }
}

/// The first `labels` columns are text. An empty row parts two groups.
pub fn table(rows: Rows, labels: usize) -> Markup {
    let is_label = || (0..).map(|column| column < labels);
    html! {
        div.wide {
            table {
                thead {
                    tr {
                        @for (name, label) in rows[0].iter().zip(is_label()) {
                            th.label[label] { (name) }
                        }
                    }
                }
                @for group in rows[1..].split(Vec::is_empty) {
                    tbody.totalled[labels > 1] {
                        @for row in group {
                            tr {
                                @for (cell, label) in row.iter().zip(is_label()) {
                                    td.label[label] { (cell) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
