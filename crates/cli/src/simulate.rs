use anyhow::{Result, anyhow, bail};
use weir_experiment::{
    ADAPTIVE, Mode, OutputArgs, Overrides, Report, Scenario, ScenarioArgs, Scope, progress,
};
use weir_sim::{
    Row, Setup, Summary, cases, map_in_parallel, random_schedule, simulate, simulate_with,
    violations,
};

#[derive(clap::Args)]
pub struct Args {
    /// Check the invariants over this many random fault schedules, from --seed on
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["scenario", "schedule", "accuracy"])]
    schedules: Option<u64>,
    /// Play one of those schedules again, as a scenario
    #[arg(long, value_name = "SEED", conflicts_with_all = ["scenario", "accuracy"])]
    schedule: Option<u64>,
    /// Measure every algorithm under every standard kind of traffic, over this many seeds
    #[arg(long, value_name = "SEEDS", conflicts_with = "scenario", value_parser = clap::value_parser!(u64).range(1..))]
    accuracy: Option<u64>,
    #[command(flatten)]
    choice: ScenarioArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if let Some(count) = self.schedules {
            return check_schedules(self.choice.overrides.seed.unwrap_or(1), count);
        }
        if let Some(seeds) = self.accuracy {
            return self.measure_accuracy(seeds);
        }
        if !self.choice.list && self.choice.scenario.as_deref() == Some(ADAPTIVE[0]) {
            let seed = self.choice.overrides.seed;
            if self.choice.overrides != (Overrides { seed, ..Overrides::default() }) {
                return Err(crate::usage(
                    "of the changes to a scenario, `adaptive` takes only --seed",
                ));
            }
            return Ok(self.output.write(&Setup::default().simulate(seed.unwrap_or(1)))?);
        }
        let scenario = match self.schedule {
            Some(seed) => Some(random_schedule(seed)),
            None => self.choice.choose_or_list(&[ADAPTIVE])?,
        };
        scenario.map_or(Ok(()), |scenario| self.play(&scenario))
    }

    fn play(&self, scenario: &Scenario) -> Result<()> {
        let arrivals = scenario.arrivals(scenario.seed);
        let bar = progress(&scenario.name, scenario.duration_ms * scenario.scopes.len() as u64);
        let outcomes = map_in_parallel(&scenario.scopes, |scope| {
            let reached = std::cell::Cell::new(0);
            simulate_with(scenario, *scope, &arrivals, &|memory| memory, &|now| {
                bar.inc(now - reached.replace(now))
            })
        });
        drop(bar);
        let outcomes = outcomes
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map_err(|cause| anyhow!("{cause}; or leave that scope out with --scopes"))?;
        let broken = outcomes.iter().find_map(|outcome| {
            Some((outcome.run.scope, violations(scenario, &arrivals, outcome).into_iter().next()?))
        });
        let runs: Vec<_> = outcomes.into_iter().map(|outcome| outcome.run).collect();
        self.output.write(&Report::new(scenario, &arrivals, &runs, Mode::Simulated))?;
        broken.map_or(Ok(()), |(scope, violation)| {
            Err(anyhow!("an invariant is broken under {scope}: {violation}"))
        })
    }

    fn measure_accuracy(&self, seeds: u64) -> Result<()> {
        let overrides = &self.choice.overrides;
        let mut cases = cases();
        cases.retain(|case| {
            overrides.algorithm.is_none_or(|algorithm| algorithm == case.scenario.rule.algorithm)
        });
        let bar = progress("accuracy", cases.len() as u64);
        let rows = map_in_parallel(&cases, |case| (case.measure(seeds), bar.inc(1)).0);
        drop(bar);
        if self.output.json {
            println!("{}", serde_json::to_string_pretty(&rows)?);
        } else {
            println!("Admitted ÷ central: the mean of {seeds} seeds (least to most).\n");
            println!(
                "{:20} {:15} {:>6}  {:21}  {:21} {:>6}  share",
                "traffic", "algorithm", "window", "global", "exact", "waited"
            );
            for Row { traffic, algorithm, window_ms, global, exact, regional_share } in &rows {
                let range = |of: &Summary| {
                    format!("{:.3} ({:.3}-{:.3})", of.admitted, of.least_admitted, of.most_admitted)
                };
                let (seconds, waited, share) =
                    (window_ms / 1000, 100.0 * exact.waited, regional_share.admitted);
                println!(
                    "{traffic:20} {algorithm:15} {seconds:5}s  {:21}  {:21} {waited:5.1}%  {share:.3}",
                    range(global),
                    range(exact)
                );
            }
        }
        match rows.iter().map(|row| row.global.violations + row.exact.violations).sum::<usize>() {
            0 => Ok(()),
            count => bail!("an invariant was broken {count} times"),
        }
    }
}

fn check_schedules(first: u64, count: u64) -> Result<()> {
    let seeds: Vec<u64> = (first..first.saturating_add(count.min(10_000_000))).collect();
    let bar = progress("schedules", count);
    let check = |seed: &u64| {
        let scenario = random_schedule(*seed);
        let arrivals = scenario.arrivals(*seed);
        bar.inc(1);
        [Scope::Exact, Scope::Global].into_iter().find_map(|scope| {
            let outcome =
                simulate(&scenario, scope, &arrivals).expect("a schedule's rule is valid");
            violations(&scenario, &arrivals, &outcome)
                .first()
                .map(|violation| format!("--schedule {seed}: under {scope}, {violation}"))
        })
    };
    let failures: Vec<String> = map_in_parallel(&seeds, check).into_iter().flatten().collect();
    drop(bar);
    failures.iter().for_each(|failure| println!("{failure}"));
    println!("{} passed, {} failed", seeds.len() - failures.len(), failures.len());
    if failures.is_empty() {
        Ok(())
    } else {
        bail!("play a failure again with `weir simulate --schedule SEED`")
    }
}
