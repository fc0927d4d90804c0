use std::sync::Arc;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;

use super::answer::Problem;

/// `/healthz`, `/readyz` and `/metrics`, and problems for unknown paths and methods.
pub fn probes(
    routes: Router,
    registry: Arc<Registry>,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> Router {
    let ready = async move || match is_ready() {
        true => "ready\n".into_response(),
        false => Problem(StatusCode::SERVICE_UNAVAILABLE, "not ready".into()).into_response(),
    };
    let metrics = async move || {
        let mut text = String::new();
        // Not OpenMetrics, whose counters `promtool check metrics` takes to have no help text.
        prometheus_text::encode(&mut text, &registry).expect("a String takes any text");
        ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text)
    };
    routes
        .route("/healthz", get("alive\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(async || {
            Problem(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method".into())
        })
        .fallback(async || {
            Problem(StatusCode::NOT_FOUND, "no such path; checks go to POST /v1/check".into())
        })
}
