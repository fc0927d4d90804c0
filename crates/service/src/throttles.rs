//! Throttle events: who was denied, by which rule and when.
//!
//! A customer's first denial is reported at once, and those of the next few seconds as one event for
//! each reason.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_api::Reason;
use weir_core::Millis;
use weir_core::rules::Request;

use crate::Limiter;
use crate::plan::Part;
use crate::privacy::Customer;
use crate::standing::Standing;
use crate::stripes::{STRIPES, Stripes};

const GATHER_FOR: Millis = 5000;
/// In a flood over more customers than this, the events are a sample.
const MAX_FOLLOWED: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    #[schema(value_type = u64)]
    pub time_ms: Millis,
    pub region: String,
    pub rule: Arc<str>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub customer: Customer,
    /// Names the customer under this rule, which a fingerprint alone cannot.
    pub customer_id: String,
    pub endpoint: Option<String>,
    pub reason: Reason,
    /// How much of the limit was used; 0 if the counter was not asked.
    pub count: u64,
    pub limit: u64,
    /// How many denials this event stands for.
    pub denials: u64,
    /// A shadow rule would have denied, and did not.
    pub shadow: bool,
}

#[derive(Default)]
pub struct Throttles(Stripes<Vec<Followed>>);

struct Followed {
    event: Event,
    reported: bool,
}

impl Throttles {
    /// The events that are due.
    pub fn take(&self, now: Millis) -> Vec<Event> {
        let mut events = Vec::new();
        let mut goes_on = |Followed { event, reported }: &mut Followed| {
            let is_over = now.abs_diff(event.time_ms) >= GATHER_FOR;
            if event.denials > 0 && (is_over || !*reported) {
                events.push(Event {
                    time_ms: if *reported { now } else { event.time_ms },
                    ..event.clone()
                });
                (event.denials, *reported) = (0, true);
            }
            !is_over
        };
        for mut stripe in self.0.all() {
            stripe.retain(|_, reasons| {
                reasons.retain_mut(&mut goes_on);
                !reasons.is_empty()
            });
        }
        events.sort_by_key(|event| event.time_ms);
        events
    }
}

impl Limiter {
    pub(crate) fn note_throttle(&self, part: &Part, standing: &Standing, request: &Request) {
        let Some(denial) = standing.denial else { return };
        let (service, key) = (&*self.service, part.claim.key);
        let mut followed = service.throttles.0.of(key);
        let has_room = followed.len() < MAX_FOLLOWED / STRIPES;
        let reasons = match followed.get_mut(&key) {
            Some(reasons) => reasons,
            None if has_room => followed.entry(key).or_default(),
            None => return,
        };
        if let Some(known) = reasons.iter_mut().find(|known| known.event.reason == denial.reason) {
            known.event.denials += 1;
        } else {
            let event = Event {
                time_ms: self.store.now(),
                region: service.regions.name(service.regions.own()).into(),
                rule: part.rule.name.clone(),
                customer: service.privacy.customer(part.rule, request),
                customer_id: part.claim.customer.to_string(),
                endpoint: service.privacy.endpoint(part.rule, request),
                reason: denial.reason,
                count: match denial.reason {
                    Reason::Banned | Reason::StoreUnavailable => 0,
                    _ => part.claim.terms.spec.capacity.saturating_sub(standing.remaining),
                },
                limit: part.claim.terms.limit,
                denials: 1,
                shadow: part.rule.definition.shadow,
            };
            reasons.push(Followed { event, reported: false });
        }
    }
}

impl Event {
    pub fn log(&self) {
        let Self {
            region, rule, customer, endpoint, reason, count, limit, denials, shadow, ..
        } = self;
        // As JSON, so that a client's text cannot pass for a field or a line of its own.
        let customer = serde_json::json!(customer);
        let reason = serde_json::json!(reason);
        tracing::info!(target: "weir::throttle", region, rule = &**rule, %customer, endpoint, reason = reason.as_str(), count, limit, denials, shadow, "throttled");
    }
}
