use std::time::Duration;

use tokio::time::Instant;
use weir_api::Reason;
use weir_core::{Key, Millis, Sharing, Spec};

use crate::plan::Part;
use crate::standing::{Denial, Standing};
use crate::stripes::{STRIPES, Stripes};

/// Only a refund or a reset makes room early, and either must show on every server within a second.
const REMEMBERED: Duration = Duration::from_millis(900);
const MAX_DENIALS: usize = 262_144;
/// Other regions must hear of the demand for an `exact` counter before its rights come free.
const EXACT_NOTICE: Millis = 2000;

/// Denials that are sure to be repeated, so that a flood costs the store almost nothing.
///
/// Only those of a cost of 1 are: a larger cost may be denied with something left, and any server
/// can change how much.
#[derive(Default)]
pub struct Denials(Stripes<Known>);

struct Known {
    spec: Spec,
    retry_at: Instant,
    asked_at: Instant,
    /// A client that is denied once is no flood, and goes on seeing the store's own answers.
    repeated: bool,
}

impl Denials {
    pub fn get(&self, part: &Part) -> Option<Standing> {
        let denials = self.0.of(part.claim.key);
        let known = denials.get(&part.claim.key).filter(|known| known.repeated)?;
        let now = Instant::now();
        let retry =
            known.retry_at.checked_duration_since(now)?.as_micros().div_ceil(1000) as Millis;
        let holds = (known.spec, 1) == (part.claim.terms.spec, part.cost())
            && now < known.asked_at + REMEMBERED
            && retry > 1;
        holds.then(|| Standing::denied(Reason::OverLimit, Some(retry)))
    }

    pub fn note(&self, part: &Part, standing: &Standing) {
        let (key, spec) = (part.claim.key, part.claim.terms.spec);
        let Some(Denial { reason: Reason::OverLimit, retry: Some(retry) }) = standing.denial else {
            return;
        };
        if part.cost() > 1 || spec.sharing == Sharing::Exact && retry < EXACT_NOTICE {
            return;
        }
        let (mut denials, now) = (self.0.of(key), Instant::now());
        let repeated = denials.contains_key(&key);
        if repeated || denials.len() < MAX_DENIALS / STRIPES {
            let retry_at = now + Duration::from_millis(retry);
            denials.insert(key, Known { spec, retry_at, asked_at: now, repeated });
        }
    }

    pub fn forget(&self, key: Key) {
        self.0.of(key).remove(&key);
    }

    pub fn forget_old(&self) {
        let now = Instant::now();
        self.0.all().for_each(|mut denials| {
            denials.retain(|_, known| now < known.asked_at + 2 * REMEMBERED)
        });
    }
}
