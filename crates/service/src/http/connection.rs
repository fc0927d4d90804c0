//! One runtime's connections: serving them, closing slow and idle ones, and draining them.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Poll, Waker};
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, Version};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Front;
use super::listener::{Accepted, Socket};

/// A request's line and headers.
const MAX_HEAD_BYTES: usize = 32 << 10;
/// How long a new connection has to send its first request's head.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// A connection that starts no request for this long is closed: longer than clients' pools keep one.
const IDLE: Duration = Duration::from_secs(120);
/// In a drain, a busy client is told to close in its next answer, which loses no request. One that
/// is quiet for this long is closed from here.
const DRAIN_QUIET: Duration = Duration::from_secs(1);
/// The most that a closing connection gets to finish its request: a check may wait 10 s for a loan.
const CLOSING: Duration = Duration::from_secs(11);

struct Worker {
    front: Front,
    http: Builder<TokioExecutor>,
    draining: AtomicBool,
    stop: CancellationToken,
}

/// Serves connections until no more come, then drains them.
pub async fn serve(front: Front, mut accepted: mpsc::UnboundedReceiver<Accepted>) {
    let mut http = Builder::new(TokioExecutor::new());
    // Without `half_close`, hyper sets up a read during every check, to see if its client has gone.
    http.http1()
        .max_buf_size(MAX_HEAD_BYTES)
        .writev(false)
        .auto_date_header(false)
        .half_close(true);
    http.http2().max_header_list_size(MAX_HEAD_BYTES as u32);
    let worker = Arc::new(Worker {
        front,
        http,
        draining: AtomicBool::new(false),
        stop: CancellationToken::new(),
    });
    let mut connections = JoinSet::new();
    while let Some(Accepted { socket, place }) = accepted.recv().await {
        let worker = worker.clone();
        connections.spawn(async move {
            match socket {
                Socket::Tcp(stream) => worker.serve(TcpStream::from_std(stream).ok()?).await,
                Socket::Unix(stream) => worker.serve(UnixStream::from_std(stream).ok()?).await,
            }
            drop(place);
            Some(())
        });
        while connections.try_join_next().is_some() {}
    }
    worker.draining.store(true, Relaxed);
    worker.stop.cancel();
    while connections.join_next().await.is_some() {}
}

impl Worker {
    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let line = Arc::new(Line {
            worker: self.clone(),
            requests: AtomicU32::new(0),
            closing: AtomicBool::new(false),
        });
        // A task of its own keeps timers out of the path of every request.
        let serving = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let _watchdog = AbortOnDropHandle::new(tokio::spawn(line.clone().watch(serving)));
        let service = service_fn(|request: http::Request<_>| {
            let line = line.clone();
            line.requests.fetch_add(1, Relaxed);
            async move {
                let is_http1 = request.version() < Version::HTTP_2;
                let mut response = line.worker.front.answer(request).await;
                if is_http1 && line.worker.draining.load(Relaxed) {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut connection =
            std::pin::pin!(self.http.serve_connection(TokioIo::new(stream), service));
        let has_ended = poll_fn(|context| match connection.as_mut().poll(context) {
            Poll::Ready(_) => Poll::Ready(true),
            Poll::Pending if line.closing.load(Acquire) => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        });
        if !has_ended.await && line.requests.load(Relaxed) > 0 {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(CLOSING, connection).await;
        }
    }
}

struct Line {
    worker: Arc<Worker>,
    requests: AtomicU32,
    closing: AtomicBool,
}

impl Line {
    async fn watch(self: Arc<Self>, serving: Waker) {
        let quiet = async {
            let (mut seen, mut patience) = (0, FIRST_REQUEST);
            loop {
                sleep(patience).await;
                let requests = self.requests.load(Relaxed);
                if std::mem::replace(&mut seen, requests) == requests {
                    return;
                }
                patience = IDLE;
            }
        };
        if self.worker.stop.run_until_cancelled(quiet).await.is_none() {
            sleep(DRAIN_QUIET).await;
        }
        self.closing.store(true, Release);
        serving.wake();
    }
}
