//! Answers about customers, for people to read.

use weir_api::Decision;
use weir_experiment::text::{count, quota};
use weir_service::admin::{
    BanRecord, BanSet, Counter, Event, Inspection, Listed, Override, OverrideSet, Reset,
};

use super::table::{customer, moment, table, wait, words};

/// `weir events` has the rest.
const EVENTS_IN_INSPECTION: usize = 10;

pub fn decision(decision: &Decision) -> String {
    let mut text = match decision.reason {
        Some(reason) => format!("Denied: {}.", words(reason)),
        None => "Allowed.".into(),
    };
    text += &decision.quota.as_ref().map_or(" No rule applies.".into(), |left| {
        let (remaining, of) = (count(left.remaining), quota(left.limit, left.window_ms));
        format!(" {} has {remaining} left of {of}.", left.rule)
    });
    text.extend(decision.retry_after_ms.map(|ms| format!(" Try again in {}.", wait(ms))));
    text.extend(decision.delay_ms.map(|ms| format!(" Go on in {}.", wait(ms))));
    if decision.degraded {
        text += " The store could not be asked.";
    }
    if !decision.skipped.is_empty() {
        text += &format!(" Skipped for lack of an attribute: {}.", decision.skipped.join(", "));
    }
    text
}

pub fn inspection(Inspection { counters, events: denials, out_of_touch }: &Inspection) -> String {
    let regions = counters.iter().take(1).flat_map(|counter| counter.used.keys());
    let regions: Vec<_> = regions
        .map(|name| format!(">{name}{}", if out_of_touch.contains(name) { "*" } else { "" }))
        .collect();
    let mut headings = vec!["rule", "customer", "limit"];
    headings.extend(regions.iter().map(String::as_str));
    headings.extend([">left", "resets in", "state"]);
    let row = |counter: &Counter| {
        let Counter { rule, limit, window_ms, .. } = counter;
        let mut row =
            vec![rule.to_string(), customer(&counter.customer), quota(*limit, *window_ms)];
        row.extend(counter.used.values().map(|used| used.map_or("no answer".into(), count)));
        row.extend([count(counter.remaining), wait(counter.reset_ms), state(counter)]);
        row
    };
    let set: Vec<_> = counters.iter().flat_map(|counter| counter.overrides.clone()).collect();
    let banned: Vec<_> = counters.iter().filter_map(|counter| counter.ban.clone()).collect();
    let mut sections = vec![table(&headings, counters.iter().map(row), "")];
    sections.extend((!out_of_touch.is_empty()).then(|| {
        format!(
            "* Out of touch with {}. Usage there is as last heard, so less may be left than is shown.",
            out_of_touch.join(", ")
        )
    }));
    let notes = counters
        .iter()
        .filter_map(|counter| Some(format!("{}: {}", counter.rule, counter.limit_note.as_ref()?)));
    let notes: Vec<_> = notes.collect();
    sections.extend((!notes.is_empty()).then(|| notes.join("\n")));
    sections.extend((!set.is_empty()).then(|| format!("Overrides\n{}", overrides(&set))));
    sections.extend((!banned.is_empty()).then(|| format!("Bans\n{}", bans(&banned))));
    sections.push(events(&denials[..denials.len().min(EVENTS_IN_INSPECTION)]));
    sections.join("\n\n")
}

fn state(counter: &Counter) -> String {
    let mut state = counter.reason.map_or("ok".into(), words);
    for (amount, what) in
        [(counter.carried, "used earlier"), (counter.debt, "to repay"), (counter.saved, "saved")]
    {
        state.extend((amount > 0).then(|| format!(", {} {what}", count(amount))));
    }
    state
}

pub fn events(events: &[Event]) -> String {
    let row = |event: &Event| {
        vec![
            moment(event.time_ms),
            event.region.clone(),
            event.rule.to_string(),
            customer(&event.customer),
            event.endpoint.clone().unwrap_or_default(),
            words(event.reason) + if event.shadow { " (shadow)" } else { "" },
            format!("{}/{}", count(event.count), count(event.limit)),
            count(event.denials),
        ]
    };
    let headings =
        ["time", "region", "rule", "customer", "endpoint", "reason", ">used", ">denials"];
    table(&headings, events.iter().map(row), "No recent denials.")
}

/// What follows the report of a change, if some regions cannot hear of it.
pub fn unheard(out_of_touch: &[String]) -> String {
    if out_of_touch.is_empty() {
        return String::new();
    }
    format!(
        "\n\nOut of touch with {}. This change applies there only once the link is back.",
        out_of_touch.join(", ")
    )
}

pub fn reset(Reset { reset, unused, banned, out_of_touch }: &Reset) -> String {
    let sentences = [("Reset under", reset), ("Nothing to reset under", unused)];
    let sentences = sentences.iter().filter(|(_, rules)| !rules.is_empty());
    let sentences = sentences.map(|(start, rules)| format!("{start} {}.", rules.join(", ")));
    let mut text = sentences.collect::<Vec<_>>().join(" ");
    if !banned.is_empty() {
        text += &format!(
            "\nThey are still banned under {}; `weir ban lift` with the same attributes lets them in.",
            banned.join(", ")
        );
    }
    text + &unheard(out_of_touch)
}

pub fn override_set(OverrideSet { id, entry, replaced, out_of_touch }: OverrideSet) -> String {
    let mut text = overrides(&[Listed { id, entry }]);
    text.extend(replaced.map(|old| {
        let end = old.end_ms.map_or("with no end".into(), |end| format!("until {}", moment(end)));
        format!("\n\nIt replaces the override of {} {end}.", count(old.limit))
    }));
    text + &unheard(&out_of_touch)
}

pub fn ban_set(BanSet { id, entry, out_of_touch }: BanSet) -> String {
    bans(&[Listed { id, entry }]) + &unheard(&out_of_touch)
}

pub fn overrides(overrides: &[Listed<Override>]) -> String {
    let row = |Listed { id, entry }: &Listed<Override>| {
        vec![
            id.clone(),
            entry.rule.clone(),
            customer(&entry.customer.clone().unwrap_or_default()),
            count(entry.limit),
            entry.start_ms.map_or("at once".into(), moment),
            entry.end_ms.map_or("never".into(), moment),
            entry.reason.clone().unwrap_or_default(),
        ]
    };
    let headings = ["id", "rule", "customer", ">limit", "starts", "ends", "reason"];
    table(&headings, overrides.iter().map(row), "No overrides.")
}

pub fn bans(bans: &[Listed<BanRecord>]) -> String {
    let row = |Listed { id, entry }: &Listed<BanRecord>| {
        vec![
            id.clone(),
            entry.rule.clone(),
            customer(&entry.customer),
            moment(entry.sentence.until),
            entry.sentence.offences.to_string(),
            entry.reason.clone().unwrap_or_default(),
        ]
    };
    table(
        &["id", "rule", "customer", "ends", ">offences", "reason"],
        bans.iter().map(row),
        "No bans.",
    )
}
