//! Clients that keep calling while something is done to the servers.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use weir_api::{Check, Decision};

use crate::{Weir, eventually};

/// Bounds each client to 500 checks a second.
const PAUSE: Duration = Duration::from_millis(2);
/// How many calls of each client make a stretch of load.
const STRETCH: u64 = 50;

#[derive(Debug)]
pub struct Answer {
    /// The place of the server among those under load.
    pub client: usize,
    pub check: Check<'static>,
    pub sent: Instant,
    pub took: Duration,
    pub decision: reqwest::Result<Decision>,
}

impl Answer {
    pub fn granted(&self) -> bool {
        self.decision.as_ref().is_ok_and(|decision| decision.allowed)
    }

    pub fn degraded(&self) -> bool {
        self.decision.as_ref().is_ok_and(|decision| decision.degraded)
    }

    /// The server took the connection, and gave no decision.
    pub fn failed(&self) -> bool {
        self.decision.as_ref().is_err_and(|error| !error.is_connect())
    }
}

pub fn count(answers: &[Answer], which: impl Fn(&Answer) -> bool) -> u64 {
    answers.iter().filter(|answer| which(answer)).count() as u64
}

pub struct Progress {
    calls: Vec<AtomicU64>,
    stopped: AtomicBool,
}

impl Progress {
    /// Returns when every client has made a stretch of further calls.
    #[track_caller]
    pub fn go_on(&self) {
        let goals: Vec<u64> =
            self.calls.iter().map(|calls| calls.load(Relaxed) + STRETCH).collect();
        eventually("every client has gone on", || {
            self.calls.iter().zip(&goals).all(|(calls, goal)| calls.load(Relaxed) >= *goal)
        });
    }
}

/// Stops the clients when the faults end in a panic too.
struct StopOnDrop<'a>(&'a Progress);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stopped.store(true, Relaxed);
    }
}

/// Runs `faults` while one client for each of `servers` sends `next(0)`, `next(1)` and so on. The
/// load begins a stretch before the faults, and ends a stretch after them.
pub fn under_load(
    servers: &[&Weir],
    next: impl Fn(u64) -> Check<'static> + Sync,
    faults: impl FnOnce(&Progress),
) -> Vec<Answer> {
    let calls = servers.iter().map(|_| AtomicU64::new(0)).collect();
    let progress = Progress { calls, stopped: AtomicBool::new(false) };
    let keep_calling = |client: usize| {
        let mut answers = Vec::new();
        while !progress.stopped.load(Relaxed) {
            let (check, sent) = (next(answers.len() as u64), Instant::now());
            let decision = servers[client].try_check(&check);
            answers.push(Answer { client, check, sent, took: sent.elapsed(), decision });
            progress.calls[client].fetch_add(1, Relaxed);
            sleep(PAUSE);
        }
        answers
    };
    scope(|threads| {
        let stop = StopOnDrop(&progress);
        let clients: Vec<_> =
            (0..servers.len()).map(|client| threads.spawn(move || keep_calling(client))).collect();
        progress.go_on();
        faults(&progress);
        progress.go_on();
        drop(stop);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

/// Sends `check` `each` times to every server, from four clients of each that start at once.
/// Returns how many passed.
pub fn burst(servers: &[&Weir], check: &Check, each: usize) -> u64 {
    const CLIENTS: usize = 4;
    let start = Barrier::new(CLIENTS * servers.len());
    let send = |client: usize| {
        let server = servers[client / CLIENTS];
        start.wait();
        let turns = (client % CLIENTS..each).step_by(CLIENTS);
        turns.filter(|_| server.try_check(check).unwrap().allowed).count() as u64
    };
    scope(|threads| {
        let clients: Vec<_> = (0..CLIENTS * servers.len())
            .map(|client| threads.spawn(move || send(client)))
            .collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    })
}
