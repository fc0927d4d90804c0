#[path = "../examples/websocket/echo.rs"]
mod echo;
mod server;
mod stand_in;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use weir_client::{Check, Client, MessageLimiter};

#[tokio::test]
async fn a_users_connections_share_one_limit() {
    let weir = server::Weir::start().await;
    let url = stand_in::serve(echo::app(Client::new(&weir.url).unwrap())).await;

    for (user, reply) in [("alice", "hi"), ("alice", "hi"), ("alice", "slow down"), ("bob", "hi")] {
        let url = format!("{}/messages/{user}", url.replace("http", "ws"));
        let (mut socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
        socket.send("hi".into()).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), reply.into());
    }
}

#[tokio::test]
async fn pacing_asks_again_after_a_short_denial() {
    let asked = Arc::new(AtomicBool::new(false));
    let answer = async move || match asked.swap(true, Relaxed) {
        false => r#"{"allowed":false,"retry_after_ms":5}"#,
        true => r#"{"allowed":true}"#,
    };
    let url = stand_in::serve(axum::Router::new().fallback(answer)).await;
    let limiter = MessageLimiter::new(Client::new(&url).unwrap()).failing_closed();
    assert!(limiter.pace(&Check::default(), Duration::from_secs(60)).await.unwrap().allowed);
}
