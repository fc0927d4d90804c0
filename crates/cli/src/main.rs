//! The `weir` command: settings and wiring.

mod demo;
mod files;
mod gateway;
mod logging;
mod operate;
mod reload;
mod replicate;
mod serve;
mod server;
mod settings;
mod simulate;
mod sources;
mod traffic;
mod validate;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A multi-region rate limiter. Start with `weir demo`.
#[derive(Parser)]
#[command(name = "weir", version)]
enum Command {
    /// Run three regions in this process, with nothing else installed
    Demo(demo::Args),
    /// Run a check server
    Serve(serve::Args),
    /// Run a region's replicator
    Replicate(replicate::Args),
    /// Check a rules file, a settings file and its rules, or envoyproxy/ratelimit's files
    Validate(validate::Args),
    /// Send skewed traffic to live regions, and compare the scopes
    Skew(weir_experiment::SkewArgs),
    /// Run a scenario on virtual time, beside a central limiter
    Simulate(simulate::Args),
    #[command(flatten)]
    Operate(operate::Command),
    /// Exit with 0 if a URL answers 200: a health check for images without curl
    Health { url: String },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Demo(args) => block_on(args.run()),
        Command::Serve(args) => block_on(args.run()),
        Command::Replicate(args) => block_on(args.run()),
        Command::Validate(args) => args.run(),
        Command::Skew(args) => block_on(async { Ok(args.run().await?) }),
        Command::Simulate(args) => args.run(),
        Command::Operate(command) => block_on(command.run()),
        Command::Health { url } => block_on(health(url)),
    };
    outcome.map_or_else(
        |error| {
            if let Some(usage) = error.downcast_ref::<clap::Error>() {
                usage.exit();
            }
            eprintln!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// A mistake in the arguments that clap cannot see. It exits with 2, like those that clap can.
fn usage(cause: impl std::fmt::Display) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{cause}\n")).into()
}

/// Every runtime has one thread: a check that stays on its core is faster than one that may be stolen.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// Cancelled by SIGTERM or Ctrl-C.
fn shutdown_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let cancel_on_drop = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("shutting down");
        drop(cancel_on_drop);
    });
    Ok(stop)
}

async fn health(url: String) -> Result<()> {
    let client =
        reqwest::Client::builder().no_proxy().timeout(std::time::Duration::from_secs(2)).build()?;
    client.get(url).send().await?.error_for_status()?;
    Ok(())
}
