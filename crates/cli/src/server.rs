//! Listening, and a runtime for each core to answer on.

use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result, bail};
use tokio::net::{TcpSocket, UnixListener, UnixStream, lookup_host};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use weir_service::Service;
use weir_service::http::{self, Front, Listener, MAX_CONNECTIONS};

use crate::settings::{Auth, Settings};

const BACKLOG: u32 = 4096;
/// Descriptors kept for Redis, Kafka and files.
const SPARE_DESCRIPTORS: u64 = 512;

/// Checks the form of an address. Whether its host exists is known only where it is used.
pub fn parse_listen(text: &str) -> Result<String, String> {
    let is_whole = match text.strip_prefix("unix:") {
        Some(path) => !path.is_empty(),
        None => text.rsplit_once(':').is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
        }),
    };
    match text.trim_start_matches(':').parse::<u16>() {
        _ if is_whole => Ok(text.into()),
        Ok(port) => Err(format!(
            "{text:?} is a port without a host: write 127.0.0.1:{port}, or 0.0.0.0:{port} for every interface"
        )),
        Err(_) => {
            Err(format!("must be HOST:PORT, such as 127.0.0.1:8080, or unix:PATH, not {text:?}"))
        }
    }
}

/// Listens on `HOST:PORT` or `unix:PATH`. With `guarded_by`, only where those settings make it safe.
pub async fn listen(address: &str, guarded_by: Option<&Settings>) -> Result<Listener> {
    let bind = async {
        if let Some(path) = address.strip_prefix("unix:") {
            // A process that was killed leaves its socket behind.
            if std::fs::metadata(path).is_ok_and(|file| file.file_type().is_socket())
                && UnixStream::connect(path).await.is_err()
            {
                std::fs::remove_file(path)?;
            }
            return Ok(Listener::Unix(UnixListener::bind(path)?));
        }
        let address = lookup_host(address).await?.next().context("the host has no address")?;
        if !address.ip().to_canonical().is_loopback()
            && guarded_by
                .is_some_and(|settings| settings.api_token.is_none() && settings.auth != Auth::None)
        {
            bail!(
                "anyone who reaches it could spend your customers' limits; set WEIR_API_TOKEN, or `auth: none` (WEIR_AUTH=none) on a network that you trust"
            );
        }
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Listener::Tcp(socket.listen(BACKLOG)?))
    };
    bind.await.with_context(|| format!("cannot listen on {address}"))
}

/// Answers on `workers` threads, each with a front of its own, until `stop`; then drains.
pub async fn run(
    listeners: Vec<Listener>,
    workers: usize,
    settings: &Settings,
    service: Option<&Service>,
    stop: CancellationToken,
    front: impl AsyncFn() -> Front + Clone + Send + 'static,
) -> Result<()> {
    let wanted = settings.max_connections.map_or(MAX_CONNECTIONS as u64, |count| count.0.into());
    let descriptors = rlimit::increase_nofile_limit(wanted + SPARE_DESCRIPTORS)?;
    let max_connections =
        wanted.min(descriptors.saturating_sub(SPARE_DESCRIPTORS).max(descriptors / 2));
    if max_connections < wanted {
        tracing::warn!(
            max_connections,
            "the limit on open files allows fewer connections than max_connections"
        );
    }
    let worker = |_| {
        let ((sender, accepted), front) = (mpsc::unbounded_channel(), front.clone());
        let work = move || {
            crate::block_on(async {
                http::serve(front().await, accepted).await;
                Ok(())
            })
        };
        (sender, tokio::task::spawn_blocking(work))
    };
    let (senders, threads): (Vec<_>, Vec<_>) = (0..workers).map(worker).unzip();
    http::accept(listeners, senders, max_connections as usize, service, stop).await;
    for thread in threads {
        thread.await??;
    }
    Ok(())
}
