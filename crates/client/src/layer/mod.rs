//! A tower layer that checks each request.

mod address;
mod reporter;
mod service;

use std::sync::Arc;

use axum::extract::OriginalUri;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};
pub use ipnet::IpNet;
pub use service::RateLimit;
use weir_api::Check;

use crate::Client;
use crate::gate::Gate;
use reporter::Reporter;

type Describe = Arc<dyn Fn(&Parts, Check<'static>) -> Check<'static> + Send + Sync>;

/// Checks each request with Weir. It answers a denied one with 429, adds the rate limit headers to
/// every answer, and waits out a leaky bucket's delay. If Weir gives no answer within the client's
/// deadline, the request passes.
///
/// A check carries the path, the method and `ip_address`. For the address, serve the app with
/// `into_make_service_with_connect_info::<SocketAddr>()`.
///
/// ```
/// use axum::{Router, body::Body, http::{HeaderName, Request}, routing::get};
/// use tower::ServiceExt;
/// use weir_client::{Client, RateLimitLayer};
///
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// # mod server { include!("../../tests/server/mod.rs"); }
/// # let server = server::Weir::start().await; let url = &server.url;
/// let limit = RateLimitLayer::new(Client::new(url)?)
///     .header("user_id", HeaderName::from_static("x-user"));
/// let app = Router::new().route("/messages", get("hello")).layer(limit);
///
/// for status in [200, 200, 429] {
///     let request = Request::get("/messages").header("x-user", "alice").body(Body::empty())?;
///     let response = app.clone().oneshot(request).await?;
///     assert_eq!(response.status(), status);
///     assert_eq!(response.headers()["ratelimit-limit"], "2");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RateLimitLayer {
    gate: Gate,
    trusted_proxies: Vec<IpNet>,
    describers: Vec<Describe>,
    refund: Option<Refund>,
    reporter: Option<Reporter>,
}

#[derive(Clone)]
struct Refund {
    rules: Vec<String>,
    is_due: fn(StatusCode) -> bool,
}

fn names(rules: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    rules.into_iter().map(Into::into).collect()
}

impl RateLimitLayer {
    /// It [folds](Client::folding) checks and [remembers denials](Client::remembering_denials).
    pub fn new(client: Client) -> Self {
        Self::using(client.folding().remembering_denials())
    }

    /// Uses the client as it is.
    pub fn using(client: Client) -> Self {
        Self {
            gate: Gate::new(client),
            trusted_proxies: Vec::new(),
            describers: Vec::new(),
            refund: None,
            reporter: None,
        }
    }

    /// Answers 429 while Weir does not answer.
    #[must_use]
    pub fn failing_closed(mut self) -> Self {
        self.gate.fails_closed = true;
        self
    }

    /// Believes what these proxies add to `X-Forwarded-For`. By default the header is ignored.
    #[must_use]
    pub fn trusting_proxies(mut self, ranges: impl IntoIterator<Item = IpNet>) -> Self {
        self.trusted_proxies.extend(ranges);
        self
    }

    /// Takes an attribute from a header. The caller chooses its headers, so take a user or a plan
    /// from an [`extension`](Self::extension), unless a proxy of yours sets the header.
    #[must_use]
    pub fn header(self, attribute: &'static str, header: HeaderName) -> Self {
        self.describing(move |request, check| match request.headers.get(&header) {
            Some(value) => {
                check.with(attribute, String::from_utf8_lossy(value.as_bytes()).into_owned())
            }
            None => check,
        })
    }

    /// Takes an attribute from an extension that an outer layer has set, such as the signed-in user.
    #[must_use]
    pub fn extension<T: Send + Sync + 'static>(
        self,
        attribute: &'static str,
        value: impl Fn(&T) -> String + Send + Sync + 'static,
    ) -> Self {
        self.describing(move |request, check| match request.extensions.get() {
            Some(extension) => check.with(attribute, value(extension)),
            None => check,
        })
    }

    /// Applies only these rules, as for limits by address before sign-in and by user after it.
    #[must_use]
    pub fn only(self, rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let rules: Vec<_> = names(rules).into_iter().map(Into::into).collect();
        self.describing(move |_, check| Check { rules: rules.clone(), ..check })
    }

    /// Changes each check in any other way, such as its cost.
    #[must_use]
    pub fn describing(
        mut self,
        describe: impl Fn(&Parts, Check<'static>) -> Check<'static> + Send + Sync + 'static,
    ) -> Self {
        self.describers.push(Arc::new(describe));
        self
    }

    /// Gives the cost back to these rules when the app answers with such a status.
    /// `refunding(["logins"], |status| status.is_success())` counts failed logins only.
    #[must_use]
    pub fn refunding(
        self,
        rules: impl IntoIterator<Item = impl Into<String>>,
        is_due: fn(StatusCode) -> bool,
    ) -> Self {
        Self { refund: Some(Refund { rules: names(rules), is_due }), ..self }
    }

    /// Tells these `adaptive` rules how long each admitted request took to its response's head, and
    /// whether it ended in a 5xx status. No response waits for that.
    #[must_use]
    pub fn reporting_to(self, rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { reporter: Some(Reporter::new(self.gate.client.clone(), names(rules))), ..self }
    }

    fn describe(&self, request: &Parts) -> Check<'static> {
        // A nested router sees its path without the prefix, and rules name the whole path.
        let uri = request.extensions.get().map_or(&request.uri, |OriginalUri(uri)| uri);
        let mut check = Check::new(uri.path().to_owned());
        check.method = Some(request.method.to_string().into());
        if let Some(address) = address::of_caller(request, &self.trusted_proxies) {
            check = check.with("ip_address", address);
        }
        self.describers.iter().fold(check, |check, describe| describe(request, check))
    }
}
