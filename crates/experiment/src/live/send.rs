//! Sends each arrival when it is due, whether or not earlier ones have been answered.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use indicatif::ProgressBar;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use weir_client::{Check, Decision};

use super::probe::{KEY, endpoint};
use super::{LiveError, PATIENCE, Target};
use crate::text::count;
use crate::{Algorithm, Arrival, Record, Rule, Run, Scenario, progress};

/// For one scope in one region, so that a slow pair holds up no other. Three scopes in three
/// regions stay below the usual limit of 1,024 open files.
const MAX_IN_FLIGHT: usize = 64;
/// A run waits this long at most for a window to begin.
const MAX_LEAD_MS: u64 = 3000;
/// Timers fire up to this late. That much is not the server's latency; any more is a queue, and is.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// A run's time 0.
#[derive(Clone, Copy)]
pub struct Start {
    instant: Instant,
    /// How far into a window of the wall clock it lies.
    pub offset_ms: u64,
}

impl Start {
    pub fn next(window_ms: u64) -> Self {
        let (now, wall) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        Self::from_clocks(now, wall, window_ms)
    }

    fn from_clocks(now: Instant, wall: Duration, window_ms: u64) -> Self {
        let wall_ms = wall.as_millis() as u64;
        let boundary_ms = (wall_ms + 1).next_multiple_of(window_ms);
        let start_ms = if boundary_ms - wall_ms <= MAX_LEAD_MS { boundary_ms } else { wall_ms + 1 };
        let instant = now + (Duration::from_millis(start_ms) - wall);
        Self { instant, offset_ms: start_ms % window_ms }
    }

    pub fn at(self, ms: u64) -> Instant {
        self.instant + Duration::from_millis(ms)
    }
}

/// A record, or why there was no answer.
type Outcome = Result<Record, String>;

/// Runs all scopes at the same time, on the same arrivals.
pub async fn send_all(
    scenario: &Scenario,
    arrivals: &[Arrival],
    targets: &[Target],
    start: Start,
) -> Result<Vec<Run>, LiveError> {
    let total = arrivals.len() * scenario.scopes.len();
    let bar = progress(&scenario.name, total as u64);
    // Fresh keys, so that no earlier run's counts or debt reach this one.
    let run_id: u64 = rand::random();
    let mut lanes = JoinSet::new();
    for (run, &scope) in scenario.scopes.iter().enumerate() {
        for (region, target) in targets.iter().enumerate() {
            let (rule, target, bar) = (scenario.rule, target.clone(), bar.clone());
            let endpoint = endpoint(scope, rule.algorithm);
            let lane = Arc::new(Lane { target, endpoint, run_id, rule, start, bar });
            let own = arrivals.iter().copied().enumerate().filter(|(_, one)| one.region == region);
            let sending = lane.send(own.collect());
            lanes.spawn(async move { (run, sending.await) });
        }
    }

    let failed = vec![Record { failed: true, ..Record::default() }; arrivals.len()];
    let mut runs: Vec<_> = (scenario.scopes.iter())
        .map(|&scope| Run { scope, records: failed.clone(), replication: None })
        .collect();
    let (mut failures, mut first_cause) = (0, None);
    for (run, outcomes) in lanes.join_all().await {
        for (index, outcome) in outcomes {
            match outcome {
                Ok(record) => runs[run].records[index] = record,
                Err(cause) => {
                    failures += 1;
                    first_cause.get_or_insert(cause);
                }
            }
        }
    }
    bar.finish_and_clear();
    match first_cause {
        Some(cause) if failures == total => return Err(LiveError::NoAnswers(cause)),
        Some(cause) => {
            eprintln!("warning: {} checks failed, as in {cause}", count(failures as u64))
        }
        None => {}
    }
    Ok(runs)
}

/// One scope's checks to one region.
struct Lane {
    target: Target,
    endpoint: String,
    run_id: u64,
    rule: Rule,
    start: Start,
    bar: ProgressBar,
}

