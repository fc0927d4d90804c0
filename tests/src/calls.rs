//! What a caller can ask of a running `weir`.

use reqwest::StatusCode;
use reqwest::blocking::RequestBuilder;
use serde_json::Value;
use weir_api::{Batch, Check, Decision};

use crate::{Weir, becomes, check};

impl Weir {
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("http://{}{path}", self.address))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("http://{}{path}", self.address))
    }

    /// Any status but 200 and 429 is an error.
    pub fn try_check(&self, check: &Check) -> reqwest::Result<Decision> {
        let answer = self.post("/v1/check").json(check).send()?;
        match answer.status() {
            StatusCode::TOO_MANY_REQUESTS => answer.json(),
            _ => answer.error_for_status()?.json(),
        }
    }

    #[track_caller]
    pub fn spend(&self, rule: &str, user: &str, cost: u64) -> Decision {
        self.try_check(&check(rule, user).costing(cost)).unwrap()
    }

    /// A spend that must pass.
    #[track_caller]
    pub fn grant(&self, rule: &str, user: &str, cost: u64) {
        let decision = self.spend(rule, user, cost);
        assert!(decision.allowed, "{user} spends {cost} of {rule}: {decision:?}");
    }

    #[track_caller]
    pub fn batch(&self, checks: impl IntoIterator<Item = Check<'static>>) -> Vec<Decision> {
        let batch = Batch { checks: checks.into_iter().collect() };
        let answer = self.post("/v1/check/batch").json(&batch).send().unwrap();
        let mut body: Value = answer.error_for_status().unwrap().json().unwrap();
        serde_json::from_value(body["results"].take()).unwrap()
    }

    /// What the store has counted, or `None` while it cannot be asked.
    #[track_caller]
    pub fn used(&self, rule: &str, user: &str) -> Option<u64> {
        let Decision { quota, degraded, .. } = self.spend(rule, user, 0);
        let quota = quota.expect("the rule applies");
        (!degraded).then_some(quota.limit - quota.remaining)
    }

    #[track_caller]
    pub fn comes_to(&self, rule: &str, user: &str, used: u64) {
        becomes(&format!("{user}'s use of {rule}"), Some(used), || self.used(rule, user));
    }

    pub fn metrics(&self) -> String {
        self.get("/metrics").send().unwrap().text().unwrap()
    }

    /// The sum of the series whose lines begin with `start`, if there are any.
    pub fn metric(&self, start: &str) -> Option<u64> {
        let value = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap();
        let metrics = self.metrics();
        metrics.lines().filter(|line| line.starts_with(start)).map(value).reduce(|a, b| a + b)
    }

    #[track_caller]
    pub fn shows(&self, metric: &str, value: u64) {
        becomes(metric, Some(value), || self.metric(metric));
    }
}
