//! Closed-loop load over gRPC, which wrk cannot speak.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use bytes::Bytes;
use h2::client::SendRequest;
use http::header::{CONTENT_TYPE, HeaderValue, TE};
use http::{Method, Request, StatusCode, Uri};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::contestant::Contestant;
use crate::process::{PATIENCE, address};
use crate::rls::{self, Code};
use crate::wrk;

/// Envoy keeps one for each of its workers, and each carries many calls at once.
const CONNECTIONS: usize = 4;
/// As many as wrk has, so that the figures can be set beside those of HTTP.
const IN_FLIGHT: usize = wrk::CONNECTIONS;

pub struct Answers {
    pub latencies: Vec<Duration>,
    pub elapsed: Duration,
    admitted: usize,
}

/// One turn at top speed.
pub async fn run(who: &mut Contestant<'_>) -> Result<Answers> {
    send(who, 1, Some(Duration::from_secs(who.lab.args.seconds))).await
}

/// Charges every key once.
pub async fn fill(who: &mut Contestant<'_>) -> Result<()> {
    send(who, 1, None).await.map(drop)
}

/// A call that matches no rule is answered `OK` too, and Limitador's metrics do not tell the two
/// apart. But only a key that was charged has no room for its whole limit.
pub async fn verify_counts(who: &mut Contestant<'_>) -> Result<()> {
    let admitted = send(who, who.load.limit, None).await?.admitted;
    who.fault("keys that no rule counted", admitted as f64);
    Ok(())
}

/// What all callers draw their calls from.
struct Calls {
    uri: Uri,
    messages: Vec<Bytes>,
    first: usize,
    taken: AtomicUsize,
    end: Option<Instant>,
}

impl Calls {
    fn take(&self, now: Instant) -> Option<Bytes> {
        let (index, keys) = (self.taken.fetch_add(1, Ordering::Relaxed), self.messages.len());
        let more = self.end.map_or(index < keys, |end| now < end);
        more.then(|| self.messages[(self.first + index) % keys].clone())
    }
}

/// Visits the keys in turn for `length`, or else each of them once.
async fn send(who: &mut Contestant<'_>, cost: u64, length: Option<Duration>) -> Result<Answers> {
    let server = address(who.grpc_port);
    let messages = (0..who.load.keys).map(|key| rls::request(key, cost)).collect();
    let (mut connections, mut clients) = (JoinSet::new(), Vec::new());
    for _ in 0..CONNECTIONS {
        let stream = TcpStream::connect(&server).await?;
        stream.set_nodelay(true)?;
        let (client, connection) = h2::client::handshake(stream).await?;
        connections.spawn(connection);
        clients.push(client);
    }

    let started = Instant::now();
    let calls = Arc::new(Calls {
        uri: format!("http://{server}{}", rls::PATH).parse()?,
        messages,
        // A turn may be too short to reach every key, and the next should not repeat the same ones.
        first: UNIX_EPOCH.elapsed()?.subsec_micros() as usize,
        taken: AtomicUsize::new(0),
        end: length.map(|length| started + length),
    });
    let clients = clients.into_iter().cycle().take(IN_FLIGHT);
    let callers: JoinSet<_> = clients.map(|client| caller(client, calls.clone())).collect();
    let results = timeout(length.unwrap_or_default() + PATIENCE, callers.join_all()).await;

    let mut answers = Answers { latencies: Vec::new(), elapsed: started.elapsed(), admitted: 0 };
    for result in results.context("gRPC calls went unanswered")? {
        for (latency, code) in result? {
            answers.latencies.push(latency);
            match code {
                Some(code) => answers.admitted += usize::from(code == Code::Ok),
                None => who.fault("answers without grpc-status 0 and OK or OVER_LIMIT", 1.0),
            }
        }
    }
    Ok(answers)
}

async fn caller(
    mut client: SendRequest<Bytes>,
    calls: Arc<Calls>,
) -> Result<Vec<(Duration, Option<Code>)>> {
    let (mut answers, mut body, mut sent) = (Vec::new(), Vec::new(), Instant::now());
    while let Some(message) = calls.take(sent) {
        let request = Request::builder()
            .method(Method::POST)
            .uri(calls.uri.clone())
            .header(CONTENT_TYPE, HeaderValue::from_static("application/grpc"))
            .header(TE, HeaderValue::from_static("trailers"))
            .body(())?;
        client = client.ready().await?;
        let (response, mut stream) = client.send_request(request, false)?;
        stream.send_data(message, true)?;

        let (head, mut stream) = response.await?.into_parts();
        body.clear();
        while let Some(chunk) = stream.data().await.transpose()? {
            stream.flow_control().release_capacity(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        let trailers = stream.trailers().await?.unwrap_or_default();
        let succeeded = head.status == StatusCode::OK
            && trailers.get("grpc-status").is_some_and(|status| status == "0");
        let now = Instant::now();
        answers.push((now - sent, rls::overall_code(&body).filter(|_| succeeded)));
        sent = now;
    }
    Ok(answers)
}
