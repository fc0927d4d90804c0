use std::time::Duration;

use weir_api::{Check, Decision, Problem};

use crate::Client;
use crate::gate::Gate;

/// Limits the messages of a WebSocket or any other long-lived connection, where a layer sees only the
/// handshake. The counts are Weir's, so more connections do not get a user more messages.
///
/// `examples/websocket` is a whole server.
///
/// ```
/// use weir_client::{Check, Client, MessageLimiter};
///
/// # #[tokio::main] async fn main() -> Result<(), weir_client::Error> {
/// # mod server { include!("../tests/server/mod.rs"); }
/// # let server = server::Weir::start().await; let url = &server.url;
/// let limiter = MessageLimiter::new(Client::new(url)?.folding());
/// let message = Check::new("/messages").with("user_id", "alice");
///
/// let mut handled = Vec::new();
/// for text in ["one", "two", "three"] {
///     if limiter.admit(&message).await.is_ok_and(|decision| decision.allowed) {
///         handled.push(text);
///     }
/// }
/// assert_eq!(handled, ["one", "two"]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct MessageLimiter(Gate);

impl MessageLimiter {
    /// Messages pass while Weir does not answer.
    pub fn new(client: Client) -> Self {
        Self(Gate::new(client))
    }

    /// Denies messages while Weir does not answer.
    #[must_use]
    pub fn failing_closed(mut self) -> Self {
        self.0.fails_closed = true;
        self
    }

    /// Decides on one message, and waits out a leaky bucket's delay. It is an error if the check
    /// itself is bad, as with an overlong attribute.
    pub async fn admit(&self, check: &Check<'_>) -> Result<Decision, Problem> {
        self.0.pass(check).await
    }

    /// The same, but waits up to `patience` for room. A connection that is not read meanwhile slows
    /// its sender down, and loses no message.
    pub async fn pace(&self, check: &Check<'_>, patience: Duration) -> Result<Decision, Problem> {
        let started = tokio::time::Instant::now();
        loop {
            let decision = self.admit(check).await?;
            match decision.retry_after_ms.map(|wait| Duration::from_millis(wait.max(1))) {
                Some(wait) if started.elapsed() + wait <= patience => {
                    tokio::time::sleep(wait).await
                }
                _ => return Ok(decision),
            }
        }
    }
}
