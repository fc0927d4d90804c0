//! How numbers, times and users' text are shown to people.

use std::time::Duration;

/// One line, without the characters that steer a terminal or make XML invalid.
pub fn plain(text: &str) -> String {
    let gap = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.split(gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `90000` as `1m 30s`.
pub fn time(ms: u64) -> String {
    humantime::format_duration(Duration::from_millis(ms)).to_string()
}

/// `0.5` as `50.0%`, and a ratio with nothing to divide by as a dash.
pub fn percent(ratio: impl Into<Option<f64>>) -> String {
    ratio.into().map_or("–".into(), |ratio| format!("{:.1}%", ratio * 100.0))
}

/// Such as `100 per 1s`.
pub fn quota(limit: u64, window_ms: u64) -> String {
    format!("{} per {}", count(limit), time(window_ms))
}
