//! What envoyproxy/ratelimit answers: the gRPC call, gRPC health, `/json` and `/healthcheck`.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use hyper::body::Incoming;
use prost::Message;

use super::answer::{self, Problem};
use super::body::MAX_BODY_BYTES;
use super::front::Api;
use super::gateway::wait_out;
use super::grpc;
use super::guard::admit;
use crate::envoy::{OVER_LIMIT, write_response};

pub const SHOULD_RATE_LIMIT: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
/// The whole server, envoyproxy/ratelimit's name for itself, and the service.
const HEALTH_NAMES: [&str; 3] = ["", "ratelimit", "envoy.service.ratelimit.v3.RateLimitService"];
const SERVING: i32 = 1;
const NOT_SERVING: i32 = 2;

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

/// Like `/readyz`, the health checks need no token: Kubernetes cannot send one in a gRPC probe.
pub fn routes(is_ready: Arc<dyn Fn() -> bool + Send + Sync>) -> Router<Arc<Api>> {
    let also_ready = is_ready.clone();
    let over_http = async move || match also_ready() {
        true => "OK".into_response(),
        false => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    };
    let over_grpc = async move |call: Request| match grpc::read(call.into_body()).await {
        Ok(HealthCheckRequest { service }) if HEALTH_NAMES.contains(&&*service) => {
            let status = if is_ready() { SERVING } else { NOT_SERVING };
            grpc::reply(&HealthCheckResponse { status })
        }
        Ok(_) => grpc::failure(&Problem(StatusCode::NOT_FOUND, "no such service".into())),
        Err(problem) => grpc::failure(&problem),
    };
    Router::new()
        .route("/json", post(async |api: State<Arc<Api>>, call: Request| api.json(call).await))
        .route("/healthcheck", get(over_http))
        .route("/grpc.health.v1.Health/Check", post(over_grpc))
}

impl Api {
    pub(super) async fn grpc(&self, call: http::Request<Incoming>) -> Response {
        let (mut delay, mut failure) = (None, None);
        let answer = async {
            admit(self.token.as_ref(), call.headers())?;
            let (response, delay_ms) =
                self.limiter.should_rate_limit(&grpc::read(call.into_body()).await?).await?;
            delay = delay_ms;
            Ok(grpc::reply(&response))
        };
        let noted =
            async { answer.await.inspect_err(|problem| failure = Some(grpc::failure(problem))) };
        let response = self.timed(noted).await;
        wait_out(delay).await;
        failure.unwrap_or(response)
    }

    async fn json(&self, call: Request) -> Response {
        let mut delay = None;
        let answer = async {
            let call = self.payload(call, MAX_BODY_BYTES).await?.parse()?;
            let (response, delay_ms) = self.limiter.should_rate_limit(&call).await?;
            delay = delay_ms;
            let mut answer = answer::json(&write_response(&response));
            if response.overall_code == OVER_LIMIT {
                *answer.status_mut() = StatusCode::TOO_MANY_REQUESTS;
            }
            Ok(answer)
        };
        let response = self.timed(answer).await;
        wait_out(delay).await;
        response
    }
}
