//! Refunds, and charges after the fact.

use weir_api::{Adjustment, Check};
use weir_core::replication::Draft;
use weir_core::rules::Request;
use weir_store::StoreError;

use crate::plan::Part;
use crate::{Limiter, Refusal};

impl Limiter {
    /// Gives back the cost, at most what this region charged and still counts.
    pub async fn refund(&self, check: &Check<'_>) -> Result<Adjustment, Refusal> {
        self.once("refund", check, |limiter, check| async move {
            let (most, done) = limiter.adjust(&check, |draft, cost| draft.refund(cost)).await?;
            Ok(Adjustment { refunded: Some(most), ..done })
        })
        .await
    }

    /// Records a cost that is known only afterwards, even past the limit.
    pub async fn charge(&self, check: &Check<'_>) -> Result<Adjustment, Refusal> {
        self.once("charge", check, |limiter, check| async move {
            let (most, done) = limiter.adjust(&check, |draft, cost| draft.charge(cost)).await?;
            Ok(Adjustment { charged: Some(most), ..done })
        })
        .await
    }

    async fn adjust(
        &self,
        check: &Check<'_>,
        change: fn(&mut Draft, u64) -> u64,
    ) -> Result<(u64, Adjustment), Refusal> {
        if check.rules.is_empty() {
            return Err(Refusal::Input(
                "rules: is required here, so that only the rules that you mean are changed".into(),
            ));
        }
        let (policy, request) = (self.service.policy.load_full(), Request::new(check));
        let mut plan = self.plan(&policy, &request)?;
        let mut done = Adjustment {
            skipped: plan.lacking.iter().map(|(rule, _)| rule.name.clone()).collect(),
            ..Adjustment::default()
        };
        for part in plan.parts.iter_mut().chain(&mut plan.shadows) {
            if part.rolls_over_by_calendar() {
                self.add_rollover(part, &request).await;
            }
            let cost = if part.peek { 0 } else { part.claim.cost };
            done.rules.insert(
                part.rule.name.clone(),
                self.adjust_part(part, |draft| change(draft, cost)).await?,
            );
        }
        Ok((done.rules.values().copied().max().unwrap_or(0), done))
    }

    pub(crate) async fn adjust_part(
        &self,
        part: &Part<'_>,
        change: impl Fn(&mut Draft) -> u64,
    ) -> Result<u64, StoreError> {
        // A limit of 0 has no counter.
        if part.claim.terms.limit == 0 {
            return Ok(0);
        }
        let (service, key) = (&*self.service, part.claim.key);
        // Adjustments of one counter would make each other start over, so a server takes them in turn.
        let _turn = service.turns[usize::from(key.0[2])].lock().await;
        let amount =
            self.store.adjust(key, part.claim.terms.spec, &service.regions, change).await?;
        service.denials.forget(key);
        Ok(amount)
    }
}
