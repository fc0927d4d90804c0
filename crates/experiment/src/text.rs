//! How numbers, times and users' text are shown to people.

/// One line, without the characters that steer a terminal or make XML invalid.
pub fn plain(text: &str) -> String {
    let gap = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.split(gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// In the units of a rules file.
///
/// ```
/// # use weir_experiment::text::time;
/// assert_eq!([0, 90_000, 86_400_000, 400 * 86_400_000 + 5].map(time), ["0s", "1m 30s", "1d", "400d 5ms"]);
/// ```
pub fn time(ms: u64) -> String {
    let (mut rest, mut parts) = (ms, Vec::new());
    for unit in [86_400_000, 3_600_000, 60_000, 1000, 1] {
        let part = rest - rest % unit;
        parts.extend((part > 0).then(|| weir_core::rules::show_duration(part)));
        rest -= part;
    }
    if parts.is_empty() { "0s".into() } else { parts.join(" ") }
}

/// `0.5` as `50.0%`, and a ratio with nothing to divide by as a dash.
pub fn percent(ratio: impl Into<Option<f64>>) -> String {
    ratio.into().map_or("–".into(), |ratio| format!("{:.1}%", ratio * 100.0))
}

/// Such as `100 per 1s`.
pub fn quota(limit: u64, window_ms: u64) -> String {
    format!("{} per {}", count(limit), time(window_ms))
}
