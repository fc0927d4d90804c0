//! Calling a server, and saying what to do when that fails.

use std::io::{ErrorKind, Write, stdout};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_api::Problem;
use weir_experiment::text::plain;

use crate::usage;

/// Above the longest that a check may wait to borrow.
const DEADLINE: Duration = Duration::from_secs(15);
const ADMIN_TOKEN: &str = "WEIR_ADMIN_TOKEN";

#[derive(clap::Args)]
pub struct Remote {
    /// Any check server; tokens come from WEIR_ADMIN_TOKEN, or for `check` WEIR_API_TOKEN
    #[arg(long, env = "WEIR_URL", default_value = "http://127.0.0.1:8080", value_parser = base_url)]
    url: Url,
    /// Print the API's answer as it is
    #[arg(long)]
    json: bool,
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok();
    url.filter(|url| url.scheme() == "http")
        .ok_or("write a plain HTTP URL, such as http://127.0.0.1:8081")
}

pub struct Call<'a> {
    remote: &'a Remote,
    request: RequestBuilder,
    /// The variable that holds this call's token.
    variable: &'static str,
}

impl Remote {
    pub fn check(&self) -> Result<Call<'_>> {
        self.call(Method::POST, "v1/check", "WEIR_API_TOKEN")
    }

    pub fn admin(&self, method: Method, path: &str) -> Result<Call<'_>> {
        self.call(method, &format!("admin/api/{path}"), ADMIN_TOKEN)
    }

    fn call(&self, method: Method, path: &str, variable: &'static str) -> Result<Call<'_>> {
        // Neither a proxy nor a redirect may take the token elsewhere.
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).build()?;
        let mut request = client.request(method, self.url.join(path)?).timeout(DEADLINE);
        if let Ok(token) = std::env::var(variable) {
            request = request.bearer_auth(token.trim());
        }
        Ok(Call { remote: self, request, variable })
    }
}

impl Call<'_> {
    pub fn with(self, body: &Value) -> Self {
        Self { request: self.request.json(body), ..self }
    }

    /// Makes the call. Returns its answer, and the same as it was sent.
    pub async fn answer<T: DeserializeOwned>(self) -> Result<(T, String)> {
        let Self { remote: Remote { url, .. }, request, variable } = self;
        let response = request.send().await.with_context(|| {
            format!(
                "no answer from {url}; give --url or WEIR_URL (`weir demo` listens on port 8081)"
            )
        })?;
        let (status, body) = (response.status(), response.text().await?);
        if let Ok(Problem { detail, .. }) = serde_json::from_str(&body) {
            return Err(explain(status, &plain(&detail), variable));
        }
        let answer = serde_json::from_str(&body).map_err(|_| {
            anyhow!(
                "the answer from {url} (HTTP {status}) is not this version of Weir's; check --url"
            )
        })?;
        Ok((answer, body))
    }

    /// Makes the call and prints its answer. `describe` runs with --json too, so that both fail alike.
    pub async fn show<T: DeserializeOwned>(
        self,
        describe: impl FnOnce(T) -> Result<String>,
    ) -> Result<()> {
        let json = self.remote.json;
        let (answer, body) = self.answer().await?;
        let text = describe(answer)?;
        match writeln!(stdout(), "{}", if json { body.trim_end() } else { &text }) {
            // As when `head` has read enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

fn explain(status: StatusCode, detail: &str, variable: &str) -> anyhow::Error {
    match status {
        StatusCode::UNAUTHORIZED
            if std::env::var(variable).is_ok_and(|token| token.trim().is_empty()) =>
        {
            anyhow!("{variable} is empty; set it to the token that the server has")
        }
        StatusCode::UNAUTHORIZED if std::env::var_os(variable).is_some() => {
            anyhow!("the server refused {variable}; set it to the token that the server has")
        }
        StatusCode::UNAUTHORIZED => anyhow!("the server needs a token; set {variable}"),
        StatusCode::NOT_FOUND if detail.ends_with("that id") => {
            anyhow!("{detail}; `list` shows them")
        }
        StatusCode::NOT_FOUND if variable == ADMIN_TOKEN => {
            anyhow!(
                "there is no admin API at this URL; start the check server with {ADMIN_TOKEN} set"
            )
        }
        StatusCode::SERVICE_UNAVAILABLE => anyhow!("{detail}; try again, or ask another region"),
        StatusCode::BAD_REQUEST if detail.starts_with("rule") => {
            usage(format!("{detail}; `weir status` lists the rules"))
        }
        StatusCode::BAD_REQUEST => usage(detail),
        _ => anyhow!("{detail}"),
    }
}
