//! An echo server that limits each user's messages, over all of the user's connections.
//!
//! ```sh
//! weir serve --rules crates/client/tests/server/rules.yaml &
//! cargo run -p weir-client --example websocket -- http://127.0.0.1:8080
//! ```
//!
//! Then connect to `ws://127.0.0.1:3000/messages/alice`.

mod echo;

use anyhow::Context;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::args().nth(1).context("usage: websocket WEIR_URL")?;
    let app = echo::app(weir_client::Client::new(&url)?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    Ok(axum::serve(listener, app).await?)
}
