use std::ops::Range;

use crate::Decision;

/// The names of a decision's headers. The last goes only with a time to retry.
pub const HEADER_NAMES: [&str; 6] = [
    "ratelimit-limit",
    "ratelimit-remaining",
    "ratelimit-reset",
    "ratelimit-policy",
    "ratelimit",
    "retry-after",
];

/// Appends the values of a decision's headers to `text`, and tells `header` where each one lies,
/// in the order of [`HEADER_NAMES`].
/// One buffer for all of them saves an allocation for each.
///
/// ```
/// # use weir_api::{Decision, Quota, write_headers};
/// let quota = Quota { rule: "messages".into(), limit: 100, remaining: 99, reset_ms: 40_200, window_ms: 60_000 };
/// let decision = Decision { allowed: true, quota: Some(quota), ..Decision::default() };
///
/// let (mut text, mut headers) = (String::new(), Vec::new());
/// write_headers(&decision, &mut text, |name, value| headers.push((name, value)));
///
/// let (name, value) = headers.pop().unwrap();
/// assert_eq!((name, &text[value]), ("ratelimit", r#""messages";r=99;t=41"#));
/// ```
pub fn write_headers(
    decision: &Decision,
    text: &mut String,
    mut header: impl FnMut(&'static str, Range<usize>),
) {
    let Some(quota) = &decision.quota else { return };
    let seconds = |ms: u64| ms.div_ceil(1000);

    let mut pair = |first: (&str, u64), second: (&str, u64)| {
        let start = text.len();
        push_quoted(text, &quota.rule);
        let (first, second) = (push_number(text, first), push_number(text, second));
        (start..text.len(), first, second)
    };
    let (policy, limit, _) = pair((";q=", quota.limit), (";w=", seconds(quota.window_ms)));
    let (state, remaining, reset) =
        pair((";r=", quota.remaining), (";t=", seconds(quota.reset_ms)));

    let retry = decision.retry_after_ms.map(|ms| push_number(text, ("", seconds(ms))));
    for (name, place) in HEADER_NAMES
        .into_iter()
        .zip([limit, remaining, reset, policy, state].into_iter().chain(retry))
    {
        header(name, place);
    }
}

fn push_number(text: &mut String, (label, number): (&str, u64)) -> Range<usize> {
    text.push_str(label);
    let start = text.len();
    text.push_str(itoa::Buffer::new().format(number));
    start..text.len()
}

/// A structured-field string holds printable ASCII only, so other bytes are percent-encoded.
fn push_quoted(text: &mut String, name: &str) {
    text.push('"');
    if name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        return text.extend([name, "\""]);
    }
    for byte in name.bytes() {
        match byte {
            b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => text.push_str(&format!("%{byte:02X}")),
        }
    }
    text.push('"');
}
