//! What support can see and do. `docs/admin.md` describes the calls.

mod changes;
mod errand;
mod inspect;
mod status;

pub use changes::{Listed, SetBan, SetOverride};
pub(crate) use errand::Errand;
pub use errand::Usage;
pub use inspect::{Counter, Inspection};
use serde::Deserialize;
pub use status::Status;
use weir_api::{Attributes, Check};
use weir_core::rules::Request;

pub use crate::activity::Point;
pub use crate::bulletin::{BanRecord, Override};
use crate::plan::Part;
use crate::policy::Policy;
pub use crate::throttles::Event;
use crate::{Limiter, Refusal};

/// A customer, under one rule or under all that count by their attributes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Whose<'a> {
    pub rule: Option<String>,
    #[serde(borrow)]
    pub attributes: Attributes<'a>,
}

impl Whose<'_> {
    fn check(&self) -> Check<'_> {
        Check { attributes: self.attributes.clone(), ..Check::default() }
    }
}

impl Limiter {
    /// The customer's counters, whatever endpoints and conditions their rules have.
    async fn counters_of<'a>(
        &self,
        policy: &'a Policy,
        rule: Option<&str>,
        request: &Request<'_>,
    ) -> Result<Vec<Part<'a>>, Refusal> {
        let rules = policy.rules.all();
        let positions = match rule {
            Some(name) => vec![policy.position(name)?],
            None => (0..rules.len())
                .filter(|position| !rules[*position].definition.key.is_empty())
                .collect(),
        };
        let mut parts = Vec::new();
        for position in positions {
            match self.part(&rules[position], &policy.tallies[position], request, 1)? {
                Some(part) => parts.push(part),
                None if rule.is_some() => {
                    let key: Vec<&str> =
                        rules[position].definition.key.iter().map(String::as_str).collect();
                    return Err(Refusal::Input(format!(
                        "attributes: the rule counts by {}, so give a value for each",
                        key.join(" and ")
                    )));
                }
                None => {}
            }
        }
        if parts.len() > MAX_COUNTERS {
            return Err(Refusal::Input(format!(
                "rule: {} rules count by these attributes, and the limit is {MAX_COUNTERS}; name one",
                parts.len()
            )));
        }
        for part in parts.iter_mut().filter(|part| part.rolls_over_by_calendar()) {
            self.add_rollover(part, request).await;
        }
        Ok(parts)
    }
}

/// The most counters that one call looks at or resets.
const MAX_COUNTERS: usize = 200;
