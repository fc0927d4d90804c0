mod stand_in;

use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use stand_in::serve;
use weir_client::{Check, Client, Error, Reason};

async fn answering(status: StatusCode, body: &'static str) -> Client {
    Client::new(&serve(Router::new().fallback((status, body))).await).unwrap()
}

#[tokio::test]
async fn a_check_carries_its_fields_and_the_token_below_the_urls_path() {
    let echo = post(|headers: HeaderMap, body: String| async move {
        assert_eq!(headers["authorization"], "Bearer secret");
        assert_eq!(body, r#"{"endpoint":"/a","attributes":{"user_id":"alice"},"cost":2}"#);
        r#"{"allowed":true,"rule":"a","limit":5,"remaining":3,"reset_ms":9,"window_ms":10}"#
    });
    let url = serve(Router::new().route("/weir/v1/check", echo)).await;
    let client = Client::new(&format!("{url}/weir/")).unwrap().with_token("secret");

    let decision = client.check(&Check::new("/a").with("user_id", "alice").costing(2)).await;
    assert_eq!(decision.unwrap().quota.unwrap().remaining, 3);
}

#[tokio::test]
async fn a_denial_is_an_answer() {
    let body = r#"{"allowed":false,"reason":"over_limit","retry_after_ms":40}"#;
    let client = answering(StatusCode::TOO_MANY_REQUESTS, body).await;
    let decision = client.check(&Check::default()).await.unwrap();
    assert_eq!((decision.allowed, decision.reason), (false, Some(Reason::OverLimit)));
}

#[tokio::test]
async fn a_problem_becomes_an_error_that_names_the_cause() {
    let body = r#"{"title":"Bad Request","status":400,"detail":"cost: must be whole"}"#;
    let client = answering(StatusCode::BAD_REQUEST, body).await;
    assert_eq!(
        client.check(&Check::default()).await.unwrap_err().to_string(),
        "the server refused the call (400 Bad Request): cost: must be whole"
    );
}

#[tokio::test]
async fn another_servers_200_is_not_an_admission() {
    let client = answering(StatusCode::OK, "<html>").await;
    assert!(matches!(client.check(&Check::default()).await, Err(Error::NotWeir { status: 200 })));
}

#[tokio::test]
async fn readiness_follows_the_status() {
    assert!(answering(StatusCode::OK, "").await.ready().await.unwrap());
    assert!(!answering(StatusCode::SERVICE_UNAVAILABLE, "").await.ready().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_runs_into_the_deadline() {
    let url = serve(Router::new().route("/readyz", get(std::future::pending::<()>))).await;
    let client = Client::new(&url).unwrap().with_deadline(Duration::from_secs(7));
    assert_eq!(client.ready().await.unwrap_err().to_string(), "no answer within 7s");
}

#[tokio::test]
async fn a_bad_url_or_token_is_named() {
    assert!(matches!(Client::new("localhost:8081"), Err(Error::Url(_))));
    let client = answering(StatusCode::OK, "").await.with_token("two\nlines");
    assert!(matches!(client.ready().await, Err(Error::Token)));
}
