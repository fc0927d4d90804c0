//! Compares what the soak's clients were granted with what the regions have counted.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use weir_tests::{Answer, PATIENCE, World, count, poll};

use crate::figures::Figures;

/// A small part of what a turn's load asks for.
pub const EXACT_LIMIT: u64 = 40;

pub struct Wipe {
    pub region: usize,
    /// When the spends were made that it may have taken with it.
    pub unpublished: Range<Instant>,
}

impl Wipe {
    fn may_have_lost(&self, answer: &Answer) -> bool {
        answer.client == self.region
            && answer.sent < self.unpublished.end
            && self.unpublished.start < answer.sent + answer.took
    }
}

/// One user under one rule.
#[derive(Debug)]
struct Counter<'a> {
    rule: &'a str,
    user: &'a str,
    granted: u64,
    /// Granted by a Redis that was wiped before it had to have published them.
    unpublished: u64,
    /// Checks that got no answer from Redis may be counted or not, whatever their callers were told.
    granted_unanswered: u64,
    denied_unanswered: u64,
    /// By each region.
    counted: Vec<Option<u64>>,
}

impl<'a> Counter<'a> {
    fn new((rule, user): (&'a str, &'a str), answers: &[&Answer], wipes: &[Wipe]) -> Self {
        let those = |granted: bool, degraded: bool| {
            answers
                .iter()
                .filter(move |answer| (answer.granted(), answer.degraded()) == (granted, degraded))
        };
        let at_risk = |answer: &&&Answer| wipes.iter().any(|wipe| wipe.may_have_lost(answer));
        Self {
            rule,
            user,
            granted: answers.iter().filter(|answer| answer.granted()).count() as u64,
            unpublished: those(true, false).filter(at_risk).count() as u64,
            granted_unanswered: those(true, true).count() as u64,
            denied_unanswered: those(false, true).count() as u64,
            counted: Vec::new(),
        }
    }

    fn agreed(&self) -> Option<u64> {
        self.counted[0].filter(|_| self.counted.iter().all(|count| *count == self.counted[0]))
    }

    fn is_short(&self) -> bool {
        let least = self.granted - self.unpublished - self.granted_unanswered;
        self.counted.iter().flatten().any(|count| *count < least)
    }

    fn is_over(&self) -> bool {
        self.counted.iter().flatten().any(|count| *count > self.granted + self.denied_unanswered)
    }

    fn is_exact(&self) -> bool {
        self.rule.starts_with("exact")
    }

    fn broke_exact(&self) -> bool {
        self.is_exact() && self.granted > EXACT_LIMIT + self.unpublished
    }
}

pub fn audit(figures: &mut Figures, world: &World, answers: &[Answer], wipes: &[Wipe]) {
    let mut by_counter = BTreeMap::<_, Vec<_>>::new();
    for answer in answers {
        let rule = answer.check.endpoint.as_ref().unwrap().trim_start_matches('/');
        by_counter
            .entry((rule, answer.check.attributes.get("user").unwrap()))
            .or_default()
            .push(answer);
    }
    let mut counters: Vec<Counter> =
        by_counter.into_iter().map(|(name, answers)| Counter::new(name, &answers, wipes)).collect();
    poll(PATIENCE, || {
        for counter in &mut counters {
            let servers = world.servers().into_iter();
            counter.counted =
                servers.map(|server| server.used(counter.rule, counter.user)).collect();
        }
        counters.iter().all(|counter| counter.agreed().is_some() && !counter.is_short())
    });

    let total = |part: fn(&Counter) -> u64| counters.iter().map(part).sum::<u64>() as f64;
    figures.note("checks", answers.len() as f64, "");
    figures.note("granted", total(|counter| counter.granted), "");
    figures.note("  without an answer from Redis", total(|counter| counter.granted_unanswered), "");
    figures.note(
        "  shortly before a wipe, or in faults that led up to one",
        total(|counter| counter.unpublished),
        "",
    );
    figures.note("counted by every region", total(|counter| counter.agreed().unwrap_or(0)), "");
    figures.note("counters", counters.len() as f64, "");
    let spent_out =
        |counter: &Counter| (counter.is_exact() && counter.granted >= EXACT_LIMIT).into();
    figures.note("  exact ones that reached their limit", total(spent_out), "");

    let mut none = |what: &str, is_wrong: &dyn Fn(&Counter) -> bool| {
        let wrong: Vec<_> = counters.iter().filter(|counter| is_wrong(counter)).collect();
        figures.none(what, wrong.len() as u64);
        wrong.iter().take(5).for_each(|counter| println!("    {counter:?}"));
    };
    none("counters on which the regions differ", &|counter| counter.agreed().is_none());
    none("counters that lost spends", &|counter| counter.is_short());
    none("counters with more than was granted", &|counter| counter.is_over());
    none("exact counters that granted more than their limit", &|counter| counter.broke_exact());
    figures.none("accepted requests that failed", count(answers, Answer::failed));
}
