use std::sync::Arc;
use std::time::Duration;

use weir_api::{Check, Decision, Quota, Reason};
use weir_core::rules::{Request, Rule, Window};
use weir_store::Store;

use crate::decide::Verdict;
use crate::metrics::Outcome;
use crate::plan::{Part, Plan};
use crate::standing::summarise;
use crate::{Refusal, Service};

const UPKEEP_PAUSE: Duration = Duration::from_millis(200);

/// A service with one runtime's way to the store.
#[derive(Clone)]
pub struct Limiter {
    pub(crate) service: Arc<Service>,
    pub(crate) store: Store,
    pub(crate) remembers_denials: bool,
}

impl Limiter {
    pub fn new(service: Arc<Service>, store: Store) -> Self {
        Self { service, store, remembers_denials: false }
    }

    /// For a store that is dearer to ask than a map: repeated denials are answered from memory.
    #[must_use]
    pub fn remembering_denials(self) -> Self {
        Self { remembers_denials: true, ..self }
    }

    pub async fn check(&self, check: &Check<'_>) -> Result<Decision, Refusal> {
        let (policy, request) = (self.service.policy.load_full(), Request::new(check));
        Ok(self.carry_out(self.plan(&policy, &request)?, &request).await)
    }

    /// Decides each check on its own, in order. If one is refused, none is charged.
    pub async fn check_all(&self, checks: &[Check<'_>]) -> Result<Vec<Decision>, (usize, Refusal)> {
        let policy = self.service.policy.load_full();
        let requests: Vec<Request> = checks.iter().map(Request::new).collect();
        let plan =
            |(index, request)| self.plan(&policy, request).map_err(|refusal| (index, refusal));
        let plans: Vec<Plan> = requests.iter().enumerate().map(plan).collect::<Result<_, _>>()?;
        let decisions =
            plans.into_iter().zip(&requests).map(|(plan, request)| self.carry_out(plan, request));
        Ok(futures_util::future::join_all(decisions).await)
    }

    async fn carry_out(&self, plan: Plan<'_>, request: &Request<'_>) -> Decision {
        let (skipped, lacking) = plan.settle_lacking();
        if let Some(rule) = lacking {
            plan.parts.iter().for_each(|part| part.tallies.add(Outcome::DeniedElsewhere));
            return Decision { skipped, ..missing_attribute(rule, request) };
        }
        let verdict = self.decide(&plan.parts).await;
        tally(&plan.parts, &verdict);
        if verdict.allowed() && !plan.shadows.is_empty() {
            Box::pin(self.try_shadows(&plan.shadows)).await;
        }
        let waited_ms = verdict.waited.map(|waited| waited.as_millis() as u64);
        Decision {
            skipped,
            degraded: verdict.degraded,
            waited_ms,
            ..summarise(&plan.parts, &verdict.standings)
        }
    }

    /// Each counts what it would have let through, had it alone been added to the live rules.
    async fn try_shadows(&self, shadows: &[Part<'_>]) {
        for shadow in shadows.chunks(1) {
            tally(shadow, &self.decide(shadow).await);
        }
    }

    /// The work between checks. One limiter of each service must run it; it never returns.
    pub async fn upkeep(&self) {
        let service = &*self.service;
        loop {
            let health = self.store.health();
            service.metrics.store_up.set(health.available.into());
            service.metrics.store_evicts.set(health.evicts.into());
            if health.available {
                service
                    .metrics
                    .written_back
                    .inc_by(service.fallback.write_back(&self.store, &service.regions).await);
            }
            service.denials.forget_old();
            tokio::time::sleep(UPKEEP_PAUSE).await;
        }
    }
}

fn tally(parts: &[Part], verdict: &Verdict) {
    let allowed = verdict.allowed();
    for (part, standing) in parts.iter().zip(&verdict.standings) {
        part.tallies.add(match (part.rule.definition.shadow, standing.denial.is_some()) {
            (true, true) => Outcome::ShadowDenied,
            (true, false) => Outcome::ShadowAllowed,
            (false, true) => Outcome::Denied,
            (false, false) if allowed => Outcome::Allowed,
            (false, false) => Outcome::DeniedElsewhere,
        });
        if verdict.degraded {
            part.tallies.add(Outcome::Degraded);
        }
    }
}

fn missing_attribute(rule: &Rule, request: &Request) -> Decision {
    let window_ms = match rule.definition.window {
        Window::Every(ms) => ms,
        Window::Calendar(calendar) => calendar.usual_length(),
    };
    let quota = Quota {
        rule: rule.name.clone(),
        limit: rule.terms(request).limit,
        remaining: 0,
        reset_ms: 0,
        window_ms,
    };
    Decision { quota: Some(quota), reason: Some(Reason::MissingAttribute), ..Decision::default() }
}
