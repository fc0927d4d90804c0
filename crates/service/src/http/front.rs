use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use http::{Method, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use prometheus_client::registry::Registry;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use weir_api::{Batch, Check, Decision, MAX_BATCH_BYTES};

use super::answer::{self, Problem};
use super::body::{self, MAX_BODY_BYTES, Payload};
use super::guard::{Token, admit};
use super::{Gateway, admin, envoy, probes};
use crate::Limiter;

/// The most checks in batches that one thread works on at once. It is less than a store queues, so
/// that overload makes batches wait, and then refuses them, but degrades no check.
const MAX_BATCHED: usize = 4000;
const BATCH_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Options {
    pub api_token: Option<Token>,
    /// Without it there is no `/admin`.
    pub admin_token: Option<Token>,
    pub gateway: Gateway,
    pub registry: Arc<Registry>,
    pub is_ready: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// Answers one runtime's requests.
pub struct Front {
    api: Option<Arc<Api>>,
    router: TowerToHyperService<Router>,
}

pub(super) struct Api {
    batched: Semaphore,
    pub limiter: Limiter,
    pub token: Option<Token>,
    pub gateway: Gateway,
}

impl Front {
    pub fn new(limiter: Limiter, options: &Options) -> Self {
        let admin = options.admin_token.clone().map(|token| admin::routes(limiter.clone(), token));
        let api = Arc::new(Api {
            batched: Semaphore::new(MAX_BATCHED),
            limiter,
            token: options.api_token.clone(),
            gateway: options.gateway.clone(),
        });
        type Shared = State<Arc<Api>>;
        let routes = Router::new()
            .route(
                "/v1/check",
                post(async |api: Shared, call: Request| api.timed(api.check(call)).await),
            )
            .route(
                "/v1/check/batch",
                post(async |api: Shared, call: Request| api.timed(api.batch(call)).await),
            )
            .route(
                "/v1/refund",
                post(async |api: Shared, call: Request| api.timed(api.refund(call)).await),
            )
            .route(
                "/v1/charge",
                post(async |api: Shared, call: Request| api.timed(api.charge(call)).await),
            )
            .route(
                "/v1/feedback",
                post(async |api: Shared, call: Request| api.timed(api.feedback(call)).await),
            )
            .merge(envoy::routes(options.is_ready.clone()))
            .with_state(api.clone())
            .merge(super::openapi::route())
            .merge(admin.unwrap_or_else(admin::turned_off));
        let is_ready = options.is_ready.clone();
        Self {
            api: Some(api),
            ..Self::only(probes(routes, options.registry.clone(), move || is_ready()))
        }
    }

    /// A front with no check path.
    pub fn only(router: Router) -> Self {
        Self { api: None, router: TowerToHyperService::new(router) }
    }

    pub(super) async fn answer(&self, call: http::Request<Incoming>) -> Response {
        // Routing would cost a fifth of a check, so the hot routes are taken first.
        if let Some(api) = &self.api {
            let headers = |call: http::Request<_>| call.into_parts().0.headers;
            match (call.method() == Method::POST, call.uri().path()) {
                (true, "/v1/check") => {
                    let started = Instant::now();
                    return api.finish(started, api.check(call).await);
                }
                (_, path @ ("/v1/forward-auth" | "/v1/auth-request")) => {
                    // nginx turns any denial but 401 and 403 into 500.
                    let denial = if path == "/v1/auth-request" {
                        StatusCode::FORBIDDEN
                    } else {
                        StatusCode::TOO_MANY_REQUESTS
                    };
                    return api.vouch(headers(call), denial).await;
                }
                // Boxed, so that its size does not burden the other routes.
                (true, envoy::SHOULD_RATE_LIMIT) => return Box::pin(api.grpc(call)).await,
                _ => {}
            }
        }
        let Ok(response) = Box::pin(self.router.call(call)).await;
        response
    }
}

impl Api {
    pub async fn timed(&self, answer: impl Future<Output = Result<Response, Problem>>) -> Response {
        let started = Instant::now();
        self.finish(started, answer.await)
    }

    pub fn finish(&self, started: Instant, answer: Result<Response, Problem>) -> Response {
        let metrics = &self.limiter.service.metrics;
        match answer {
            Ok(response) => {
                metrics.duration.observe(started.elapsed().as_secs_f64());
                response
            }
            Err(problem) => {
                metrics.refused.inc();
                problem.into_response()
            }
        }
    }

    async fn check(
        &self,
        call: http::Request<impl Body<Data = Bytes> + Unpin>,
    ) -> Result<Response, Problem> {
        let (http::request::Parts { headers, .. }, body) = call.into_parts();
        admit(self.token.as_ref(), &headers)?;
        let body = body::read(body, MAX_BODY_BYTES).await?;
        let check: Check = body.json()?;
        let decision = self.limiter.check(&check).await?;
        Ok(answer::decision(&decision, headers))
    }

    pub async fn payload(&self, call: Request, limit: usize) -> Result<Payload, Problem> {
        admit(self.token.as_ref(), call.headers())?;
        body::read(call.into_body(), limit).await
    }

    async fn refund(&self, call: Request) -> Result<Response, Problem> {
        let body = self.payload(call, MAX_BODY_BYTES).await?;
        Ok(answer::json(&self.limiter.refund(&body.json()?).await?))
    }

    async fn charge(&self, call: Request) -> Result<Response, Problem> {
        let body = self.payload(call, MAX_BODY_BYTES).await?;
        Ok(answer::json(&self.limiter.charge(&body.json()?).await?))
    }

    async fn feedback(&self, call: Request) -> Result<Response, Problem> {
        self.limiter.feedback(&self.payload(call, MAX_BODY_BYTES).await?.parse()?)?;
        Ok(answer::json(&serde_json::json!({})))
    }

    async fn batch(&self, call: Request) -> Result<Response, Problem> {
        #[derive(Serialize)]
        struct Results {
            results: Vec<Decision>,
        }
        let body = self.payload(call, MAX_BATCH_BYTES).await?;
        let Batch { checks } = body.json()?;
        let turn = timeout(BATCH_PATIENCE, self.batched.acquire_many(checks.len() as u32)).await;
        let _turn = turn.map_err(|_| {
            let detail =
                format!("the server is at its limit of {MAX_BATCHED} checks in batches at once");
            Problem(StatusCode::SERVICE_UNAVAILABLE, detail)
        })?;
        let refused = |(index, refusal)| {
            let Problem(status, cause) = Problem::from(refusal);
            Problem(status, format!("checks: {index}: {cause}"))
        };
        Ok(answer::json(&Results {
            results: self.limiter.check_all(&checks).await.map_err(refused)?,
        }))
    }
}
