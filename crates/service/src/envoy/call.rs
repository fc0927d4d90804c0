//! One `ShouldRateLimit` call, from its descriptors to their statuses.

use std::cmp::Reverse;
use std::sync::LazyLock;

use smallvec::SmallVec;
use weir_api::{Decision, write_headers};
use weir_core::rules::Request;
use weir_core::rules::envoy::Unit;
use weir_core::{Meter, Millis};

use super::descriptor::{self, Asked};
use super::ledger::{Ledger, Place, Role};
use super::messages::{
    CurrentLimit, Header, OK, OVER_LIMIT, RateLimitRequest, RateLimitResponse, Status,
};
use super::metadata;
use crate::metrics::Tallies;
use crate::plan::Plan;
use crate::policy::Policy;
use crate::{Limiter, Refusal};

/// For limits that callers send and no file has. They are not exported: callers choose their names.
static UNLISTED: LazyLock<Tallies> = LazyLock::new(Tallies::default);

/// The counters that a descriptor's status speaks for.
#[derive(Default)]
struct Places {
    /// That of the files' limit, or of the descriptor's own.
    listed: Option<Place>,
    own: SmallVec<[Place; 2]>,
}

impl Limiter {
    /// Also returns how long a leaky bucket holds the request.
    pub(crate) async fn should_rate_limit(
        &self,
        call: &RateLimitRequest,
    ) -> Result<(RateLimitResponse, Option<Millis>), Refusal> {
        let policy = self.service.policy.load_full();
        let all = descriptor::read(call, &policy.rules.domains, &self.service)?;
        let requests: Vec<[Request; 2]> =
            all.iter().map(|asked| [&asked.own, &asked.listed].map(Request::new)).collect();
        let (mut ledger, mut unmet) = (Ledger::default(), Plan::default());
        let places: Vec<Places> = (all.iter().zip(&requests))
            .map(|(asked, requests)| self.enter(&policy, asked, requests, &mut ledger, &mut unmet))
            .collect::<Result<_, _>>()?;

        // A rule lacks an attribute only if no descriptor has it.
        unmet
            .lacking
            .retain(|(rule, _)| !ledger.parts().any(|part| std::ptr::eq(part.rule, *rule)));
        let lacking = unmet.settle_lacking().1.is_some();
        let decision = ledger.settle(self, lacking).await?;

        let status = |(asked, places)| self.descriptor_status(asked, places, &ledger, lacking);
        let statuses: Vec<Status> = all.iter().zip(&places).map(status).collect();
        let passed = all.iter().zip(&statuses).filter(|(_, status)| status.code == OK);
        let passed = passed.filter_map(|(asked, _)| asked.in_force());
        let response = RateLimitResponse {
            overall_code: if decision.allowed { OK } else { OVER_LIMIT },
            dynamic_metadata: metadata::describe(call, passed),
            response_headers_to_add: headers(&decision),
            statuses,
        };
        Ok((response, decision.delay_ms.filter(|_| decision.allowed)))
    }

    /// Puts a descriptor's parts in the ledger, and the rules that it cannot meet in `unmet`.
    fn enter<'a>(
        &self,
        policy: &'a Policy,
        asked: &'a Asked,
        [own, listed]: &'a [Request<'a>; 2],
        ledger: &mut Ledger<'a>,
        unmet: &mut Plan<'a>,
    ) -> Result<Places, Refusal> {
        let role = |shadow, quota| match (asked.is_refund, shadow, quota) {
            (true, ..) => Role::Refund,
            (_, true, _) => Role::Shadow,
            (.., true) => Role::Quota,
            _ => Role::Required,
        };
        let mut places = Places::default();
        let position = asked.limit.and_then(|limit| limit.position);
        let in_files = position.map(|position| &policy.rules.all()[position]);
        if let Some(rule) = asked.overriding.as_deref().or(in_files) {
            let tallies = position.map_or(&*UNLISTED, |position| &policy.tallies[position]);
            let quota = asked.in_force().is_some_and(|limit| limit.quota_mode);
            if let Some(part) = self.part(rule, tallies, listed, listed.check.cost)? {
                let role = role(rule.definition.shadow, quota);
                places.listed = Some(ledger.add(role, part, listed, u64::saturating_add)?);
            }
        }
        if asked.overriding.is_some() {
            return Ok(places);
        }
        // The descriptors describe one request, which Weir's own rules count once.
        let Plan { parts, shadows, lacking } = self.plan(policy, own)?;
        for part in parts {
            places.own.push(ledger.add(role(false, false), part, own, u64::max)?);
        }
        for part in shadows {
            ledger.add(role(true, false), part, own, u64::max)?;
        }
        for (rule, tallies) in lacking.into_iter().filter(|_| !asked.is_refund) {
            if !unmet.lacking.iter().any(|(other, _)| std::ptr::eq(*other, rule)) {
                unmet.lacking.push((rule, tallies));
            }
        }
        Ok(places)
    }

    /// Speaks for the counter that denied, or else the one with the least left.
    fn descriptor_status(
        &self,
        asked: &Asked,
        places: &Places,
        ledger: &Ledger,
        lacking: bool,
    ) -> Status {
        let denies = |place: Place| {
            matches!(place.0, Role::Required | Role::Quota) && ledger.get(place).1.denial.is_some()
        };
        let code = |denied| if denied || lacking { OVER_LIMIT } else { OK };
        let tightest = (places.listed.iter().chain(&places.own).copied())
            .max_by_key(|place| (denies(*place), Reverse(ledger.get(*place).1.remaining)));
        let Some(place) = tightest else {
            let limit_remaining = if asked.limit.is_some() { u32::MAX } else { 0 };
            return Status { code: code(false), limit_remaining, ..Status::default() };
        };
        let (part, standing) = ledger.get(place);
        let (window, terms) = (part.claim.window, part.claim.terms);
        let name = match places.listed == Some(place) {
            true => asked.in_force().map(|limit| limit.name.clone()).unwrap_or_default(),
            false => part.rule.name.to_string(),
        };
        let reset = match standing.reset {
            // The store was not asked, but every fixed window ends at a known time.
            0 if terms.spec.meter == Meter::Fixed => window - self.store.now() % window,
            reset => reset,
        };
        let unit = Unit::ALL.into_iter().find(|unit| unit.length == window);
        let narrow = |amount: u64| amount.try_into().unwrap_or(u32::MAX);
        Status {
            code: code(denies(place)),
            current_limit: Some(CurrentLimit {
                requests_per_unit: narrow(terms.limit),
                unit: unit.map_or(0, |unit| unit.number),
                name,
            }),
            limit_remaining: narrow(standing.remaining),
            duration_until_reset: Some(prost_types::Duration {
                seconds: reset.div_ceil(1000) as i64,
                nanos: 0,
            }),
        }
    }
}

fn headers(decision: &Decision) -> Vec<Header> {
    let (mut text, mut places) = (String::with_capacity(256), SmallVec::<[_; 6]>::new());
    write_headers(decision, &mut text, |name, place| places.push((name, place)));
    let pair = |(name, place): (&str, std::ops::Range<usize>)| Header {
        key: name.into(),
        value: text[place].into(),
    };
    places.into_iter().map(pair).collect()
}
