use std::sync::Arc;

use weir_api::{Check, Decision, Quota, Reason};
use weir_core::rules::{Request, Rule, Window};
use weir_store::Store;

use crate::decide::Verdict;
use crate::metrics::Outcome;
use crate::plan::{Part, Plan};
use crate::standing::summarise;
use crate::{Refusal, Service};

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
        if check.idempotency_key.is_some() {
            return Box::pin(self.check_once(check)).await;
        }
        self.check_anew(check).await
    }

    pub(crate) async fn check_anew(&self, check: &Check<'_>) -> Result<Decision, Refusal> {
        let (policy, request) = (self.service.policy.load_full(), Request::new(check));
        let mut plan = self.plan(&policy, &request)?;
        Ok(self.carry_out(&mut plan, &request).await)
    }

    /// Decides each check on its own, in order. If one is refused for its input, none is charged.
    pub async fn check_all(&self, checks: &[Check<'_>]) -> Result<Vec<Decision>, (usize, Refusal)> {
        let policy = self.service.policy.load_full();
        let requests: Vec<Request> = checks.iter().map(Request::new).collect();
        let plan =
            |(index, request)| self.plan(&policy, request).map_err(|refusal| (index, refusal));
        let mut plans: Vec<Plan> =
            requests.iter().enumerate().map(plan).collect::<Result<_, _>>()?;

        // Plain checks reach the store in the order in which they start, so they all start at once.
        // One that has to ask the store something else first would lose its place.
        let asks_first = |(plan, check): (&Plan, &Check)| {
            check.idempotency_key.is_some() || plan.parts.iter().any(Part::rolls_over_by_calendar)
        };
        if self.store.shards().len() > 1 && plans.iter().any(|plan| plan.parts.len() > 1)
            || plans.iter().zip(checks).any(asks_first)
        {
            let mut decisions = Vec::new();
            for (index, check) in checks.iter().enumerate() {
                decisions
                    .push(Box::pin(self.check(check)).await.map_err(|refusal| (index, refusal))?);
            }
            return Ok(decisions);
        }
        let decisions =
            plans.iter_mut().zip(&requests).map(|(plan, request)| self.carry_out(plan, request));
        Ok(futures_util::future::join_all(decisions).await)
    }

    async fn carry_out(&self, plan: &mut Plan<'_>, request: &Request<'_>) -> Decision {
        let (skipped, lacking) = plan.settle_lacking();
        if let Some(rule) = lacking {
            plan.parts.iter().for_each(|part| part.tallies.add(Outcome::DeniedElsewhere));
            return Decision { skipped, ..missing_attribute(rule, request) };
        }
        for part in plan.parts.iter_mut().chain(&mut plan.shadows) {
            if part.rolls_over_by_calendar() {
                Box::pin(self.add_rollover(part, request)).await;
            }
        }
        let mut verdict = self.decide(&plan.parts).await;
        if !verdict.allowed() && plan.parts.iter().any(|part| part.rule.definition.ban.is_some()) {
            Box::pin(self.count_strikes(&plan.parts, &mut verdict, request)).await;
        }
        self.tally(&plan.parts, &verdict, request);
        if verdict.allowed() && !plan.shadows.is_empty() {
            Box::pin(self.try_shadows(&plan.shadows, request)).await;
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
    async fn try_shadows(&self, shadows: &[Part<'_>], request: &Request<'_>) {
        for shadow in shadows.chunks(1) {
            self.tally(shadow, &self.decide(shadow).await, request);
        }
    }

    pub(crate) fn tally(&self, parts: &[Part], verdict: &Verdict, request: &Request) {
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
            if request.check.cost > 0 {
                self.note_throttle(part, standing, request);
            }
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
