use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use weir_api::Problem;

/// Why a call got no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not a URL such as http://127.0.0.1:8081 or unix:PATH (https needs the `tls` feature)"
    )]
    Url(String),
    #[error("the token holds characters that a header cannot carry")]
    Token,
    #[error("the server cannot be reached")]
    Unreachable(#[source] Arc<reqwest::Error>),
    /// The check may have been charged all the same.
    #[error("no answer within {0:?}")]
    Deadline(Duration),
    /// Nothing was sent.
    #[error("{0} checks are waiting to be sent already")]
    Backlog(usize),
    /// The call itself is at fault, as with a bad field or a missing token. Nothing was charged.
    #[error("the server refused the call ({} {}): {}", .0.status, .0.title, .0.detail)]
    Refused(Problem),
    #[error("the answer (HTTP {status}) is not one of Weir's; check the URL")]
    NotWeir { status: u16 },
}

impl Error {
    pub(crate) fn from_answer(status: StatusCode, body: &[u8]) -> Self {
        serde_json::from_slice(body)
            .map_or(Self::NotWeir { status: status.as_u16() }, Self::Refused)
    }

    pub(crate) fn from_transport(error: reqwest::Error, deadline: Duration) -> Self {
        if error.is_timeout() {
            Self::Deadline(deadline)
        } else if error.is_builder() {
            // The URL was checked and a check always serializes, which leaves only the token.
            Self::Token
        } else {
            Self::Unreachable(error.into())
        }
    }
}
