use std::fmt::Display;
use std::ops::Range;
use std::sync::LazyLock;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::{Buf, Bytes};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::Serialize;
use smallvec::SmallVec;
use weir_api::{Decision, HEADER_NAMES, write_headers};

use crate::Refusal;

static NAMES: LazyLock<[HeaderName; 6]> =
    LazyLock::new(|| HEADER_NAMES.map(HeaderName::from_static));
const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// A call that gets no answer, and why.
#[derive(Debug)]
pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn bad_request(cause: impl Display) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() {
            Self::bad_request(error)
        } else {
            Self::bad_request(format_args!("the body is not JSON: {error}"))
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::InProgress => StatusCode::CONFLICT,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, refusal.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, detail) = self;
        let title = status.canonical_reason().unwrap_or_default().into();
        let mut response = json(&weir_api::Problem { title, status: status.as_u16(), detail });
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(http::header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

fn write_json(value: &impl Serialize, into: &mut Vec<u8>) {
    serde_json::to_writer(&mut *into, value).expect("answers are plain data");
    into.push(b'\n');
}

pub fn json(value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(1024);
    write_json(value, &mut body);
    ([(CONTENT_TYPE, JSON)], Body::from(body)).into_response()
}

/// A decision with its headers. `headers` is the request's map, whose room is used again.
pub fn decision(decision: &Decision, mut headers: HeaderMap) -> Response {
    let mut text = String::with_capacity(512);
    let mut places = SmallVec::<[Range<usize>; 6]>::new();
    write_headers(decision, &mut text, |_, place| places.push(place));
    let (body_start, mut buffer) = (text.len(), text.into_bytes());
    write_json(decision, &mut buffer);
    let mut buffer = Bytes::from(buffer);

    headers.clear();
    headers.insert(CONTENT_TYPE, JSON);
    for (name, place) in NAMES.iter().zip(places) {
        let value = HeaderValue::from_maybe_shared(buffer.slice(place))
            .expect("header values are printable");
        headers.insert(name, value);
    }
    buffer.advance(body_start);
    let mut response = Response::new(Body::from(buffer));
    *response.status_mut() =
        if decision.allowed { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
    *response.headers_mut() = headers;
    response
}
