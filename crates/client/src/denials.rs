//! A short memory of denials, so that a caller who hammers costs few calls.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;
use tokio::time::Instant;
use weir_api::Decision;

/// The longest that a raised limit or a lifted ban goes unnoticed.
const MAX_AGE_MS: u64 = 100;
const MAX_DENIALS: usize = 4096;

/// By the encoded check.
#[derive(Default)]
pub struct Denials(Mutex<HashMap<Bytes, (Instant, Decision)>>);

impl Denials {
    pub fn note(&self, check: Bytes, decision: &Decision) {
        if decision.allowed || decision.degraded {
            return;
        }
        let mut denials = self.lock();
        // Nearly all have expired by then, and forgetting the rest costs one call each.
        if denials.len() == MAX_DENIALS {
            denials.clear();
        }
        denials.insert(check, (Instant::now(), decision.clone()));
    }

    /// The denial with its times counted down, if it still holds.
    pub fn recall(&self, check: &[u8]) -> Option<Decision> {
        let denials = self.lock();
        let (noted, denial) = denials.get(check)?;
        let age = noted.elapsed().as_millis() as u64;
        if age >= denial.retry_after_ms.map_or(MAX_AGE_MS, |wait| wait.min(MAX_AGE_MS)) {
            return None;
        }
        let mut denial = denial.clone();
        denial.retry_after_ms = denial.retry_after_ms.map(|wait| wait - age);
        if let Some(quota) = &mut denial.quota {
            quota.reset_ms = quota.reset_ms.saturating_sub(age);
        }
        Some(denial)
    }

    pub fn forget_all(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Bytes, (Instant, Decision)>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_denial_counts_down_and_ends_at_its_retry_time_or_the_age_limit() {
        let denials = Denials::default();
        let denial = |wait| Decision { retry_after_ms: Some(wait), ..Decision::default() };
        denials.note("short".into(), &denial(40));
        denials.note("long".into(), &denial(5000));
        denials.note("degraded".into(), &Decision { degraded: true, ..denial(5000) });

        tokio::time::advance(Duration::from_millis(40)).await;
        assert_eq!(denials.recall(b"long"), Some(denial(4960)));
        assert_eq!((denials.recall(b"short"), denials.recall(b"degraded")), (None, None));
        tokio::time::advance(Duration::from_millis(60)).await;
        assert_eq!(denials.recall(b"long"), None);
    }

    #[test]
    fn the_memory_is_bounded() {
        let denials = Denials::default();
        (0..=MAX_DENIALS).for_each(|n| denials.note(n.to_string().into(), &Decision::default()));
        assert!(denials.lock().len() <= MAX_DENIALS);
    }
}
