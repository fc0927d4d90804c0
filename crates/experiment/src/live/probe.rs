//! The rules that a live run needs, and whether the regions have them.

use weir_client::{Check, Quota};

use super::{LiveError, Target};
use crate::{Algorithm, Rule, Scenario, Scope, text};

/// How the names of the rules for `weir skew` start.
pub const SKEW_RULES: &str = "skew-";

pub fn endpoint(scope: Scope, algorithm: Algorithm) -> String {
    format!("/skew/{scope}/{algorithm}")
}

/// The attribute that those rules count by.
pub const KEY: &str = "key";

/// A rules file with the scenario's rule, once for each of its scopes.
pub fn rules_file(scenario: &Scenario) -> String {
    let Rule { limit, window_ms, algorithm, burst, max_wait_ms } = scenario.rule;
    let mut lines = vec![format!("# Rules for `weir skew`: {}", text::plain(&scenario.name))];
    for &scope in &scenario.scopes {
        lines.extend([
            format!("- name: {SKEW_RULES}{scope}-{algorithm}"),
            format!("  endpoint: {}", endpoint(scope, algorithm)),
            format!("  key: {KEY}"),
            format!("  limit: {limit}"),
            format!("  window: {window_ms}ms"),
            format!("  algorithm: {algorithm}"),
            format!("  scope: {scope}"),
        ]);
        lines.extend(burst.map(|burst| format!("  burst: {burst}")));
        lines.extend((scope == Scope::Exact).then(|| format!("  max_wait: {max_wait_ms}ms")));
    }
    lines.join("\n") + "\n"
}

/// A rule as some region enforces it. An answer does not show `burst` or `max_wait`.
pub struct Found {
    scope: Scope,
    pub limit: u64,
    pub window_ms: u64,
}

impl Found {
    pub fn check(&self, rule: &Rule) -> Result<(), LiveError> {
        if (self.limit, self.window_ms) == (rule.limit, rule.window_ms) {
            return Ok(());
        }
        Err(LiveError::OtherRule {
            scope: self.scope,
            found: text::quota(self.limit, self.window_ms),
            wanted: text::quota(rule.limit, rule.window_ms),
        })
    }
}

/// Asks every region about every scope, at a cost of 0.
pub async fn find_rules(scenario: &Scenario, targets: &[Target]) -> Result<Vec<Found>, LiveError> {
    for target in targets {
        if !target.client.ready().await.map_err(|error| target.explain(error))? {
            return Err(LiveError::NotReady {
                region: target.region.clone(),
                url: target.url.clone(),
            });
        }
    }
    let mut found = Vec::new();
    for &scope in &scenario.scopes {
        let mut quotas = Vec::new();
        for target in targets {
            quotas.push(target.quota(endpoint(scope, scenario.rule.algorithm)).await?);
        }
        let shares = quotas.iter().fold(0, |sum, quota| quota.limit.saturating_add(sum));
        found.extend(quotas.iter().map(|quota| Found {
            scope,
            limit: if scope == Scope::RegionalShare { shares } else { quota.limit },
            window_ms: quota.window_ms,
        }));
    }
    Ok(found)
}

impl Target {
    async fn quota(&self, endpoint: String) -> Result<Quota, LiveError> {
        let check = Check::new(&endpoint).with(KEY, "probe").costing(0);
        let decision = self.client.check(&check).await.map_err(|error| self.explain(error))?;
        decision.quota.ok_or_else(|| LiveError::NoRule { region: self.region.clone(), endpoint })
    }

    fn explain(&self, error: weir_client::Error) -> LiveError {
        use weir_client::Error::{Deadline, Refused, Unreachable};
        let (region, url) = (self.region.clone(), self.url.clone());
        match error {
            Unreachable(_) | Deadline(_) => LiveError::Unreachable { region, url, source: error },
            Refused(problem) if problem.status == 401 => LiveError::Unauthorized { region, url },
            _ => LiveError::Refused { region, url, error },
        }
    }
}
