//! Servers that read a request and give a fixed answer: what HTTP alone costs on this machine.

use std::future::pending;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use anyhow::Result;
use axum::Router;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::runtime::{Builder, Handle};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Framework {
    Hyper,
    Axum,
}

/// A ceiling is a process of its own, so that it is measured as any other contestant is.
#[derive(Clone, Copy, clap::Args)]
#[group(id = "ceiling_args")]
pub struct Args {
    #[arg(long, hide = true, required = false)]
    ceiling: Framework,
    #[arg(long, hide = true, required = false)]
    port: u16,
}

impl Args {
    /// Deals connections out to a runtime for each core, which beats work stealing.
    pub fn serve(self) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))?;
        let cores = thread::available_parallelism()?.get();
        let workers: Vec<Handle> = (0..cores).map(|_| worker()).collect::<Result<_>>()?;
        for (stream, worker) in listener.incoming().zip(workers.iter().cycle()) {
            worker.spawn(converse(self.ceiling, stream?));
        }
        Ok(())
    }
}

fn worker() -> Result<Handle> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(pending::<()>()));
    Ok(handle)
}

async fn converse(framework: Framework, stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    let (stream, http) =
        (TokioIo::new(tokio::net::TcpStream::from_std(stream)?), http1::Builder::new());
    match framework {
        Framework::Hyper => {
            let read = async |request: Request<Incoming>| request.collect().await.map(|_| answer());
            http.serve_connection(stream, service_fn(read)).await?;
        }
        Framework::Axum => {
            let router =
                Router::new().route("/{*path}", axum::routing::any(async |_: Bytes| answer()));
            http.serve_connection(stream, TowerToHyperService::new(router.with_state(()))).await?;
        }
    }
    Ok(())
}

fn answer() -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(r#"{"allowed":true}"#));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
