use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use weir_api::{Adjustment, Check, Decision, Feedback};

use crate::Error;
use crate::denials::Denials;
use crate::fold::{Folder, MAX_CHECK_BYTES};
use crate::transport::{Transport, encode};

/// Talks to one Weir server. Clones share their connections.
///
/// Each check is one call, unless you ask for [`folding`](Self::folding) or
/// [`remembering_denials`](Self::remembering_denials).
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    folder: Option<Arc<Folder>>,
    denials: Option<Arc<Denials>>,
}

impl Client {
    /// `url` is where the server's routes begin, such as `http://127.0.0.1:8081`, or its socket, such
    /// as `unix:/run/weir/weir.sock`. No connection is made yet.
    pub fn new(url: &str) -> Result<Self, Error> {
        Ok(Self { transport: Transport::new(url)?.into(), folder: None, denials: None })
    }

    /// Sends the server's `WEIR_API_TOKEN` as a bearer token.
    #[must_use]
    pub fn with_token(self, token: impl Into<String>) -> Self {
        self.changed(|transport| transport.token = Some(token.into()))
    }

    /// Bounds each call, connecting and queueing included. The default is 2 seconds.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        self.changed(|transport| transport.deadline = deadline)
    }

    /// Checks that travel together share a token and a deadline, so the result gets its own queue.
    fn changed(mut self, change: impl FnOnce(&mut Transport)) -> Self {
        change(Arc::make_mut(&mut self.transport));
        Self { folder: self.folder.map(|_| Arc::default()), ..self }
    }

    /// Sends concurrent checks together, in batch calls. A lone check leaves at once: there is no
    /// timer. A batch is as slow as its slowest check, so give `exact` rules, which may wait to
    /// borrow, a client that does not fold.
    #[must_use]
    pub fn folding(self) -> Self {
        Self { folder: Some(self.folder.unwrap_or_default()), ..self }
    }

    /// Answers a repeat of a denied check from memory, for 100 ms at most and never past its
    /// `retry_after_ms`. The server does not see those repeats, so they count toward no ban.
    #[must_use]
    pub fn remembering_denials(self) -> Self {
        Self { denials: Some(self.denials.unwrap_or_default()), ..self }
    }

    /// Asks whether a request may pass. A denial is an answer, not an error.
    ///
    /// A call is never repeated, because one that timed out may still have been charged.
    pub async fn check(&self, check: &Check<'_>) -> Result<Decision, Error> {
        let body = encode(check);
        // A key that is in use fails a batch halfway, when some of its checks have been charged.
        if check.idempotency_key.is_some() || body.len() > MAX_CHECK_BYTES {
            return self.transport.check(body).await;
        }
        if let Some(denial) = self.denials.as_ref().and_then(|denials| denials.recall(&body)) {
            return Ok(denial);
        }
        let decision = match &self.folder {
            Some(folder) => folder.check(&self.transport, body.clone()).await?,
            None => self.transport.check(body.clone()).await?,
        };
        if let Some(denials) = &self.denials {
            denials.note(body, &decision);
        }
        Ok(decision)
    }

    /// Decides up to 1,000 checks in one call, in order and each on its own. One bad check fails the
    /// call, and then none is charged.
    pub async fn batch(&self, checks: &[Check<'_>]) -> Result<Vec<Decision>, Error> {
        self.transport.batch(&checks.iter().map(encode).collect::<Vec<_>>()).await
    }

    /// Gives a check's cost back to the rules that it names.
    ///
    /// ```
    /// # use weir_client::{Check, Client};
    /// # #[tokio::main] async fn main() -> Result<(), weir_client::Error> {
    /// # mod server { include!("../tests/server/mod.rs"); }
    /// # let server = server::Weir::start().await; let weir = Client::new(&server.url)?;
    /// let check = Check::new("/messages").with("user_id", "alice");
    /// let check = Check { rules: vec!["messages".into()], ..check };
    ///
    /// weir.check(&check).await?;
    /// assert_eq!(weir.refund(&check).await?.refunded, Some(1));
    ///
    /// // A charge is recorded even past the limit.
    /// assert_eq!(weir.charge(&check.clone().costing(5)).await?.charged, Some(5));
    /// assert!(!weir.check(&check).await?.allowed);
    /// # Ok(()) }
    /// ```
    pub async fn refund(&self, check: &Check<'_>) -> Result<Adjustment, Error> {
        let refunded = self.transport.post("v1/refund", encode(check)).await;
        // Only the server knows which checks share the counters that now have room.
        self.denials.iter().for_each(|denials| denials.forget_all());
        refunded
    }

    /// Records a cost that is known only afterwards against the rules that the check names.
    pub async fn charge(&self, check: &Check<'_>) -> Result<Adjustment, Error> {
        self.transport.post("v1/charge", encode(check)).await
    }

    /// Tells `adaptive` rules how a call to their backend went.
    pub async fn feedback(&self, feedback: &Feedback) -> Result<(), Error> {
        let answer = self.transport.post("v1/feedback", encode(feedback)).await;
        answer.map(|_: BTreeMap<String, IgnoredAny>| ())
    }

    /// Whether the server is ready to answer checks: not still starting, and not draining.
    pub async fn ready(&self) -> Result<bool, Error> {
        self.transport.ready().await
    }
}
