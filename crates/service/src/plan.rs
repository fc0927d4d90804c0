//! From a request to what it asks of each rule.

use std::sync::Arc;

use smallvec::SmallVec;
use weir_api::MAX_AMOUNT;
use weir_core::cell::{Charge, Intent};
use weir_core::rules::{BadAttribute, Claim, OnMissing, Request, Rule, Terms, Window};
use weir_core::{Key, Meter, Millis, Sharing};
use weir_store::StoreError;

use crate::Limiter;
use crate::metrics::{Outcome, Tallies};
use crate::policy::Policy;

/// The most rules that may apply to one request.
pub const MAX_STACKED: usize = 256;

/// Why a call got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Attribute(#[from] BadAttribute),
    /// It starts with the field's name.
    #[error("{0}")]
    Input(String),
    #[error("idempotency_key: the first call with this key is still being decided")]
    InProgress,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the request matches {0} rules, and the limit is {MAX_STACKED}")]
    TooManyRules(usize),
}

/// One rule's part in a check.
pub struct Part<'a> {
    pub rule: &'a Rule,
    pub tallies: &'a Tallies,
    pub claim: Claim,
    /// It only asks, and charges nothing.
    pub peek: bool,
    /// How long the customer is still shut out for.
    pub banned: Option<Millis>,
}

impl Part<'_> {
    /// What must fit: a peek at no cost asks about one more.
    pub fn cost(&self) -> u64 {
        self.claim.cost.max(1)
    }

    pub fn can_ever_fit(&self) -> bool {
        let spec = self.claim.terms.spec;
        self.claim.terms.limit > 0
            && self.cost()
                <= spec.capacity + if spec.meter == Meter::Calendar { 0 } else { spec.rollover }
    }

    pub fn rolls_over_by_calendar(&self) -> bool {
        let Terms { limit, spec, .. } = self.claim.terms;
        spec.rollover > 0 && spec.meter == Meter::Calendar && limit > 0
    }

    pub fn charge(&self) -> Charge {
        let Claim { key, terms, .. } = self.claim;
        let intent = if self.peek || !self.can_ever_fit() { Intent::Peek } else { Intent::Spend };
        Charge { key, spec: terms.spec, share: terms.share, cost: self.cost(), intent }
    }
}

#[derive(Default)]
pub struct Plan<'a> {
    pub parts: SmallVec<[Part<'a>; 1]>,
    pub shadows: Vec<Part<'a>>,
    /// The rules that lack an attribute.
    pub lacking: Vec<(&'a Rule, &'a Tallies)>,
}

impl<'a> Plan<'a> {
    /// Counts the rules that lack an attribute. Returns those skipped, and the first that denies.
    pub fn settle_lacking(&self) -> (Vec<Arc<str>>, Option<&'a Rule>) {
        let (mut skipped, mut denying) = (Vec::new(), None);
        for (rule, tallies) in &self.lacking {
            tallies.add(match (rule.definition.on_missing, rule.definition.shadow) {
                (OnMissing::Skip, true) => Outcome::Skipped,
                (OnMissing::Deny, true) => Outcome::ShadowDenied,
                (OnMissing::Skip, false) => {
                    skipped.push(rule.name.clone());
                    Outcome::Skipped
                }
                (OnMissing::Deny, false) => {
                    denying = denying.or(Some(*rule));
                    Outcome::Denied
                }
            });
        }
        (skipped, denying)
    }
}

impl Limiter {
    pub(crate) fn plan<'a>(
        &self,
        policy: &'a Policy,
        request: &Request,
    ) -> Result<Plan<'a>, Refusal> {
        for name in &request.check.rules {
            policy.position(name)?;
        }
        let positions = policy.rules.positions(request);
        if positions.len() > MAX_STACKED {
            return Err(Refusal::TooManyRules(positions.len()));
        }
        let mut plan = Plan::default();
        for position in positions {
            let (rule, tallies) = (&policy.rules.all()[position], &*policy.tallies[position]);
            let shadow = rule.definition.shadow;
            match rule.cost(request).and_then(|cost| {
                cost.map_or(Ok(None), |cost| self.part(rule, tallies, request, cost))
            }) {
                // No loan can be asked for nothing, and none is needed.
                Ok(Some(part))
                    if part.peek
                        && request.check.cost > 0
                        && part.claim.terms.spec.sharing == Sharing::Exact => {}
                Ok(Some(part)) if shadow => plan.shadows.push(part),
                Ok(Some(part)) => plan.parts.push(part),
                Err(bad) if !shadow => return Err(bad.into()),
                _ => plan.lacking.push((rule, tallies)),
            }
        }
        Ok(plan)
    }

    /// `None` if the request lacks an attribute of the rule's key. The limit is the tier's or an
    /// override's, times the request's scale and the rule's adaptive factor.
    pub(crate) fn part<'a>(
        &self,
        rule: &'a Rule,
        tallies: &'a Tallies,
        request: &Request,
        cost: u64,
    ) -> Result<Option<Part<'a>>, BadAttribute> {
        let Some(customer) = rule.key(rule.key_values(request)) else { return Ok(None) };
        self.part_of(customer, rule, tallies, request, cost).map(Some)
    }

    pub(crate) fn part_of<'a>(
        &self,
        customer: Key,
        rule: &'a Rule,
        tallies: &'a Tallies,
        request: &Request,
        cost: u64,
    ) -> Result<Part<'a>, BadAttribute> {
        let (definition, now) = (&rule.definition, || self.store.now());
        let (overridden, banned) = self.service.bulletin.about(rule, customer, now);
        let mut terms = rule.terms(request);
        let mut limit = overridden.unwrap_or(terms.whole);
        if let Some(scale) = rule.scale(request)? {
            // The small addition keeps 0.29 of 100 from being 28.
            limit = ((limit as f64 * scale + 1e-9) as u64)
                .clamp(u64::from(scale > 0.0 && limit > 0), MAX_AMOUNT);
        }
        if let Some(adaptive) = definition.adaptive {
            limit = adaptive.limit(limit, tallies.adaptive.factor());
        }
        if limit != terms.whole {
            terms = Terms::nearest(definition, limit, &self.service.regions);
        }
        let claim = Claim::new(customer, terms, cost, rule.period(request, now)?);
        Ok(Part { rule, tallies, claim, peek: request.check.cost == 0 || cost == 0, banned })
    }

    /// Each calendar period has a counter of its own, so what was left of earlier ones is read from
    /// theirs and added to this one's limit. Every region works that out from the same totals.
    pub(crate) async fn add_rollover(
        &self,
        part: &mut Part<'_>,
        request: &Request<'_>,
    ) -> Option<()> {
        let Claim { customer, terms: Terms { spec, .. }, window, .. } = &mut part.claim;
        let Window::Calendar(calendar) = part.rule.definition.window else { return None };
        let earlier =
            |end: &Millis| Some(part.rule.period(request, || end.saturating_sub(1)).ok()??.start);
        let ends = std::iter::successors(Some(spec.window - *window), earlier)
            .take(calendar.periods_remembered());
        let keys: Vec<_> = ends.map(|end| customer.at(end)).collect();
        let cells = self.store.shard(*customer).read(&keys).await.ok()?.cells;
        let (idle, last) =
            cells.into_iter().enumerate().find_map(|(idle, cell)| Some((idle as u64, cell?)))?;
        let saved = (last.spec.capacity.saturating_sub(last.current) + idle * spec.limit)
            .min(spec.rollover);
        spec.limit = (spec.limit + saved).min(MAX_AMOUNT);
        spec.capacity = spec.limit;
        Some(())
    }
}
