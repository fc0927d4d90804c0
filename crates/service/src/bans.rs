//! Counting denials toward a ban.

use weir_api::Reason;
use weir_core::ban::Ban;
use weir_core::cell::{Charge, Intent};
use weir_core::rules::Request;

use crate::Limiter;
use crate::bulletin::{BanRecord, Notice, ban_id};
use crate::decide::Verdict;
use crate::plan::Part;
use crate::standing::Denial;

impl Limiter {
    /// The denial that brings a ban says how long to stay away.
    pub(crate) async fn count_strikes(
        &self,
        parts: &[Part<'_>],
        verdict: &mut Verdict,
        request: &Request<'_>,
    ) {
        for (part, standing) in parts.iter().zip(&mut verdict.standings) {
            if let (Some(ban), Some(Denial { reason: Reason::OverLimit, retry })) =
                (part.rule.definition.ban, &mut standing.denial)
                && !part.peek
                && let Some(length) = self.strike(ban, part, request).await
            {
                standing.reset = standing.reset.max(length);
                *retry = Some(standing.reset);
            }
        }
    }

    /// Returns the length of the ban, if this strike brings one.
    async fn strike(&self, ban: Ban, part: &Part<'_>, request: &Request<'_>) -> Option<u64> {
        let (service, customer) = (&*self.service, part.claim.customer);
        let last = service.bulletin.sentence(customer).unwrap_or_default();
        // Each ban starts a new count.
        let key = customer.derive(("strikes", last.until, ban.within));
        let strike = Charge {
            key,
            spec: ban.strikes(service.regions.count()),
            share: 0,
            cost: 1,
            intent: Intent::Spend,
        };
        let checked = self.store.check([strike].into(), &service.regions).await.ok()?;
        if checked.cells[0].room() > 0
            || service.bulletin.sentence(customer).unwrap_or_default() != last
        {
            return None;
        }
        let now = self.store.now();
        let sentence = ban.sentence(last, now);
        let record = BanRecord {
            rule: part.rule.name.to_string(),
            customer: service.privacy.customer(part.rule, request),
            sentence,
            reason: None,
        };
        let (shown, seconds) = (serde_json::json!(record.customer), (sentence.until - now) / 1000);
        self.post(ban_id(customer), Notice::Ban(record), ban.forgotten_at(sentence)).await.ok()?;
        if service.metrics.bans.inc() < 1000 || service.metrics.bans.get().is_multiple_of(100) {
            tracing::info!(rule = &*part.rule.name, customer = %shown, seconds, offences = sentence.offences, "banned");
        }
        Some(sentence.until - now)
    }
}
