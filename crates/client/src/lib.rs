//! A client for Weir's HTTP API.
//!
//! ```no_run
//! use std::time::Duration;
//! use weir_client::{Check, Client};
//!
//! # async fn example() -> Result<(), weir_client::Error> {
//! let weir = Client::new("http://127.0.0.1:8081")?.with_deadline(Duration::from_secs(1));
//!
//! let decision = weir.check(&Check::new("/api/v1/messages").with("user_id", "alice")).await?;
//! if !decision.allowed {
//!     println!("try again in {:?} ms", decision.retry_after_ms);
//! }
//! # Ok(())
//! # }
//! ```

mod error;

use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode, Url, redirect};

pub use error::Error;
pub use weir_api::{Check, Decision, Problem, Quota, Reason};

/// Leaves room for an `exact` rule's default `max_wait` of 500 ms.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(2);
/// Far above any answer of Weir's; it bounds what a wrong URL can make us read.
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Talks to one Weir server. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    check_url: Url,
    ready_url: Url,
    token: Option<String>,
    deadline: Duration,
}

impl Client {
    /// `url` is where the server's routes begin, such as `http://127.0.0.1:8081`. No connection is
    /// made yet.
    pub fn new(url: &str) -> Result<Self, Error> {
        let base = Url::parse(url).ok().filter(|base| base.scheme() == "http");
        let base = base.ok_or_else(|| Error::Url(url.to_owned()))?;
        let route = |path: &str| {
            let mut route = base.clone();
            route.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
            route
        };
        // reqwest would send even a loopback call, with its token, to HTTP_PROXY.
        let http = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        Ok(Self {
            http: http.build().map_err(Error::Unreachable)?,
            check_url: route("v1/check"),
            ready_url: route("readyz"),
            token: None,
            deadline: DEFAULT_DEADLINE,
        })
    }

    /// Sends the server's `WEIR_API_TOKEN` as a bearer token.
    #[must_use]
    pub fn with_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Bounds each call, connecting included. The default is 2 seconds.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Asks whether a request may pass. A denial is an answer, not an error.
    ///
    /// A call is never repeated, because one that timed out may still have been charged.
    pub async fn check(&self, check: &Check<'_>) -> Result<Decision, Error> {
        let (status, body) = self.send(self.http.post(self.check_url.clone()).json(check)).await?;
        match status {
            StatusCode::OK | StatusCode::TOO_MANY_REQUESTS => serde_json::from_slice(&body).ok(),
            _ => None,
        }
        .ok_or_else(|| Error::from_answer(status, &body))
    }

    /// Whether the server is ready to answer checks: not still starting, and not draining.
    pub async fn ready(&self) -> Result<bool, Error> {
        match self.send(self.http.get(self.ready_url.clone())).await? {
            (StatusCode::OK, _) => Ok(true),
            (StatusCode::SERVICE_UNAVAILABLE, _) => Ok(false),
            (status, body) => Err(Error::from_answer(status, &body)),
        }
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<(StatusCode, Vec<u8>), Error> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let failed = |error| Error::from_transport(error, self.deadline);
        let mut response = request.timeout(self.deadline).send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(Error::NotWeir { status: response.status().as_u16() });
            }
        }
        Ok((response.status(), body))
    }
}
