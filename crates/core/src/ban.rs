//! Shutting out repeat offenders.

use serde::{Deserialize, Serialize};

use crate::{Meter, Millis, Sharing, Spec};

/// Without a `max`, a ban doubles this many times.
const DOUBLINGS: u32 = 6;
/// One offence is forgotten for each stretch of good behaviour this many times the first ban.
const FADES_AFTER: u64 = 10;

/// A rule's `ban`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Ban {
    pub after: u64,
    pub within: Millis,
    pub first: Millis,
    pub max: Option<Millis>,
}

/// A key's latest ban.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentence {
    pub until: Millis,
    /// This one included.
    pub offences: u32,
}

impl Ban {
    /// The counter of a key's denials. They add up over all regions, whatever the rule's scope.
    pub fn strikes(&self, regions: usize) -> Spec {
        let sharing = if regions > 1 { Sharing::Global } else { Sharing::Local };
        Spec {
            meter: Meter::Log,
            sharing,
            window: self.within,
            limit: self.after,
            capacity: self.after,
            rollover: 0,
        }
    }

    fn fade_time(&self) -> Millis {
        (FADES_AFTER * self.first).max(2 * self.within)
    }

    pub fn sentence(&self, last: Sentence, now: Millis) -> Sentence {
        let faded = now.saturating_sub(last.until) / self.fade_time();
        let before = u64::from(last.offences).saturating_sub(faded) as u32;
        let max = self.max.unwrap_or(self.first << DOUBLINGS);
        let length = self.first.saturating_mul(2_u64.saturating_pow(before)).min(max);
        // Offences past the cap add nothing, so they take no longer to fade.
        let at_cap =
            before > 0 && self.first.saturating_mul(2_u64.saturating_pow(before - 1)) >= max;
        Sentence { until: now + length, offences: before + u32::from(!at_cap) }
    }

    /// When nothing is left of the record.
    pub fn forgotten_at(&self, sentence: Sentence) -> Millis {
        sentence.until + self.fade_time() * u64::from(sentence.offences.max(1))
    }
}
