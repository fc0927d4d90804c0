//! Measures what folding gains and what the layer costs, against a running server.
//!
//! ```sh
//! weir serve --rules crates/client/examples/bench.yaml &
//! cargo run --release -p weir-client --example bench -- http://127.0.0.1:8080 [ROUNDS]
//! ```
//!
//! The two sides of each comparison take turns, so that a busy machine slows both alike.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::routing::get;
use tokio::task::JoinSet;
use tower::ServiceExt;
use weir_client::{Check, Client, RateLimitLayer};

const CALLERS: usize = 256;
const TURN: Duration = Duration::from_millis(500);
const REQUESTS_A_ROUND: usize = 500;

/// One thread, which leaves the other cores to the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let client = Client::new(&arguments.next().context("usage: bench WEIR_URL [ROUNDS]")?)?;
    let client = std::env::var("WEIR_API_TOKEN").into_iter().fold(client, Client::with_token);
    let rounds: usize = arguments.next().map_or(Ok(9), |rounds| rounds.parse())?;
    ensure!(rounds > 0, "ROUNDS must be at least 1");

    let folding = client.clone().folding();
    let (mut single, mut folded) = (Vec::new(), Vec::new());
    // The first turn opens the connections.
    decisions_a_second(&client).await?;
    for _ in 0..rounds {
        single.push(decisions_a_second(&client).await?);
        folded.push(decisions_a_second(&folding).await?);
    }
    let (single, folded) = (median(single), median(folded));
    println!("{CALLERS} callers, a call for each check: {single:.0} decisions a second");
    println!("{CALLERS} callers, folded: {folded:.0} decisions a second, {:.1}x", folded / single);

    let bare = Router::new().route("/bench", get("hello"));
    let limited = bare.clone().layer(RateLimitLayer::new(client).failing_closed());
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for _ in 0..rounds * REQUESTS_A_ROUND {
        without.push(request_ms(&bare).await?);
        with.push(request_ms(&limited).await?);
    }
    println!("the layer adds {:.3} ms at the median", median(with) - median(without));
    Ok(())
}

async fn decisions_a_second(client: &Client) -> Result<f64> {
    let (started, mut callers) = (Instant::now(), JoinSet::new());
    for caller in 0..CALLERS {
        let client = client.clone();
        let check = Check::new("/bench").with("ip_address", format!("192.0.2.{caller}"));
        callers.spawn(async move {
            let mut decisions = 0;
            while started.elapsed() < TURN {
                let decision = client.check(&check).await?;
                ensure!(decision.allowed && decision.quota.is_some(), "serve bench.yaml");
                decisions += 1;
            }
            Ok(decisions)
        });
    }
    let decisions: u32 = callers.join_all().await.into_iter().sum::<Result<_>>()?;
    Ok(f64::from(decisions) / started.elapsed().as_secs_f64())
}

async fn request_ms(app: &Router) -> Result<f64> {
    let peer = ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 1)));
    let request = Request::get("/bench").extension(peer).body(Body::empty())?;
    let started = Instant::now();
    let status = app.clone().oneshot(request).await?.status();
    ensure!(status.is_success(), "the layer answered {status}");
    Ok(started.elapsed().as_secs_f64() * 1000.0)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
