use std::time::Duration;

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use weir_client::{Check, Client, MessageLimiter};

/// A sender who is only a little too fast is slowed down, and one who is far over is told.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn app(weir: Client) -> Router {
    let limiter = MessageLimiter::new(weir.folding().remembering_denials());
    Router::new().route("/messages/{user}", get(connect)).with_state(limiter)
}

/// A real app takes the user from its session, and not from the path.
async fn connect(
    State(limiter): State<MessageLimiter>,
    Path(user): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let check = Check::new("/messages").with("user_id", user);
    upgrade.on_upgrade(|socket| echo(socket, limiter, check))
}

async fn echo(mut socket: WebSocket, limiter: MessageLimiter, check: Check<'static>) {
    while let Some(Ok(message)) = socket.recv().await {
        if !matches!(message, Message::Text(_) | Message::Binary(_)) {
            continue;
        }
        let reply = match limiter.pace(&check, PATIENCE).await {
            Ok(decision) if decision.allowed => message,
            Ok(_) => Message::text("slow down"),
            Err(_) => return,
        };
        if socket.send(reply).await.is_err() {
            return;
        }
    }
}
