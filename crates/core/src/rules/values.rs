//! Numbers, durations and words, as people type them.

use weir_api::MAX_AMOUNT;

use crate::{Millis, Spec};

/// A whole number from 0 to [`MAX_AMOUNT`], never rounded. `10_000` and `1e4` are fine.
pub fn parse_amount(text: &str) -> Result<u64, String> {
    let number = text.replace('_', "").parse::<f64>().ok();
    let whole =
        number.filter(|number| number.fract() == 0.0 && (0.0..=MAX_AMOUNT as f64).contains(number));
    whole
        .map(|number| number as u64)
        .ok_or_else(|| format!("must be a whole number from 0 to {MAX_AMOUNT}, not {text:?}"))
}

/// Seconds as a bare number, or a number with a unit: `500ms`, `5m`, `24h`, `30 d`.
pub fn parse_duration(text: &str) -> Result<Millis, String> {
    let text = text.trim();
    let lower = text.to_lowercase().replace('_', "");
    if text.ends_with('M') && !text.ends_with("MM")
        || lower.contains("month")
        || lower.contains('y') && !lower.contains("day")
    {
        return Err(format!(
            "{text:?} is ambiguous: write minutes as 5m, days as 30d or 365d, or a calendar window as month"
        ));
    }
    let with_unit = if lower.parse::<f64>().is_ok() { lower + "s" } else { lower };
    let duration = humantime::parse_duration(&with_unit).map_err(|_| {
        format!("must be seconds or a duration such as 500ms, 5m, 24h or 30d, not {text:?}")
    })?;
    if !duration.subsec_nanos().is_multiple_of(1_000_000) {
        return Err(format!("must be whole milliseconds, not {text:?}"));
    }
    u64::try_from(duration.as_millis())
        .ok()
        .filter(|ms| *ms <= Spec::MAX_PERIOD)
        .ok_or_else(|| "must be at most 100 years".into())
}

/// A duration that people think of in milliseconds, so that a bare number cannot stand for seconds.
pub fn parse_latency(text: &str) -> Result<Millis, String> {
    let text = text.trim();
    if text.replace('_', "").parse::<f64>().is_ok_and(|number| number > 0.0) {
        return Err(format!("needs a unit: write {text}ms or {text}s"));
    }
    parse_duration(text)
        .map_err(|cause| cause.replace("must be seconds or a duration", "must be a duration"))
}

/// A duration in its largest whole unit.
pub fn show_duration(ms: Millis) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (length, unit) =
        units.into_iter().find(|(length, _)| ms.is_multiple_of(*length)).unwrap_or((1, "ms"));
    format!("{}{unit}", ms / length)
}

fn squash(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}

/// The choice that `text` names, in any letter case and with any of `_`, `-` or nothing between words.
pub fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Option<T> {
    let text = squash(text);
    choices.iter().find(|(name, _)| squash(name) == text).map(|(_, choice)| *choice)
}

pub fn parse_choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choose(text, choices).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        format!("must be one of {}, not {text:?}", names.join(", "))
    })
}

pub fn parse_switch(text: &str) -> Result<bool, String> {
    let words = [
        ("true", true),
        ("yes", true),
        ("on", true),
        ("false", false),
        ("no", false),
        ("off", false),
    ];
    choose(text, &words).ok_or_else(|| format!("must be true or false, not {text:?}"))
}

/// The field that `name` means, or a message that suggests the nearest.
pub fn field<T: Copy>(
    name: &str,
    fields: &[(&'static str, T)],
) -> Result<(&'static str, T), String> {
    let squashed = squash(name);
    let likeness = |field: &str| strsim::jaro_winkler(&squashed, &squash(field));
    if let Some(found) =
        fields.iter().find(|(field, _)| *field == name || squash(field) == squashed)
    {
        return Ok(*found);
    }
    let nearest =
        fields.iter().map(|(field, _)| *field).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    Err(format!("unknown field {name:?}; did you mean `{}`?", nearest.unwrap_or_default()))
}
