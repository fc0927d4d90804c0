//! Accepting connections, and dealing them out to the runtimes.

use std::fmt;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::Service;

pub const MAX_CONNECTIONS: usize = 10_000;

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl fmt::Display for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(listener) => {
                listener.local_addr().map_or(Ok(()), |address| address.fmt(formatter))
            }
            Self::Unix(listener) => {
                listener.local_addr().map_or(Ok(()), |address| write!(formatter, "{address:?}"))
            }
        }
    }
}

/// A connection that belongs to no runtime yet.
pub enum Socket {
    Tcp(std::net::TcpStream),
    Unix(std::os::unix::net::UnixStream),
}

pub struct Accepted {
    pub(super) socket: Socket,
    pub(super) place: OwnedSemaphorePermit,
}

impl Listener {
    async fn accept(&self) -> io::Result<Socket> {
        match self {
            Self::Tcp(listener) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                stream.into_std().map(Socket::Tcp)
            }
            Self::Unix(listener) => listener.accept().await?.0.into_std().map(Socket::Unix),
        }
    }
}

/// Says why, if the socket will take it at once, and closes it.
fn turn_away(socket: Socket, limit: usize) {
    let body = format!(
        r#"{{"title":"Service Unavailable","status":503,"detail":"the server is at its limit of {limit} connections"}}"#
    );
    let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: application/problem+json";
    let descriptor: OwnedFd = match socket {
        Socket::Tcp(stream) => stream.into(),
        Socket::Unix(stream) => stream.into(),
    };
    let _ = std::fs::File::from(descriptor)
        .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes());
}

/// Deals connections out to the `workers` in turn, until `stop`.
pub async fn accept(
    listeners: Vec<Listener>,
    workers: Vec<mpsc::UnboundedSender<Accepted>>,
    max_connections: usize,
    service: Option<&Service>,
    stop: CancellationToken,
) {
    // The places bound the workers' queues too.
    let places = Arc::new(Semaphore::new(max_connections));
    let mut workers = workers.iter().cycle();
    let mut deal = |socket| match (places.clone().try_acquire_owned(), workers.next()) {
        (Ok(place), Some(worker)) => drop(worker.send(Accepted { socket, place })),
        _ => {
            service.inspect(|service| _ = service.metrics.shed.inc());
            turn_away(socket, max_connections);
        }
    };
    let next = || {
        futures_util::future::select_all(
            listeners.iter().map(|listener| Box::pin(listener.accept())),
        )
        .map(|(first, ..)| first)
    };
    while let Some(accepted) = stop.run_until_cancelled(next()).await {
        match accepted {
            Ok(socket) => deal(socket),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
    // To their clients, those that the kernel has queued are accepted already.
    for _ in 0..max_connections {
        let Some(Ok(socket)) = tokio::task::unconstrained(next()).now_or_never() else { break };
        deal(socket);
    }
}
