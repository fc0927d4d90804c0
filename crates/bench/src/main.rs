//! The program behind `scripts/bench`.

mod cases;
mod ceiling;
mod contestant;
mod figures;
mod grpc;
mod lab;
mod measure;
mod paced;
mod process;
mod replication;
mod report;
mod rls;
mod weir;
mod workload;
mod wrk;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Parser, value_parser};
use tokio::signal::unix::{SignalKind, signal};

use crate::lab::Lab;
use crate::report::Report;

/// Weir's allocator, or the ceilings would be lower than they need be.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Weir beside other limiters, and beside servers that limit nothing.
///
/// Contestants take turns. A figure is the median over the rounds, and a ratio is the median of
/// each round's ratio, because machines drift. A wrong answer fails the run; a missed target does
/// not. Set WEIR_BINARY to measure a built weir; otherwise the release binary is built first.
///
/// `scripts/bench client` measures the Rust client instead.
#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
pub struct Args {
    /// What to measure [default: everything]
    #[arg(value_name = "CASE", value_parser = case_names())]
    cases: Vec<String>,
    /// The length of each turn
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// How many turns each contestant gets
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u64).range(1..=100))]
    rounds: u64,
    /// A second weir, to compare with the first
    #[arg(long, value_name = "PATH")]
    also: Option<PathBuf>,
    /// A limitador-server
    #[arg(long, value_name = "PATH")]
    limitador: Option<PathBuf>,
    /// A throttlecrab-server
    #[arg(long, value_name = "PATH")]
    throttlecrab: Option<PathBuf>,
    /// Print JSON, with every round's figures, in place of tables
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true, env = "WEIR_BINARY", default_value = "weir")]
    weir: PathBuf,
    #[arg(long, hide = true, default_value = "scripts/lib/kafka-broker")]
    kafka_broker: PathBuf,
    #[command(flatten)]
    ceiling: Option<ceiling::Args>,
}

fn case_names() -> PossibleValuesParser {
    cases::all().into_iter().map(|case| PossibleValue::new(case.name).help(case.about)).into()
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    if let Some(ceiling) = args.ceiling {
        return ceiling.serve().map(|()| ExitCode::SUCCESS);
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        // Dropping the run stops its processes and removes its files.
        tokio::select! {
            biased;
            _ = interrupt.recv() => Ok(ExitCode::from(130)),
            _ = terminate.recv() => Ok(ExitCode::from(143)),
            status = run(args) => status,
        }
    })
}

async fn run(args: Args) -> Result<ExitCode> {
    let lab = Lab::new(args)?;
    let Args { cases: chosen, json, .. } = &lab.args;
    let mut reports = Vec::new();
    for case in cases::all() {
        if chosen.is_empty() || chosen.iter().any(|name| name == case.name) {
            let report = Report::new(&case, measure::case(&lab, &case).await);
            if !json {
                println!("{report}");
            }
            reports.push(report);
        }
    }
    if *json {
        println!("{}", serde_json::to_string_pretty(&reports)?);
    }
    Ok(if reports.iter().any(Report::failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
