mod server;
mod stand_in;

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::request::Builder;
use axum::http::{HeaderMap, HeaderName, Request, StatusCode};
use axum::response::Response;
use axum::routing::post;
use server::Weir;
use tokio::sync::mpsc;
use tower::ServiceExt;
use weir_client::{Client, Feedback, RateLimitLayer};

fn layer(url: &str) -> RateLimitLayer {
    RateLimitLayer::new(Client::new(url).unwrap())
}

/// Answers with the status that the header `x-status` asks for.
fn app(layer: RateLimitLayer) -> Router {
    let answer = async |headers: HeaderMap| {
        let asked = headers.get("x-status").map(|status| StatusCode::from_bytes(status.as_bytes()));
        asked.map_or(StatusCode::OK, Result::unwrap)
    };
    let api = Router::new().route("/login", post(answer)).layer(layer.clone());
    Router::new().route("/messages", post(answer)).layer(layer).nest("/api", api)
}

async fn send(app: &Router, request: Builder) -> Response {
    let peer = ConnectInfo(SocketAddr::from(([10, 0, 0, 1], 9)));
    app.clone().oneshot(request.extension(peer).body(Body::empty()).unwrap()).await.unwrap()
}

#[tokio::test]
async fn a_user_from_an_extension_is_limited_and_told_when_to_retry() {
    let weir = Weir::start().await;
    let app = app(layer(&weir.url).extension("user_id", u32::to_string));
    let from = |user: u32| send(&app, Request::post("/messages").extension(user));

    assert_eq!(from(1).await.headers()["ratelimit-remaining"], "1");
    assert_eq!(from(1).await.status(), 200);
    let denied = from(1).await;
    assert_eq!(denied.status(), 429);
    assert!(denied.headers().contains_key("retry-after"));
    assert_eq!(from(2).await.status(), 200);
}

#[tokio::test]
async fn only_failed_logins_count_against_the_address_behind_the_proxy() {
    let weir = Weir::start().await;
    let app = app(layer(&weir.url)
        .trusting_proxies(["10.0.0.0/8".parse().unwrap()])
        .refunding(["logins"], |status| status.is_success()));
    let login = |address, status: u16| {
        let request = Request::post("/api/login").header("x-forwarded-for", address);
        send(&app, request.header("x-status", status))
    };
    for status in [200, 200, 200, 401, 401] {
        assert_eq!(login("192.0.2.1", status).await.status(), status);
    }
    assert_eq!(login("192.0.2.1", 200).await.status(), 429);
    assert_eq!(login("192.0.2.2", 200).await.status(), 200);
}

#[tokio::test]
async fn an_overlong_header_is_refused_but_an_unknown_rule_fails_open() {
    let weir = Weir::start().await;
    let by_header = layer(&weir.url).header("user_id", HeaderName::from_static("x-user"));
    for length in [9000, 70_000] {
        let request = Request::post("/messages").header("x-user", "a".repeat(length));
        assert_eq!(send(&app(by_header.clone()), request).await.status(), 400);
    }
    let request = Request::post("/messages").header("x-user", "alice");
    let response = send(&app(by_header.only(["renamed"])), request).await;
    assert_eq!((response.status(), response.headers().get("ratelimit")), (StatusCode::OK, None));
}

#[tokio::test(start_paused = true)]
async fn a_silent_weir_fails_open_or_closed_on_request() {
    let url = stand_in::serve(Router::new().fallback(std::future::pending::<()>)).await;
    for (layer, status) in [(layer(&url), 200), (layer(&url).failing_closed(), 429)] {
        assert_eq!(send(&app(layer), Request::post("/messages")).await.status(), status);
    }
}

#[tokio::test]
async fn a_queued_request_waits_out_its_delay() {
    let url = stand_in::serve(Router::new().fallback(r#"{"allowed":true,"delay_ms":50}"#)).await;
    let started = tokio::time::Instant::now();
    assert_eq!(send(&app(layer(&url)), Request::post("/messages")).await.status(), 200);
    assert!(started.elapsed() >= Duration::from_millis(50));
}

#[tokio::test]
async fn feedback_says_how_each_request_went() {
    let (heard, mut reports) = mpsc::channel(1);
    let hear = async move |body: String| {
        heard.send(serde_json::from_str::<Feedback>(&body).unwrap()).await.unwrap();
        "{}"
    };
    let weir = Router::new().route("/v1/feedback", post(hear)).fallback(r#"{"allowed":true}"#);
    let app = app(layer(&stand_in::serve(weir).await).reporting_to(["db"]));

    for (status, failed) in [(404, false), (503, true)] {
        send(&app, Request::post("/messages").header("x-status", status)).await;
        let report = reports.recv().await.unwrap();
        assert_eq!((report.rules, report.failed), (vec!["db".to_owned()], failed));
        assert!(report.latency_ms.is_some());
    }
}
