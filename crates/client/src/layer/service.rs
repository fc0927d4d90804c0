use std::sync::Arc;
use std::task::{Context, Poll};

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use futures_util::future::BoxFuture;
use tower::{Layer, Service};
use weir_api::{Check, Decision, Problem, write_headers};

use super::RateLimitLayer;
use super::reporter::Reporter;

/// The service that a [`RateLimitLayer`] makes.
#[derive(Clone)]
pub struct RateLimit<S> {
    inner: S,
    layer: Arc<RateLimitLayer>,
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit { inner, layer: Arc::new(self.clone()) }
    }
}

impl<S, In, Out> Service<Request<In>> for RateLimit<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send, Error: Send>,
    S: Clone + Send + 'static,
    In: Send + 'static,
    Out: From<String> + Send,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Out>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The service that was found ready is the one that must be called.
        let spare = self.clone();
        let Self { mut inner, layer } = std::mem::replace(self, spare);
        let (head, body) = request.into_parts();
        let check = layer.describe(&head);

        Box::pin(async move {
            let decision = match layer.gate.pass(&check).await {
                Ok(decision) => decision,
                Err(problem) => return Ok(refusal(StatusCode::BAD_REQUEST, problem.detail)),
            };
            let mut response = if decision.allowed {
                let stopwatch = layer.reporter.as_ref().map(Reporter::start);
                let result = inner.call(Request::from_parts(head, body)).await;
                if let Some(stopwatch) = stopwatch {
                    let status = result.as_ref().map(Response::status);
                    stopwatch.stop(status.map_or(true, |status| status.is_server_error()));
                }
                result?
            } else {
                refusal(StatusCode::TOO_MANY_REQUESTS, explain(&decision))
            };
            // Without a quota nothing was charged, and a refund would be of some other request.
            if decision.allowed && decision.quota.is_some() {
                layer.refund_if_due(check, response.status()).await;
            }
            add_headers(&decision, response.headers_mut());
            Ok(response)
        })
    }
}

impl RateLimitLayer {
    /// The response waits for it, so that the caller's next request finds the room.
    async fn refund_if_due(&self, check: Check<'_>, status: StatusCode) {
        let Some(refund) = self.refund.as_ref().filter(|refund| (refund.is_due)(status)) else {
            return;
        };
        let check = Check { rules: refund.rules.iter().map(Into::into).collect(), ..check };
        if let Err(error) = self.gate.client.refund(&check).await {
            tracing::warn!(%error, "Weir did not refund a request");
        }
    }
}

fn explain(denial: &Decision) -> String {
    match &denial.quota {
        Some(quota) => format!("denied by the rate limit {}", quota.rule),
        None => "the rate limit cannot be checked".into(),
    }
}

fn refusal<Out: From<String>>(status: StatusCode, detail: String) -> Response<Out> {
    let title = status.canonical_reason().unwrap_or_default().into();
    let problem = serde_json::json!(Problem { title, status: status.as_u16(), detail });
    let mut response = Response::new(problem.to_string().into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    response
}

/// Those of an inner layer stay, because it may have denied what this one allowed.
fn add_headers(decision: &Decision, headers: &mut HeaderMap) {
    let (mut text, mut places) = (String::new(), Vec::new());
    write_headers(decision, &mut text, |name, place| places.push((name, place)));
    for (name, place) in places {
        let value = HeaderValue::from_str(&text[place]).expect("header values are printable");
        headers.entry(name).or_insert(value);
    }
}
