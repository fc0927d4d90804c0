//! Idempotency: a repeated call gets the first answer, from whichever server of the region.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_api::{Check, Decision};
use weir_core::{Key, Millis};

use crate::{Limiter, Refusal};

const REMEMBERED: Millis = 60_000;
/// Longer than any call takes. If its server dies, a repeat is decided anew after this.
const CLAIMED: Millis = 12_000;
const POLL: Duration = Duration::from_millis(10);
const MAX_POLLS: usize = 200;

impl Limiter {
    pub(crate) async fn check_once(&self, check: &Check<'_>) -> Result<Decision, Refusal> {
        self.once("check", check, |limiter, check| async move { limiter.check_anew(&check).await })
            .await
    }

    /// Runs `call`, unless the same one has been made with this idempotency key. While the store is
    /// down there is no telling, and it runs.
    pub(crate) async fn once<T, F>(
        &self,
        route: &'static str,
        check: &Check<'_>,
        call: impl FnOnce(Self, Check<'static>) -> F,
    ) -> Result<T, Refusal>
    where
        T: Serialize + DeserializeOwned + Send + Sync + 'static,
        F: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        let call = call(self.clone(), check.to_static());
        let Some(idempotency_key) = &check.idempotency_key else { return call.await };
        let attributes: BTreeMap<_, _> = check.attributes.iter().collect();
        let whole = (
            route,
            idempotency_key,
            &check.endpoint,
            &check.method,
            attributes,
            check.cost,
            &check.rules,
        );
        let key = Key(*self
            .service
            .privacy
            .secret()
            .digest(&whole)
            .first_chunk()
            .expect("a hash has 32 bytes"));
        let store = self.store.clone();

        // A task of its own, because the client that will repeat the call is one that has hung up.
        let task = tokio::spawn(async move {
            let board = store.shard(key).board();
            for _ in 0..MAX_POLLS {
                if let Ok(Some(first)) = board.remember(key, b"", CLAIMED, false).await {
                    match serde_json::from_slice(&first) {
                        Ok(answer) => return Ok(answer),
                        Err(_) => tokio::time::sleep(POLL).await,
                    }
                    continue;
                }
                let answer = call.await;
                let (kept, lasts) = answer.as_ref().map_or((Vec::new(), 1), |answer| {
                    (serde_json::to_vec(answer).unwrap_or_default(), REMEMBERED)
                });
                // If this fails, the claim runs out.
                let _ = board.remember(key, &kept, lasts, true).await;
                return answer;
            }
            Err(Refusal::InProgress)
        });
        task.await.unwrap_or(Err(Refusal::InProgress))
    }
}
