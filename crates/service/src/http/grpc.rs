//! gRPC calls with one message each way, on the connections that also serve HTTP.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use bytes::{BufMut, Bytes};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::StreamBody;
use hyper::body::Frame;
use prost::Message;

use super::answer::Problem;
use super::body::{self, MAX_BODY_BYTES};

const GRPC: HeaderValue = HeaderValue::from_static("application/grpc");
/// A byte that says whether the message is compressed, and four of its length.
const PREFIX_BYTES: usize = 5;

pub async fn read<M: Message + Default>(
    body: impl hyper::body::Body<Data = Bytes> + Unpin,
) -> Result<M, Problem> {
    let body = body::read(body, MAX_BODY_BYTES).await?;
    match body.split_first_chunk::<PREFIX_BYTES>() {
        Some((&[0, a, b, c, d], message))
            if u32::from_be_bytes([a, b, c, d]) as usize == message.len() =>
        {
            M::decode(message).map_err(Problem::bad_request)
        }
        Some(([1, ..], _)) => {
            Err(Problem(StatusCode::NOT_IMPLEMENTED, "messages must not be compressed".into()))
        }
        _ => Err(Problem::bad_request("the body must be one gRPC message")),
    }
}

pub fn reply(message: &impl Message) -> Response {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(PREFIX_BYTES + length);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    message.encode(&mut bytes).expect("a Vec takes any message");
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    let frames = [Frame::data(Bytes::from(bytes)), Frame::trailers(trailers)];
    let frames = futures_util::stream::iter(frames.map(Ok::<_, Infallible>));
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    response.headers_mut().insert(CONTENT_TYPE, GRPC);
    response
}

/// gRPC reports a failure in headers, under HTTP's 200.
pub fn failure(Problem(status, detail): &Problem) -> Response {
    let code: u16 = match *status {
        StatusCode::REQUEST_TIMEOUT => 4,
        StatusCode::NOT_FOUND => 5,
        StatusCode::FORBIDDEN => 7,
        StatusCode::PAYLOAD_TOO_LARGE => 8,
        StatusCode::NOT_IMPLEMENTED => 12,
        StatusCode::SERVICE_UNAVAILABLE => 14,
        StatusCode::UNAUTHORIZED => 16,
        _ => 3,
    };
    let detail = percent_encoding::utf8_percent_encode(detail, ESCAPED).to_string();
    let mut response = Response::default();
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, GRPC);
    headers.insert("grpc-status", code.into());
    headers.insert("grpc-message", detail.try_into().expect("escaped text is printable"));
    response
}

const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%');
