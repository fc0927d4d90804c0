//! The admin API's routes, and the page that uses them.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{StatusCode, Uri};

use super::answer::{Problem, json};
use super::body::{self, MAX_BODY_BYTES, Payload};
use super::guard::{Token, require_token};
use crate::Limiter;
use crate::admin::{Bans, Events, Kind, Overrides, Removed, Search};

const PAGE: &str = include_str!("../../page/index.html");
const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        (concat!("/admin/", $name), $kind, include_str!(concat!("../../page/", $name)))
    };
}

/// The page's files: path, type and content.
const FILES: &[(&str, &str, &str)] = &[
    ("/admin", HTML, PAGE),
    ("/admin/", HTML, PAGE),
    asset!("icon.svg", "image/svg+xml"),
    asset!("page.css", "text/css; charset=utf-8"),
    asset!("api.js", SCRIPT),
    asset!("changes.js", SCRIPT),
    asset!("chart.js", SCRIPT),
    asset!("customer.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("events.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("overview.js", SCRIPT),
    asset!("rules.js", SCRIPT),
];
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

type Answer = Result<Response, Problem>;
type Id = Result<Path<String>, PathRejection>;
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
            get(async |limiter: Shared| json(&Overrides { overrides: limiter.overrides() }))
                .post(set_override),
        )
        .route(
            "/admin/api/bans",
            get(async |limiter: Shared| json(&Bans { bans: limiter.bans() })).post(set_ban),
        )
        .route(
            "/admin/api/overrides/{id}",
            delete(|limiter, id| withdraw(limiter, Kind::Override, id)),
        )
        .route("/admin/api/bans/{id}", delete(|limiter, id| withdraw(limiter, Kind::Ban, id)))
        .route_layer(from_fn_with_state(token, guard))
        .with_state(Arc::new(limiter));
    // The page holds no data, and asks for the token itself.
    FILES.iter().fold(api, |routes, &(path, kind, content)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-cache"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        routes.route(path, get((headers, content)))
    })
}

/// What a server without the token has in place of the routes.
pub fn turned_off() -> Router {
    let explain = any(async || {
        let detail = "the admin page and its API are off; start the server with WEIR_ADMIN_TOKEN set to turn them on";
        Problem(StatusCode::NOT_FOUND, detail.into())
    });
    let paths = ["/admin", "/admin/", "/admin/{*rest}"];
    paths.into_iter().fold(Router::new(), |routes, path| routes.route(path, explain.clone()))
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
    let Search { customer, rule } = payload(call).await?.parse()?;
    Ok(json(&Events { events: limiter.events(customer.as_deref(), rule.as_deref()).await? }))
}

async fn inspect(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.inspect(&payload(call).await?.parse()?).await?))
}

async fn reset(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.reset(&payload(call).await?.parse()?).await?))
}

async fn set_override(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.set_override(&payload(call).await?.parse()?).await?))
}

async fn set_ban(limiter: Shared, call: Request) -> Answer {
    Ok(json(&limiter.set_ban(&payload(call).await?.parse()?).await?))
}

async fn withdraw(limiter: Shared, kind: Kind, id: Id) -> Answer {
    match id {
        Ok(Path(id)) if limiter.withdraw(kind, &id).await? => {
            Ok(json(&Removed { removed: id, out_of_touch: limiter.out_of_touch() }))
        }
        _ => {
            let kind = if kind == Kind::Ban { "ban" } else { "override" };
            Err(Problem(StatusCode::NOT_FOUND, format!("there is no {kind} with that id")))
        }
    }
}
