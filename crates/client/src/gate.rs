//! What an app does with a check: wait out its delay, and carry on when Weir is down.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use weir_api::{Check, Decision, Problem, Reason};

use crate::{Client, Error};

#[derive(Clone)]
pub struct Gate {
    pub client: Client,
    pub fails_closed: bool,
    /// So that an outage is logged once, and not for each request.
    is_failing: Arc<AtomicBool>,
}

impl Gate {
    pub fn new(client: Client) -> Self {
        Self { client, fails_closed: false, is_failing: Arc::default() }
    }

    /// With no answer from Weir, the decision is `degraded` and has no quota.
    ///
    /// A check that Weir refuses for its content is an error. Were it let through, a caller could
    /// escape every limit with an overlong path or header.
    pub async fn pass(&self, check: &Check<'_>) -> Result<Decision, Problem> {
        match self.client.check(check).await {
            Ok(decision) => {
                if self.is_failing.swap(false, Relaxed) {
                    tracing::info!("Weir answers again");
                }
                if let Some(delay) = decision.delay_ms {
                    tokio::time::sleep(Duration::from_millis(delay)).await;
                }
                Ok(decision)
            }
            Err(Error::Refused(problem)) if is_callers_fault(&problem) => Err(problem),
            Err(error) => {
                if !self.is_failing.swap(true, Relaxed) {
                    tracing::warn!(%error, closed = self.fails_closed, "Weir does not answer");
                }
                Ok(Decision {
                    allowed: !self.fails_closed,
                    reason: self.fails_closed.then_some(Reason::StoreUnavailable),
                    degraded: true,
                    ..Decision::default()
                })
            }
        }
    }
}

/// The app chooses `rules`, and a rule that was renamed must not take the app down.
fn is_callers_fault(problem: &Problem) -> bool {
    matches!(problem.status, 400 | 413) && !problem.detail.starts_with("rules:")
}