impl Lane {
    async fn send(self: Arc<Self>, arrivals: Vec<(usize, Arrival)>) -> Vec<(usize, Outcome)> {
        let mut outcomes = Vec::with_capacity(arrivals.len());
        let mut in_flight = JoinSet::new();
        for (index, arrival) in arrivals {
            sleep_until(self.start.at(arrival.at_ms)).await;
            if in_flight.len() == MAX_IN_FLIGHT {
                let joined = in_flight.join_next().await;
                outcomes.extend(joined.map(|task| task.expect("a check does not panic")));
            }
            let lane = Arc::clone(&self);
            in_flight.spawn(async move {
                let outcome = lane.check(arrival).await;
                lane.bar.inc(1);
                (index, outcome.map_err(|cause| format!("{}: {cause}", lane.target.region)))
            });
        }
        outcomes.extend(in_flight.join_all().await);
        outcomes
    }

    async fn check(&self, arrival: Arrival) -> Outcome {
        let (due, sent) = (self.start.at(arrival.at_ms), Instant::now());
        if sent > due + PATIENCE {
            return Err("answers came too slowly to send at this rate".into());
        }
        let key = format!("{:016x}-{}", self.run_id, arrival.key);
        let check = Check::new(&self.endpoint).with(KEY, key).costing(arrival.cost);
        let decision = self.target.client.check(&check).await.map_err(|error| error.to_string())?;
        let answered = Instant::now();
        if decision.quota.is_none() {
            return Err(format!("the rule for {} is gone", self.endpoint));
        }

        let waited = Duration::from_millis(decision.waited_ms.unwrap_or(0));
        let way_back = (answered - sent).saturating_sub(waited) / 2;
        let guess_ms = (answered - way_back - self.start.instant).as_millis() as i64;
        Ok(Record {
            decided_ms: decided_ms(&self.rule, self.start.offset_ms, &decision, guess_ms),
            admitted: decision.allowed,
            waited_ms: decision.waited_ms,
            latency_us: Some((answered - sent.min(due + TIMER_SLACK)).as_micros() as u64),
            failed: false,
        })
    }
}

/// A window's admission says how long the window has left, which gives its time by the server's own
/// clock: the one nearest to the guess. No other answer does, so those keep the guess.
fn decided_ms(rule: &Rule, offset_ms: u64, decision: &Decision, guess_ms: i64) -> i64 {
    match (&decision.quota, rule.algorithm) {
        (Some(quota), Algorithm::FixedWindow | Algorithm::SlidingCounter) if decision.allowed => {
            let window = rule.window_ms as i64;
            let end_ms = guess_ms + (offset_ms + quota.reset_ms % rule.window_ms) as i64;
            guess_ms - ((end_ms + window / 2).rem_euclid(window) - window / 2)
        }
        _ => guess_ms,
    }
}

#[cfg(test)]
mod tests {
    use weir_client::Quota;

    use super::*;

    #[test]
    fn a_run_waits_for_a_near_boundary_but_not_for_a_far_one() {
        let (now, wall) = (Instant::now(), Duration::from_millis(600_250));
        let near = Start::from_clocks(now, wall, 1000);
        assert_eq!((near.instant - now, near.offset_ms), (Duration::from_millis(750), 0));
        let far = Start::from_clocks(now, wall, 60_000);
        assert_eq!((far.instant - now, far.offset_ms), (Duration::from_millis(1), 251));
    }

    #[test]
    fn an_admission_is_placed_by_the_servers_clock() {
        let admitted = |reset_ms| {
            let quota =
                Quota { rule: "r".into(), limit: 9, remaining: 1, reset_ms, window_ms: 1000 };
            Decision { allowed: true, quota: Some(quota), ..Decision::default() }
        };
        let rule = Rule::default();
        assert_eq!(decided_ms(&rule, 0, &admitted(1), 2003), 1999);
        assert_eq!(decided_ms(&rule, 0, &admitted(1000), 1998), 2000);
        assert_eq!(decided_ms(&rule, 400, &admitted(100), 503), 500);
        let bucket = Rule { algorithm: Algorithm::TokenBucket, ..rule };
        assert_eq!(decided_ms(&bucket, 0, &admitted(1), 2003), 2003);
    }
}
