//! Measures what the tests must not depend on: time, memory, and a long run of random faults.

mod audit;
mod faults;
mod figures;
mod outages;
mod scale;
mod soak;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::figures::Figures;

/// Times Redis outages, then soaks three real regions in random faults and compares what clients
/// were granted with what every region has counted. Fails if a figure misses its target.
#[derive(Parser)]
#[command(name = "scripts/chaos", bin_name = "scripts/chaos")]
struct Args {
    /// How long the soak goes on starting faults
    #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Chooses the faults, their order and their lengths [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Instead, measure floods of keys, overload, stalled connections and a large catch-up
    #[arg(long, conflicts_with_all = ["duration", "seed"])]
    scale: bool,
    /// How many keys a flood has; the catch-up has a tenth as many
    #[arg(long, default_value_t = 10_000_000, requires = "scale")]
    #[arg(value_parser = clap::value_parser!(u64).range(10_000..))]
    keys: u64,
}

fn main() -> ExitCode {
    let (args, mut figures) = (Args::parse(), Figures::default());
    if args.scale {
        scale::measure(&mut figures, args.keys);
    } else {
        outages::measure(&mut figures);
        soak::run(&mut figures, args.duration, args.seed.unwrap_or(rand::random::<u32>().into()));
    }
    figures.verdict()
}
