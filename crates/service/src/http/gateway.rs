//! `/v1/forward-auth` and `/v1/auth-request`: checks that a proxy describes in headers.

use std::borrow::Cow;
use std::time::Instant;

use axum::body::Body;
use axum::response::Response;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use ipnet::IpNet;
use weir_api::{Check, forwarded_client};

use super::answer::{self, Problem};
use super::front::Api;
use super::guard::require_token;

const METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
const URI: HeaderName = HeaderName::from_static("x-forwarded-uri");
const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// How a proxy's headers are read.
#[derive(Clone, Debug, Default)]
pub struct Gateway {
    pub trusted_proxies: Vec<IpNet>,
    /// Each header, and the attribute that it becomes.
    pub header_attributes: Vec<(HeaderName, String)>,
}

/// Bytes that are not UTF-8 must still be counted, or sending some would lift the limit.
fn text(value: &HeaderValue) -> Cow<'_, str> {
    let bytes = value.as_bytes();
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Of two values, the application might believe the one that was not counted.
fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<Cow<'a, str>>, Problem> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (first, None) => Ok(first.map(text)),
        _ => Err(Problem::bad_request(format_args!("{name}: is there more than once"))),
    }
}

fn missing(name: &HeaderName) -> Problem {
    Problem::bad_request(format_args!("{name}: is required; the proxy must set it"))
}

impl Gateway {
    /// A browser lets a page set these headers only with the server's leave, which Weir never gives.
    /// So requiring them keeps pages out, as refusing `Origin` does on the other routes.
    fn check<'a>(&'a self, headers: &'a HeaderMap) -> Result<Check<'a>, Problem> {
        let required = |name| single(headers, &name)?.ok_or_else(|| missing(&name));
        let mut check = Check::new(required(URI)?);
        check.method = Some(required(METHOD)?);
        check = check.with("ip_address", self.client(headers).ok_or_else(|| missing(&FOR))?);
        for (header, attribute) in &self.header_attributes {
            if let Some(value) = single(headers, header)? {
                check = check.with(attribute, value);
            }
        }
        Ok(check)
    }

    fn client<'a>(&self, headers: &'a HeaderMap) -> Option<Cow<'a, str>> {
        let lines = headers.get_all(FOR).into_iter().map(HeaderValue::as_bytes);
        forwarded_client(lines, |hop| self.trusted_proxies.iter().any(|range| range.contains(&hop)))
    }
}

impl Api {
    /// `denial` is the status that the proxy takes for a refusal.
    pub(super) async fn vouch(&self, headers: HeaderMap, denial: StatusCode) -> Response {
        let mut delay = None;
        let answer = async {
            if let Some(token) = &self.token {
                require_token(token, &headers, "WEIR_API_TOKEN")?;
            }
            let decision = self.limiter.check(&self.gateway.check(&headers)?).await?;
            delay = decision.delay_ms;
            let mut response = answer::decision(&decision, headers);
            if !decision.allowed {
                *response.status_mut() = denial;
            }
            // Only a 429 is passed on. A proxy drops a connection that has a body it does not read.
            if response.status() != StatusCode::TOO_MANY_REQUESTS {
                *response.body_mut() = Body::empty();
            }
            Ok(response)
        };
        let started = Instant::now();
        let response = self.finish(started, answer.await);
        wait_out(delay).await;
        response
    }
}

/// A proxy cannot hold a request for a leaky bucket, so its answer is held here.
pub(super) async fn wait_out(delay_ms: Option<u64>) {
    if let Some(delay_ms) = delay_ms {
        Box::pin(tokio::time::sleep(std::time::Duration::from_millis(delay_ms))).await;
    }
}
