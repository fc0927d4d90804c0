//! Single values, spelled alike in scenario files, traces and flags. An error is a sentence.

use std::ops::RangeInclusive;
use std::str::FromStr;

use weir_api::MAX_AMOUNT;
use weir_core::rules::parse_duration;

use super::MAX_TIME_MS;
use crate::{BurstSize, Rate, Region, Spacing, text};

/// A length of time. One given in windows keeps a scenario's shape when the window is overridden.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span {
    Millis(u64),
    Windows(f64),
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        match lower.strip_suffix("windows").or(lower.strip_suffix("window")) {
            Some(windows) => number(windows).map(Self::Windows),
            None => time(text).map(Self::Millis),
        }
    }
}

impl Span {
    pub(super) fn ms(self, window_ms: u64) -> Result<u64, String> {
        match self {
            Self::Millis(ms) => Ok(ms),
            Self::Windows(windows) => bounded((windows * window_ms as f64).round()),
        }
    }
}

fn bounded(ms: f64) -> Result<u64, String> {
    if ms > MAX_TIME_MS as f64 {
        return Err(format!("a time can be at most {}", text::time(MAX_TIME_MS)));
    }
    Ok(ms as u64)
}

/// In milliseconds. A bare number is seconds, as in a rules file, but is rounded: a trace's may be finer.
pub fn time(text: &str) -> Result<u64, String> {
    let ms = number(text).map(|seconds| (seconds * 1000.0).round()).or_else(|_| {
        (parse_duration(text).map(|ms| ms as f64))
            .map_err(|_| format!("{text:?} is not a time such as 250ms, 10s or 5m"))
    })?;
    bounded(ms)
}

pub fn positive(ms: u64) -> Result<u64, String> {
    if ms == 0 { Err("the time must be at least 1ms".into()) } else { Ok(ms) }
}

pub fn window(text: &str) -> Result<u64, String> {
    time(text).and_then(positive)
}

pub fn signed_time(text: &str) -> Result<i64, String> {
    match text.trim().strip_prefix('-') {
        Some(rest) => time(rest).map(|ms| -(ms as i64)),
        None => time(text.trim().trim_start_matches('+')).map(|ms| ms as i64),
    }
}

pub fn number(text: &str) -> Result<f64, String> {
    (text.trim().parse().ok().filter(|number: &f64| (0.0..=MAX_AMOUNT as f64).contains(number)))
        .ok_or_else(|| format!("{:?} is not a number from 0 to {MAX_AMOUNT}", text.trim()))
}

pub fn whole(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let digits = text.trim().replace('_', "");
    let spelled_as_float = || number(&digits).ok().filter(|n| n.fract() == 0.0).map(|n| n as u64);
    (digits.parse().ok().or_else(spelled_as_float).filter(|whole| range.contains(whole)))
        .ok_or_else(|| {
            format!("{text:?} is not a whole number from {} to {}", range.start(), range.end())
        })
}

/// A limit, a bucket's capacity or a cost.
pub fn amount(text: &str) -> Result<u64, String> {
    whole(text, 1..=MAX_AMOUNT)
}

pub fn probability(text: &str) -> Result<f64, String> {
    let fraction = match text.trim().strip_suffix('%') {
        Some(percent) => number(percent).map(|percent| percent / 100.0),
        None => number(text),
    };
    (fraction.ok().filter(|&fraction| fraction <= 1.0))
        .ok_or_else(|| format!("{text:?} is not a probability such as 20% or 0.2"))
}

fn multiple(text: &str) -> Option<f64> {
    number(text.trim().strip_suffix(['x', 'X', '×'])?).ok()
}

pub fn rate(text: &str) -> Result<Rate, String> {
    let (checks, unit) = text.split_once('/').unwrap_or((text, "s"));
    let absolute = || {
        let unit_ms = window(unit).or_else(|_| window(&format!("1{}", unit.trim()))).ok()?;
        Some(Rate::PerSecond(number(checks).ok()? * 1000.0 / unit_ms as f64))
    };
    multiple(text).map(Rate::TimesLimit).or_else(absolute).ok_or_else(|| {
        format!("{text:?} is not a rate: use 300 (a second), 100/m, or 3x (times the limit)")
    })
}

pub fn burst_size(text: &str) -> Result<BurstSize, String> {
    (multiple(text).map(BurstSize::TimesLimit).or_else(|| amount(text).ok().map(BurstSize::Checks)))
        .ok_or_else(|| format!("{text:?} is not a size: use 300 (checks) or 3x (times the limit)"))
}

pub fn spacing(text: &str) -> Result<Spacing, String> {
    match text.trim().to_lowercase().as_str() {
        "poisson" => Ok(Spacing::Poisson),
        "even" => Ok(Spacing::Even),
        _ => Err(format!("{text:?} is not a spacing: use poisson or even")),
    }
}

pub fn region(text: &str, regions: &[Region]) -> Result<usize, String> {
    (regions.iter().position(|region| region.name.eq_ignore_ascii_case(text.trim()))).ok_or_else(
        || {
            let names: Vec<_> = regions.iter().map(|region| region.name.as_str()).collect();
            format!("{text:?} is not one of the regions: {}", names.join(", "))
        },
    )
}

/// `80/15/5`, `us-east=80/eu-west=20`, one region's name, `even` or `shares`.
pub fn mix(text: &str, regions: &[Region]) -> Result<Vec<f64>, String> {
    let weight = |part: &str| number(part.trim().trim_end_matches('%'));
    let mut weights = vec![0.0; regions.len()];
    match text.trim().to_lowercase().as_str() {
        "even" => weights.fill(1.0),
        "shares" => weights = regions.iter().map(|region| f64::from(region.share)).collect(),
        _ if text.contains('=') => {
            for part in text.split('/') {
                let (name, value) = (part.split_once('='))
                    .ok_or_else(|| format!("{part:?} is not REGION=WEIGHT"))?;
                weights[region(name, regions)?] += weight(value)?;
            }
        }
        _ if text.contains('/') => {
            weights = text.split('/').map(weight).collect::<Result<_, _>>()?
        }
        _ => {
            let hint = |cause| format!("{cause}; a mix can also be even, shares, or like 80/15/5");
            weights[region(text, regions).map_err(hint)?] = 1.0;
        }
    }
    if weights.len() != regions.len() {
        return Err(format!(
            "{text:?} has {} weights for {} regions",
            weights.len(),
            regions.len()
        ));
    }
    if weights.iter().all(|&weight| weight == 0.0) {
        return Err(format!("{text:?} sends nothing to any region"));
    }
    Ok(weights)
}
