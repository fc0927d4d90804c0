//! Who may call.

use std::sync::Arc;

use http::header::{AUTHORIZATION, ORIGIN};
use http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::answer::Problem;

/// A secret that callers must present. It cannot be printed.
#[derive(Clone)]
pub struct Token(Arc<[u8]>);

impl Token {
    pub fn new(token: &str) -> Self {
        Self(token.as_bytes().into())
    }

    /// As a bearer token, or in `X-Weir-Token` where `Authorization` is the end client's.
    pub(crate) fn is_in(&self, headers: &HeaderMap) -> bool {
        let bearer =
            headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
        let bearer = bearer
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
            .map(|(_, token)| token);
        let own = headers.get("x-weir-token").map(|value| value.as_bytes());
        bearer.into_iter().chain(own).any(|given| given.trim_ascii().ct_eq(&self.0).into())
    }
}

pub fn require_token(token: &Token, headers: &HeaderMap, variable: &str) -> Result<(), Problem> {
    let detail = || format!("send {variable} as a bearer token or in X-Weir-Token");
    if token.is_in(headers) { Ok(()) } else { Err(Problem(StatusCode::UNAUTHORIZED, detail())) }
}

/// Without a token, whatever can reach the port may spend, except a web page: a browser names the
/// page's origin on every POST, and no page is served from here that would need to.
pub fn admit(token: Option<&Token>, headers: &HeaderMap) -> Result<(), Problem> {
    match token {
        Some(token) => require_token(token, headers, "WEIR_API_TOKEN"),
        None if headers.contains_key(ORIGIN) => Err(Problem(
            StatusCode::FORBIDDEN,
            "a call with an Origin header comes from a web page, and is refused".into(),
        )),
        None => Ok(()),
    }
}
