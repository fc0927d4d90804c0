//! Single HTTP calls. None is ever repeated, because one that timed out may still have been charged.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_api::Decision;

use crate::Error;

/// Leaves room for an `exact` rule's default `max_wait` of 500 ms.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(2);
/// Far above any answer of Weir's; it bounds what a wrong URL can make us read.
const MAX_ANSWER_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Transport {
    http: reqwest::Client,
    /// It ends in a slash.
    base: Url,
    pub token: Option<String>,
    pub deadline: Duration,
}

pub fn encode(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(body).expect("requests are plain data").into()
}

impl Transport {
    pub fn new(url: &str) -> Result<Self, Error> {
        // reqwest would send even a loopback call, with its token, to HTTP_PROXY.
        let http = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let (http, base) = match url.strip_prefix("unix:") {
            #[cfg(unix)]
            Some(path) if !path.is_empty() => (http.unix_socket(path), "http://localhost"),
            _ => (http, url),
        };
        let is_usable = |base: &Url| {
            base.scheme() == "http" || cfg!(feature = "tls") && base.scheme() == "https"
        };
        let mut base =
            Url::parse(base).ok().filter(is_usable).ok_or_else(|| Error::Url(url.to_owned()))?;
        base.set_path(&format!("{}/", base.path().trim_end_matches('/')));
        let http = http.build().map_err(|error| Error::Unreachable(error.into()))?;
        Ok(Self { http, base, token: None, deadline: DEFAULT_DEADLINE })
    }

    pub async fn check(&self, check: Bytes) -> Result<Decision, Error> {
        self.post("v1/check", check).await
    }

    /// One decision for each of the encoded checks.
    pub async fn batch(&self, checks: &[Bytes]) -> Result<Vec<Decision>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            results: Vec<Decision>,
        }
        let body = [br#"{"checks":["#, &*checks.join(&b','), b"]}"].concat();
        let Answer { results } = self.post("v1/check/batch", body.into()).await?;
        if results.len() == checks.len() {
            Ok(results)
        } else {
            Err(Error::NotWeir { status: 200 })
        }
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: Bytes) -> Result<T, Error> {
        let request = self.http.post(self.url(route)).header(CONTENT_TYPE, "application/json");
        let (status, body) = self.send(request.body(body)).await?;
        match status {
            StatusCode::OK | StatusCode::TOO_MANY_REQUESTS => serde_json::from_slice(&body).ok(),
            _ => None,
        }
        .ok_or_else(|| Error::from_answer(status, &body))
    }

    pub async fn ready(&self) -> Result<bool, Error> {
        match self.send(self.http.get(self.url("readyz"))).await? {
            (StatusCode::OK, _) => Ok(true),
            (StatusCode::SERVICE_UNAVAILABLE, _) => Ok(false),
            (status, body) => Err(Error::from_answer(status, &body)),
        }
    }

    fn url(&self, route: &str) -> Url {
        self.base.join(route).expect("routes are plain paths")
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<(StatusCode, Vec<u8>), Error> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let failed = |error| Error::from_transport(error, self.deadline);
        let mut response = request.timeout(self.deadline).send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(Error::NotWeir { status: response.status().as_u16() });
            }
        }
        Ok((response.status(), body))
    }
}
