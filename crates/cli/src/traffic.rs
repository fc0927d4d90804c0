//! Made-up traffic for the demo: a crowd that keeps to each rule, and a few customers who do not.

use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use weir_client::{Check, Client};
use weir_core::rules::{Definition, RuleSet, Window};

const TICK: Duration = Duration::from_millis(100);
const MAX_RULES: usize = 6;
/// Checks a second for the first rule in the first region. Later ones get less.
const RATE: f64 = 30.0;
const GREEDY: u64 = 3;

pub struct Traffic {
    rules: Vec<Definition>,
    regions: Vec<Client>,
}

impl Traffic {
    pub fn new(rules: &RuleSet, urls: &[String], token: Option<&str>) -> Result<Self> {
        let client = |url: &String| {
            let client = Client::new(url)?;
            Ok(if let Some(token) = token { client.with_token(token.trim()) } else { client })
        };
        // `weir skew` measures its own rules, which must have no other traffic.
        let rules =
            rules.all().iter().filter(|rule| !rule.name.starts_with(weir_experiment::SKEW_RULES));
        Ok(Self {
            rules: rules.take(MAX_RULES).map(|rule| rule.definition.clone()).collect(),
            regions: urls.iter().map(client).collect::<Result<_>>()?,
        })
    }

    pub async fn run(self) {
        // The greedy start with their allowance gone, or a long window would show no denial for hours.
        for rule in self.rules.iter().filter(|rule| !rule.key.is_empty()) {
            for customer in 0..GREEDY {
                let _ = self.regions[0].check(&check(rule, customer).costing(rule.limit)).await;
            }
        }
        let (started, mut ticks) = (Instant::now(), tokio::time::interval(TICK));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            // The next tick waits for these answers, which bounds the load on a slow machine.
            let due = self.due(started.elapsed().as_secs_f64());
            join_all(due.iter().map(|(region, check)| region.check(check))).await;
        }
    }

    fn due(&self, seconds: f64) -> Vec<(&Client, Check<'static>)> {
        let wave = |period: f64, phase: f64| 0.5 + 0.5 * (TAU * (seconds / period + phase)).sin();
        let mut due = Vec::new();
        for (place, region) in (0..).map(f64::from).zip(&self.regions) {
            for (rank, rule) in (0..).map(f64::from).zip(&self.rules) {
                let usual = RATE / (1.0 + place / 2.0) / (1.0 + rank);
                let steady = usual * (0.6 + 0.5 * wave(60.0, place / 3.0));
                let surge = usual * (0.05 + 0.9 * wave(25.0, rank / 3.0 + place / 12.0).powi(6));
                due.extend(
                    (0..per_tick(steady)).map(|_| {
                        (region, check(rule, GREEDY + rand::random_range(0..crowd(rule))))
                    }),
                );
                let greedy = || rand::random_range(0..GREEDY).min(rand::random_range(0..GREEDY));
                due.extend((0..per_tick(surge)).map(|_| (region, check(rule, greedy()))));
            }
        }
        due
    }
}

fn per_tick(rate: f64) -> usize {
    (rate * TICK.as_secs_f64() + rand::random::<f64>()) as usize
}

/// Enough customers that each stays well within the rule.
fn crowd(rule: &Definition) -> u64 {
    let window_ms = match rule.window {
        Window::Every(ms) => ms,
        Window::Calendar(calendar) => calendar.usual_length(),
    };
    (10 * RATE as u64 * window_ms / 1000 / rule.limit.max(1)).clamp(20, 20_000)
}

fn check(rule: &Definition, customer: u64) -> Check<'static> {
    let mut endpoint = rule.endpoint.first().map_or("/".into(), ToString::to_string);
    let mut check =
        Check { method: rule.method.first().cloned().map(Into::into), ..Check::default() };
    for name in &rule.key {
        let value = match name.as_str() {
            // A range that is set aside for tests.
            "ip_address" => format!("198.18.{}.{}", customer / 250, customer % 250 + 1),
            _ => format!("{}-{}", name.trim_end_matches("_id"), 1001 + customer),
        };
        endpoint = endpoint.replace(&format!("{{{name}}}"), &value);
        check = check.with(name.clone(), value);
    }
    if let Some(name) = &rule.cost_from {
        check = check.with(name.clone(), (rule.limit / 100).max(1).to_string());
    }
    Check { endpoint: Some(endpoint.into()), ..check }
}
