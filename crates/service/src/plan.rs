//! From a request to what it asks of each rule.

use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::cell::{Charge, Intent};
use weir_core::rules::{BadAttribute, Claim, OnMissing, Request, Rule};

use crate::Limiter;
use crate::metrics::{Outcome, Tallies};
use crate::policy::Policy;

/// The most rules that may apply to one request.
const MAX_STACKED: usize = 256;

/// Why a call got no decision. Nothing was charged.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Attribute(#[from] BadAttribute),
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
}

impl Part<'_> {
    /// What must fit: a peek at no cost asks about one more.
    pub fn cost(&self) -> u64 {
        self.claim.cost.max(1)
    }

    pub fn can_ever_fit(&self) -> bool {
        let spec = self.claim.terms.spec;
        self.claim.terms.limit > 0 && self.cost() <= spec.capacity + spec.rollover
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
        let positions = policy.rules.positions(request);
        if positions.len() > MAX_STACKED {
            return Err(Refusal::TooManyRules(positions.len()));
        }
        let mut plan = Plan::default();
        for position in positions {
            let (rule, tallies) = (&policy.rules.all()[position], &*policy.tallies[position]);
            let shadow = rule.definition.shadow;
            match rule.claim(request, || self.store.now()) {
                Ok(Some(claim)) => {
                    let part = Part {
                        rule,
                        tallies,
                        claim,
                        peek: request.check.cost == 0 || claim.cost == 0,
                    };
                    if shadow { plan.shadows.push(part) } else { plan.parts.push(part) }
                }
                Err(bad) if !shadow => return Err(bad.into()),
                _ => plan.lacking.push((rule, tallies)),
            }
        }
        Ok(plan)
    }
}
