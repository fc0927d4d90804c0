//! Prints each figure beside its target, and remembers the misses.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use weir_tests::poll;

#[derive(Default)]
pub struct Figures {
    missed: usize,
}

fn show(what: &str, value: f64, unit: &str, verdict: &str) {
    let value = (value * 100.0).round() / 100.0;
    println!("{}", format!("  {what:<58}{value:>11} {unit:<4} {verdict}").trim_end());
}

impl Figures {
    pub fn heading(&self, text: &str) {
        println!("\n{text}");
    }

    /// A figure that has no target, and explains those that have.
    pub fn note(&self, what: &str, value: f64, unit: &str) {
        show(what, value, unit, "");
    }

    pub fn at_most(&mut self, what: &str, value: f64, target: f64, unit: &str) {
        let met = value <= target;
        self.missed += usize::from(!met);
        let verdict = if met { "ok    " } else { "MISSED" };
        show(what, value, unit, &format!("{verdict} target: at most {target} {unit}"));
    }

    pub fn none(&mut self, what: &str, count: u64) {
        self.at_most(what, count as f64, 0.0, "");
    }

    /// How long it takes until `holds`. It is given several times the target, to show a near miss.
    pub fn within(&mut self, what: &str, target: Duration, holds: impl FnMut() -> bool) {
        let started = Instant::now();
        let held = poll(4 * target, holds);
        let seconds = if held { started.elapsed().as_secs_f64() } else { f64::INFINITY };
        self.at_most(what, seconds, target.as_secs_f64(), "s");
    }

    pub fn verdict(self) -> ExitCode {
        if self.missed == 0 {
            println!("\nEvery target was met.");
            ExitCode::SUCCESS
        } else {
            println!("\nTargets missed: {}", self.missed);
            ExitCode::FAILURE
        }
    }
}

/// The time in milliseconds that `percent` of the `times` stay within.
pub fn percentile_ms(times: impl IntoIterator<Item = Duration>, percent: usize) -> f64 {
    let mut times: Vec<Duration> = times.into_iter().collect();
    times.sort_unstable();
    times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
}
