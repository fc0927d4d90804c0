//! Traffic shapes, and the arrivals that each one makes.

use std::iter;
use std::ops::Range;

use rand::distr::weighted::WeightedIndex;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Exp1, Zipf};
use weir_api::MAX_AMOUNT;

use super::Rule;

/// One check to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub at_ms: u64,
    pub region: usize,
    pub key: u32,
    pub cost: u64,
}

/// One source of checks. A scenario adds up any number of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    pub shape: Shape,
    /// Of each check. It multiplies the costs in a trace.
    pub cost: u64,
    pub from_ms: u64,
    /// `None` goes on to the end of the run.
    pub until_ms: Option<u64>,
}

/// A `mix` holds one weight for each region. Only `Zipf` and `Trace` use any key but 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Steady {
        rate: Rate,
        mix: Vec<f64>,
        spacing: Spacing,
    },
    /// Many checks in one millisecond: at the start, and then again every so often.
    Burst {
        size: BurstSize,
        mix: Vec<f64>,
        every_ms: Option<u64>,
    },
    /// All in one region at a time, taking those of `through` in turn.
    Moving {
        rate: Rate,
        every_ms: u64,
        through: Vec<usize>,
        spacing: Spacing,
    },
    /// Key `n` is asked for in proportion to 1 / (n + 1)^exponent.
    Zipf {
        rate: Rate,
        mix: Vec<f64>,
        keys: u32,
        exponent: f64,
        spacing: Spacing,
    },
    /// Recorded arrivals, whose times count from the traffic's start.
    Trace(Vec<Arrival>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    /// Checks a second, whatever they cost.
    PerSecond(f64),
    /// The cost offered in a window, as a multiple of the rule's first limit.
    TimesLimit(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BurstSize {
    Checks(u64),
    /// The cost offered over all regions, as a multiple of the rule's first limit.
    TimesLimit(f64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spacing {
    /// Random gaps and random regions, as from many independent clients.
    #[default]
    Poisson,
    /// Equal gaps, and regions in a fixed rotation.
    Even,
}

/// At a cost of 1, for the whole run.
impl From<Shape> for Traffic {
    fn from(shape: Shape) -> Self {
        Self { shape, cost: 1, from_ms: 0, until_ms: None }
    }
}

impl Traffic {
    /// Poisson arrivals at a cost of 1, for the whole run.
    pub fn steady(rate: Rate, mix: impl Into<Vec<f64>>) -> Self {
        Shape::Steady { rate, mix: mix.into(), spacing: Spacing::Poisson }.into()
    }

    fn span(&self, duration_ms: u64) -> Range<u64> {
        self.from_ms..self.until_ms.unwrap_or(u64::MAX).min(duration_ms)
    }

    fn gap_ms(&self, rate: Rate, rule: &Rule) -> f64 {
        match rate {
            Rate::PerSecond(checks) => 1000.0 / checks,
            Rate::TimesLimit(times) => {
                rule.window_ms as f64 * self.cost as f64 / (times * rule.limit as f64)
            }
        }
    }

    fn checks(&self, size: BurstSize, rule: &Rule) -> u64 {
        match size {
            BurstSize::Checks(checks) => checks,
            BurstSize::TimesLimit(times) => {
                (times * rule.limit as f64 / self.cost as f64).round() as u64
            }
        }
    }

    /// How many arrivals to expect, worked out without making them.
    pub(crate) fn expected(&self, rule: &Rule, duration_ms: u64) -> f64 {
        let span = self.span(duration_ms);
        let length_ms = span.end.saturating_sub(span.start);
        match &self.shape {
            Shape::Steady { rate, .. } | Shape::Moving { rate, .. } | Shape::Zipf { rate, .. } => {
                length_ms as f64 / self.gap_ms(*rate, rule)
            }
            Shape::Burst { size, every_ms, .. } => {
                let bursts = length_ms.div_ceil(every_ms.unwrap_or(u64::MAX));
                bursts as f64 * self.checks(*size, rule).max(1) as f64
            }
            Shape::Trace(rows) => {
                rows.iter().filter(|row| span.contains(&(self.from_ms + row.at_ms))).count() as f64
            }
        }
    }

    pub(super) fn arrivals(
        &self,
        rule: &Rule,
        duration_ms: u64,
        random: &mut ChaCha8Rng,
    ) -> Vec<Arrival> {
        let span = self.span(duration_ms);
        let arrival = |at_ms, region| Arrival { at_ms, region, key: 0, cost: self.cost };
        let mut times = |rate, spacing| times(&span, self.gap_ms(rate, rule), spacing, random);
        match &self.shape {
            Shape::Steady { rate, mix, spacing } | Shape::Zipf { rate, mix, spacing, .. } => {
                let times = times(*rate, *spacing).into_iter();
                let regions: Vec<_> = match spacing {
                    Spacing::Even => rotation(mix).take(times.len()).collect(),
                    Spacing::Poisson => {
                        let weights = WeightedIndex::new(mix).expect("a mix has a positive weight");
                        weights.sample_iter(&mut *random).take(times.len()).collect()
                    }
                };
                let mut arrivals: Vec<_> = times.zip(regions).map(|(t, r)| arrival(t, r)).collect();
                if let Shape::Zipf { keys, exponent, .. } = self.shape {
                    let ranks = Zipf::new(f64::from(keys), exponent).expect("there are keys");
                    arrivals.iter_mut().for_each(|one| one.key = ranks.sample(random) as u32 - 1);
                }
                arrivals
            }
            Shape::Burst { size, mix, every_ms } => {
                let checks = self.checks(*size, rule) as usize;
                span.step_by(every_ms.map_or(usize::MAX, |ms| ms as usize))
                    .flat_map(|at_ms| rotation(mix).take(checks).map(move |r| arrival(at_ms, r)))
                    .collect()
            }
            Shape::Moving { rate, every_ms, through, spacing } => {
                let turn = |at_ms| ((at_ms - self.from_ms) / every_ms) as usize % through.len();
                times(*rate, *spacing).into_iter().map(|t| arrival(t, through[turn(t)])).collect()
            }
            Shape::Trace(rows) => (rows.iter())
                .map(|row| Arrival {
                    at_ms: self.from_ms + row.at_ms,
                    cost: row.cost.saturating_mul(self.cost).min(MAX_AMOUNT),
                    ..*row
                })
                .filter(|row| span.contains(&row.at_ms))
                .collect(),
        }
    }
}

fn times(span: &Range<u64>, gap_ms: f64, spacing: Spacing, random: &mut ChaCha8Rng) -> Vec<u64> {
    if !gap_ms.is_finite() {
        return Vec::new();
    }
    let mut gaps = 0.0;
    (0u64..)
        .map(|count| {
            gaps = match spacing {
                Spacing::Even => count as f64,
                Spacing::Poisson => gaps + Distribution::<f64>::sample(&Exp1, random),
            };
            // The nudge keeps 3 × (10 / 3) from falling into the millisecond before.
            span.start.saturating_add((gaps * gap_ms + 1e-6) as u64)
        })
        .take_while(|&at_ms| at_ms < span.end)
        .collect()
}

/// Smooth weighted round robin: every stretch of it is close to the mix.
fn rotation(mix: &[f64]) -> impl Iterator<Item = usize> {
    let total: f64 = mix.iter().sum();
    let mut owed = vec![0.0; mix.len()];
    iter::from_fn(move || {
        owed.iter_mut().zip(mix).for_each(|(owed, weight)| *owed += weight);
        let next = (0..owed.len()).min_by(|&a, &b| owed[b].total_cmp(&owed[a]))?;
        owed[next] -= total;
        Some(next)
    })
}
