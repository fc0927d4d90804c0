//! The admin API's routes, and the page that uses them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{StatusCode, Uri};
use serde::Deserialize;
use serde_json::json;

use super::answer::{Problem, json};
use super::body::{self, MAX_BODY_BYTES, Payload};
use super::guard::{Token, require_token};
use crate::Limiter;

/// The page's files: path, type and content.
const FILES: &[(&str, &str, &str)] =
    &[("/admin", "text/html; charset=utf-8", include_str!("../../page/index.html"))];
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

type Answer = Result<Response, Problem>;
type Shared = State<Arc<Limiter>>;

pub fn routes(limiter: Limiter, token: Token) -> Router {
    let guard = async |State(token): State<Token>, call: Request, next: Next| -> Answer {
        require_token(&token, call.headers(), "WEIR_ADMIN_TOKEN")?;
        Ok(([(CACHE_CONTROL, "no-store")], next.run(call).await).into_response())
    };
    let api = Router::new()
        .route("/admin/api/status", get(status))
        .route("/admin/api/events", post(events))
        .route("/admin/api/inspect", post(inspect))
        .route("/admin/api/reset", post(reset))
        .route(
            "/admin/api/overrides",
            get(async |limiter: Shared| json(&json!({"overrides": limiter.overrides()})))
                .post(set_override),
        )
        .route(
            "/admin/api/bans",
            get(async |limiter: Shared| json(&json!({"bans": limiter.bans()}))).post(set_ban),
        )
        .route("/admin/api/overrides/{id}", delete(withdraw))
        .route("/admin/api/bans/{id}", delete(withdraw))
        .route_layer(from_fn_with_state(token, guard))
        .with_state(Arc::new(limiter));
    // The page holds no data, and asks for the token itself.
    FILES.iter().fold(api, |routes, &(path, kind, content)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        routes.route(path, get((headers, content)))
    })
}

async fn payload(call: Request) -> Result<Payload, Problem> {
    body::read(call.into_body(), MAX_BODY_BYTES).await
}

async fn status(limiter: Shared, uri: Uri) -> Answer {
    let since = uri
        .query()
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("since_ms="));
    let since = since
        .map_or(Ok(0), str::parse)
        .map_err(|_| Problem::bad_request("since_ms: must be a whole number"))?;
    Ok(json(&limiter.status(since)))
}

/// A POST, so that an API key that is searched for stays out of URLs and access logs.
async fn events(limiter: Shared, call: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Search {
        customer: Option<String>,
        rule: Option<String>,
    }
    let Search { customer, rule } = payload(call).await?.parse()?;
    Ok(json(&json!({"events": limiter.events(customer.as_deref(), rule.as_deref()).await?})))
}

async fn inspect(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.inspect(&payload(call).await?.parse()?).await?))
}

async fn reset(limiter: Shared, call: Request) -> Answer {
    Ok(json(&json!({"reset": limiter.reset(&payload(call).await?.parse()?).await?})))
}

async fn set_override(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.set_override(&payload(call).await?.parse()?).await?))
}

async fn set_ban(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.set_ban(&payload(call).await?.parse()?).await?))
}

async fn withdraw(
    limiter: Shared,
    id: Result<Path<String>, axum::extract::rejection::PathRejection>,
) -> Answer {
    match id {
        Ok(Path(id)) if limiter.withdraw(&id).await? => Ok(json(&json!({"removed": id}))),
        _ => Err(Problem(StatusCode::NOT_FOUND, "there is no override or ban with that id".into())),
    }
}
