//! What several groups of tests share.

pub mod kafka;
pub mod security;

use std::process::Command;

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use weir_api::{Check, Problem};
use weir_tests::{Answer, PATIENCE, Process, Weir, check, count, eventually, poll, rule};

/// More than any test's load can spend.
pub const PLENTY: u64 = 1_000_000;

/// One `global` rule, `quota`, that only counts.
pub fn quota() -> [Value; 1] {
    [rule("quota", PLENTY, json!({}))]
}

/// Load on [`quota`].
pub fn alice(_: u64) -> Check<'static> {
    check("quota", "alice")
}

/// How many checks were granted, of which every one must have had an answer.
#[track_caller]
pub fn granted_without_errors(answers: &[Answer]) -> u64 {
    let error = answers.iter().find(|answer| answer.decision.is_err());
    assert!(error.is_none(), "an error reached a caller: {error:?}");
    count(answers, Answer::granted)
}

/// Waits until `server` has counted what Alice was `granted` of [`quota`], and no more. The checks
/// that were on their way to Redis when it failed are the only ones that may be missing.
#[track_caller]
pub fn counts_all_but_those_in_flight(server: &Weir, granted: u64) {
    const IN_FLIGHT: u64 = 8;
    let mut used = None;
    poll(PATIENCE, || {
        used = server.used("quota", "alice");
        used >= Some(granted - IN_FLIGHT)
    });
    let expected = granted - IN_FLIGHT..=granted;
    assert!(used.is_some_and(|used| expected.contains(&used)), "counted {used:?} of {granted}");
}

/// The call must be refused with `status`, and a detail that has `naming` in it.
#[track_caller]
pub fn is_refused(call: RequestBuilder, status: u16, naming: &str) {
    let answer = call.send().unwrap();
    assert_eq!(answer.status(), status, "the refusal that names {naming}");
    assert_eq!(answer.headers()["content-type"], "application/problem+json");
    let Problem { detail, .. } = answer.json().unwrap();
    assert!(detail.contains(naming), "{detail:?} does not name {naming}");
}

/// What a command says, which must end in failure.
#[track_caller]
pub fn failure_of(command: Command) -> String {
    let process = Process::new("the command", command);
    process.start();
    // A server that should have refused to start is not left listening.
    eventually("the command ends", || !process.is_running() || process.log().contains("serving"));
    assert!(!process.is_running(), "it has started to serve");
    assert_eq!(process.exit_status().code(), Some(1));
    process.log()
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
