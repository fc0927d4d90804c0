//! The counters that one call touches, each once, and the order in which they are decided.

use smallvec::SmallVec;
use weir_api::{Decision, MAX_AMOUNT, Reason};
use weir_core::rules::Request;

use crate::decide::{Standings, Verdict};
use crate::plan::{MAX_STACKED, Part};
use crate::standing::{Standing, summarise};
use crate::{Limiter, Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// All of these must have room.
    Required,
    /// One of these must have room.
    Quota,
    Shadow,
    Refund,
}

/// Where a part is in the ledger.
pub type Place = (Role, usize);

#[derive(Default)]
struct Group<'a> {
    parts: Vec<Part<'a>>,
    requests: SmallVec<[&'a Request<'a>; 2]>,
    standings: Standings,
}

/// A group for each role.
#[derive(Default)]
pub struct Ledger<'a>([Group<'a>; 4]);

impl<'a> Ledger<'a> {
    /// `join` makes one cost of two on the same counter.
    pub fn add(
        &mut self,
        role: Role,
        part: Part<'a>,
        request: &'a Request<'a>,
        join: fn(u64, u64) -> u64,
    ) -> Result<Place, Refusal> {
        let Group { parts, requests, .. } = &mut self.0[role as usize];
        if let Some(index) = parts.iter().position(|other| other.claim.key == part.claim.key) {
            let first = &mut parts[index];
            first.claim.cost = join(first.claim.cost, part.claim.cost).min(MAX_AMOUNT);
            first.peek &= part.peek;
            return Ok((role, index));
        }
        if parts.len() == MAX_STACKED {
            return Err(Refusal::TooManyRules(MAX_STACKED + 1));
        }
        parts.push(part);
        requests.push(request);
        Ok((role, parts.len() - 1))
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.0.iter().flat_map(|group| &group.parts)
    }

    /// After [`Ledger::settle`].
    pub fn get(&self, (role, index): Place) -> (&Part<'a>, Standing) {
        let group = &self.0[role as usize];
        (&group.parts[index], group.standings[index])
    }

    /// A denied call is charged nowhere. `lacking` says that it is denied already.
    pub async fn settle(&mut self, limiter: &Limiter, lacking: bool) -> Result<Decision, Refusal> {
        for Group { parts, requests, .. } in &mut self.0 {
            for (part, request) in parts.iter_mut().zip(requests.iter()) {
                if part.rolls_over_by_calendar() {
                    Box::pin(limiter.add_rollover(part, request)).await;
                }
            }
        }
        let [required, quotas, shadows, refunds] = &mut self.0;
        if !refunds.parts.is_empty() {
            Box::pin(refunds.refund(limiter)).await?;
        }
        let has_quotas = !quotas.parts.is_empty();
        let spent = has_quotas && !Box::pin(quotas.any_has_room(limiter)).await;
        let allowed = required.decide_together(limiter, lacking || spent).await;
        for group in [&mut *quotas, shadows] {
            if !group.parts.is_empty() {
                Box::pin(group.decide_each(limiter, !allowed)).await;
            }
        }
        // Another call may have taken the last of a quota since it was looked at.
        let spent = has_quotas && quotas.standings.iter().all(|quota| quota.denial.is_some());
        let Group { parts, standings, .. } = if spent { quotas } else { required };
        let decision = summarise(parts, standings);
        Ok(Decision { allowed: allowed && !spent, ..decision })
    }
}

/// With `denied`, the parts are only looked at, and the verdict ends with a denial of no part's.
async fn decide(limiter: &Limiter, parts: &mut [Part<'_>], denied: bool) -> Verdict {
    parts.iter_mut().for_each(|part| part.peek |= denied);
    let mut verdict = limiter.decide(parts).await;
    if denied {
        verdict.standings.push(Standing::denied(Reason::OverLimit, None));
    }
    verdict
}

impl Group<'_> {
    async fn refund(&mut self, limiter: &Limiter) -> Result<(), Refusal> {
        for part in &mut self.parts {
            let cost = std::mem::take(&mut part.claim.cost);
            limiter.adjust_part(part, |draft| draft.refund(cost)).await?;
            let verdict = decide(limiter, std::slice::from_mut(part), true).await;
            self.standings.push(verdict.standings[0]);
        }
        Ok(())
    }

    async fn any_has_room(&self, limiter: &Limiter) -> bool {
        for part in &self.parts {
            if limiter.decide(&[Part { peek: true, ..*part }]).await.allowed() {
                return true;
            }
        }
        false
    }

    async fn decide_together(&mut self, limiter: &Limiter, denied: bool) -> bool {
        let mut verdict = decide(limiter, &mut self.parts, denied).await;
        let allowed = verdict.allowed();
        // Each part has a request of its own, so each in turn has its standing brought to the front.
        for (part, request) in self.parts.chunks(1).zip(&self.requests) {
            if !allowed && part[0].rule.definition.ban.is_some() {
                Box::pin(limiter.count_strikes(part, &mut verdict, request)).await;
            }
            limiter.tally(part, &verdict, request);
            self.standings.push(verdict.standings[0]);
            verdict.standings.rotate_left(1);
        }
        allowed
    }

    async fn decide_each(&mut self, limiter: &Limiter, denied: bool) {
        for (part, request) in self.parts.chunks_mut(1).zip(&self.requests) {
            let verdict = decide(limiter, part, denied).await;
            if !(denied && part[0].rule.definition.shadow) {
                limiter.tally(part, &verdict, request);
            }
            self.standings.push(verdict.standings[0]);
        }
    }
}
