//! Reading bodies within limits.

use std::future::poll_fn;
use std::ops::Deref;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::answer::Problem;

pub const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// What a process holds, in all, of bodies that came in pieces.
static BUFFERED: Semaphore = Semaphore::const_new(128 << 20);

pub struct Payload {
    bytes: Bytes,
    _held: Option<SemaphorePermit<'static>>,
}

impl Deref for Payload {
    type Target = [u8];

    /// No body is an empty object, and a byte order mark is not part of one.
    fn deref(&self) -> &[u8] {
        if self.bytes.is_empty() {
            b"{}"
        } else {
            self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes)
        }
    }
}

impl Payload {
    /// Checking the whole text at once is quicker than checking each string in it.
    pub fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, Problem> {
        let text = str::from_utf8(self)
            .map_err(|error| Problem::bad_request(format_args!("the body is not JSON: {error}")))?;
        Ok(serde_json::from_str(text)?)
    }

    /// For the types that do not name a bad field themselves.
    pub fn parse<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, Problem> {
        if !self.trim_ascii_start().starts_with(b"{") {
            return Err(Problem::bad_request("the body must be a JSON object"));
        }
        let mut json = serde_json::Deserializer::from_slice(self);
        let value = serde_path_to_error::deserialize(&mut json).map_err(Problem::bad_request)?;
        Ok(json.end().map(|()| value)?)
    }
}

fn too_large(limit: usize) -> Problem {
    Problem(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than the limit of {limit} bytes"),
    )
}

async fn next_piece(
    body: &mut (impl Body<Data = Bytes> + Unpin),
) -> Result<Option<Bytes>, Problem> {
    let frame = body
        .frame()
        .await
        .transpose()
        .map_err(|_| Problem::bad_request("the body was cut short"))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub async fn read(
    mut body: impl Body<Data = Bytes> + Unpin,
    limit: usize,
) -> Result<Payload, Problem> {
    let announced = body.size_hint();
    if announced.lower() > limit as u64 {
        return Err(too_large(limit));
    }
    // Nearly every body came with its head, and is neither copied nor timed. hyper hands it over
    // once it has been asked for, so that takes a second look.
    let (mut first, mut asked) = (None, false);
    let soon = poll_fn(|context| match pin!(next_piece(&mut body)).poll(context) {
        Poll::Pending if !std::mem::replace(&mut asked, true) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        Poll::Pending => Poll::Ready(None),
        Poll::Ready(piece) => Poll::Ready(Some(piece)),
    });
    if let Some(piece) = soon.await {
        let piece = piece?.unwrap_or_default();
        if announced.exact() == Some(piece.len() as u64)
            || body.is_end_stream() && piece.len() <= limit
        {
            return Ok(Payload { bytes: piece, _held: None });
        }
        first = Some(piece);
    }
    let late = |_| {
        Problem(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took longer than the limit of {BODY_TIMEOUT:?}"),
        )
    };
    Box::pin(timeout(BODY_TIMEOUT, read_rest(first.unwrap_or_default(), body, limit)))
        .await
        .map_err(late)?
}

async fn read_rest(
    first: Bytes,
    mut body: impl Body<Data = Bytes> + Unpin,
    limit: usize,
) -> Result<Payload, Problem> {
    let reserve = |bytes: usize| {
        let busy = |_| {
            Problem(
                StatusCode::SERVICE_UNAVAILABLE,
                "too many large bodies are being read at once".into(),
            )
        };
        BUFFERED.try_acquire_many(bytes as u32).map_err(busy)
    };
    let (mut whole, mut held, mut piece) = (BytesMut::new(), reserve(0)?, Some(first));
    while let Some(bytes) = piece {
        if whole.len() + bytes.len() > limit {
            return Err(too_large(limit));
        }
        held.merge(reserve(bytes.len())?);
        whole.extend_from_slice(&bytes);
        piece = next_piece(&mut body).await?;
    }
    Ok(Payload { bytes: whole.freeze(), _held: Some(held) })
}
