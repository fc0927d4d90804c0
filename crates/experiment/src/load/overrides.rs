//! Flags that replace parts of a scenario.

use super::{LoadError, Span, values};
use crate::{Algorithm, Rate, Region, Scope, Shape, Traffic};

/// Values that take the place of a scenario's own.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Overrides {
    /// Checks a second, or a multiple of the limit such as 3x
    #[arg(long, value_parser = values::rate)]
    pub rate: Option<Rate>,
    /// How traffic divides among the regions: 80/15/5, even, shares, or one region's name
    #[arg(long)]
    pub mix: Option<String>,
    /// How long traffic is sent, such as 10s or "30 windows"
    #[arg(long, value_name = "TIME")]
    pub duration: Option<Span>,
    /// sliding_counter, fixed_window, sliding_log, token_bucket or leaky_bucket
    #[arg(long)]
    pub algorithm: Option<Algorithm>,
    /// The scopes to compare, from global, exact, regional_share and per_region
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub scopes: Vec<Scope>,
    /// The same seed gives the same arrivals
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The rule's limit
    #[arg(long, value_name = "N", value_parser = values::amount)]
    pub limit: Option<u64>,
    /// The rule's window, such as 1s or 1m
    #[arg(long = "window", value_name = "TIME", value_parser = values::window)]
    pub window_ms: Option<u64>,
}

impl Overrides {
    /// Takes the place of a description, which would be untrue of the changed traffic.
    pub(super) fn description(&self) -> Option<String> {
        let rate = self.rate.map(|rate| match rate {
            Rate::PerSecond(checks) => format!("at {} a second", (checks * 100.0).round() / 100.0),
            Rate::TimesLimit(times) => format!("at {times} times the limit"),
        });
        let mix = self.mix.as_ref().map(|mix| format!("with the mix {mix}"));
        let changes: Vec<_> = rate.into_iter().chain(mix).collect();
        (!changes.is_empty()).then(|| format!("Traffic {}.", changes.join(", ")))
    }

    /// Sets the rate and the mix of every entry that has one. A flag that changes nothing is an
    /// error, or its user would read the results as if it had.
    pub(super) fn reshape(
        &self,
        traffic: &mut [Traffic],
        regions: &[Region],
    ) -> Result<(), LoadError> {
        let (mut rates, mut mixes) = (Vec::new(), Vec::new());
        for entry in traffic {
            match &mut entry.shape {
                Shape::Steady { rate, mix, .. } | Shape::Zipf { rate, mix, .. } => {
                    rates.push(rate);
                    mixes.push(mix);
                }
                Shape::Moving { rate, .. } => rates.push(rate),
                Shape::Burst { mix, .. } => mixes.push(mix),
                Shape::Trace(_) => {}
            }
        }
        let mix = self.mix.as_ref().map(|text| values::mix(text, regions)).transpose();
        replace("rate", rates, self.rate)?;
        replace("mix", mixes, mix.map_err(|cause| LoadError::Flag { flag: "mix", cause })?)
    }
}

fn replace<T: Clone>(
    flag: &'static str,
    places: Vec<&mut T>,
    value: Option<T>,
) -> Result<(), LoadError> {
    let Some(value) = value else { return Ok(()) };
    if places.is_empty() {
        let cause = format!("none of this scenario's traffic has a {flag}");
        return Err(LoadError::Flag { flag, cause });
    }
    places.into_iter().for_each(|place| *place = value.clone());
    Ok(())
}
