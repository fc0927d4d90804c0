//! `weir skew`: a scenario's arrivals, sent to regions that are really running.

mod cuts;
mod error;
mod probe;
mod send;
#[cfg(test)]
mod tests;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use weir_client::Client;

pub use error::LiveError;
pub use probe::SKEW_RULES;

use crate::command::print;
use crate::load::find_region;
use crate::{Arrival, Error, Mode, OutputArgs, Report, Run, Scenario, ScenarioArgs, text};
use cuts::Cuts;
use send::Start;

/// How many regions have a port of their own without `--url`.
const PORTS_IN_A_ROW: u16 = 3;
/// How long an answer may take, on top of the rule's `max_wait`.
const PATIENCE: Duration = Duration::from_secs(2);

/// Sends a scenario's traffic to running regions, and compares the scopes.
#[derive(Clone, Debug, clap::Args)]
pub struct SkewArgs {
    /// The first of three ports in a row on 127.0.0.1, one for each region
    #[arg(long, default_value_t = 8081, value_parser = clap::value_parser!(u16).range(1..=65533))]
    port: u16,
    /// Where a region listens; repeat for each. WEIR_API_TOKEN is sent as a bearer token
    #[arg(long = "url", value_name = "NAME=URL")]
    urls: Vec<String>,
    /// Plays the scenario's cuts, as `PROGRAM cut REGION` and `PROGRAM heal REGION`
    #[arg(long, value_name = "PROGRAM")]
    cut_with: Option<PathBuf>,
    /// Print the rules that the regions need for this scenario, and send nothing
    #[arg(long)]
    print_rules: bool,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    output: OutputArgs,
}

/// One region's server.
#[derive(Clone)]
struct Target {
    region: String,
    url: String,
    client: Client,
}

impl SkewArgs {
    /// Does what the arguments ask. The report goes to stdout, and all else to stderr.
    pub async fn run(&self) -> Result<(), Error> {
        let Some(scenario) = self.scenario.choose()? else { return Ok(()) };
        if self.print_rules {
            return print(&probe::rules_file(&scenario));
        }
        self.output.write(&self.measure(scenario).await?)
    }

    async fn measure(&self, mut scenario: Scenario) -> Result<Report, Error> {
        cuts::check_playable(&scenario, self.cut_with.as_deref())?;
        let targets = self.targets(&scenario)?;
        let found = probe::find_rules(&scenario, &targets).await?;
        if self.scenario.scenario.is_none() {
            let mut overrides = self.scenario.overrides.clone();
            overrides.limit.get_or_insert(found[0].limit);
            overrides.window_ms.get_or_insert(found[0].window_ms);
            scenario = self.scenario.load(&overrides)?;
        }
        found.iter().try_for_each(|found| found.check(&scenario.rule))?;

        let arrivals = scenario.arrivals(scenario.seed);
        eprintln!(
            "Sending {} checks for each scope over {}.",
            text::count(arrivals.len() as u64),
            text::time(scenario.duration_ms)
        );
        let start = Start::next(scenario.rule.window_ms);
        let runs = self.play(&scenario, &arrivals, &targets, start).await?;
        Ok(Report::new(&scenario, &arrivals, &runs, Mode::Live { offset_ms: start.offset_ms }))
    }

    /// However the run ends, no region is left cut off.
    async fn play(
        &self,
        scenario: &Scenario,
        arrivals: &[Arrival],
        targets: &[Target],
        start: Start,
    ) -> Result<Vec<Run>, LiveError> {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(LiveError::Signals)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(LiveError::Signals)?;
        let mut cuts = Cuts::new(scenario, self.cut_with.as_deref());
        let traffic = send::send_all(scenario, arrivals, targets, start);
        let both = async { tokio::try_join!(traffic, cuts.play(start)) };
        let outcome = tokio::select! {
            outcome = both => outcome,
            _ = interrupt.recv() => Err(LiveError::Interrupted),
            _ = terminate.recv() => Err(LiveError::Interrupted),
        };
        cuts.heal_all().await;
        outcome.map(|(runs, ())| runs)
    }

    fn targets(&self, scenario: &Scenario) -> Result<Vec<Target>, LiveError> {
        let local = |index| format!("http://127.0.0.1:{}", self.port + index);
        let mut urls: Vec<_> = (0..PORTS_IN_A_ROW).map(local).map(Some).collect();
        urls.resize(scenario.regions.len(), None);
        for given in &self.urls {
            let (name, url) = (given.split_once('='))
                .ok_or_else(|| LiveError::Url(format!("{given:?} is not NAME=URL")))?;
            urls[find_region(name, &scenario.regions).map_err(LiveError::Url)?] = Some(url.into());
        }

        let token = env::var("WEIR_API_TOKEN").ok().filter(|token| !token.is_empty());
        let deadline = Duration::from_millis(scenario.rule.max_wait_ms) + PATIENCE;
        let target = |region: &String, url: Option<String>| {
            let url = url.ok_or_else(|| LiveError::NoUrl(region.clone()))?;
            let client = Client::new(&url).map_err(|error| LiveError::Url(error.to_string()))?;
            let client = token.iter().fold(client.with_deadline(deadline), Client::with_token);
            Ok(Target { region: region.clone(), url, client })
        };
        scenario.regions.iter().zip(urls).map(|(region, url)| target(&region.name, url)).collect()
    }
}
