//! Random scenarios, for the invariants.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use weir_experiment::{
    Algorithm, BurstSize, Delays, Fault, FaultKind, Rate, Region, Rule, Scenario, Scope, Shape,
    Spacing, Traffic,
};

const DURATION: u64 = 8000;

struct Dice(ChaCha8Rng);

/// Regions, a rule, traffic and up to six faults, all of which end. The seed says it all.
pub fn random_schedule(seed: u64) -> Scenario {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
    let count = dice.pick(&[3, 3, 3, 3, 4, 5]);
    let regions = (0..count)
        .map(|index| Region { name: format!("region-{index}"), share: dice.pick(&[1, 20, 30, 50]) })
        .collect();
    let mut delays = Delays::uniform(0);
    for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
        delays.set(a, b, dice.pick(&[0, 5, 35, 40, 70, 150]));
    }
    let (algorithm, limit) = (dice.pick(Algorithm::ALL), dice.pick(&[1, 2, 5, 20, 20, 100, 300]));
    let burst = dice
        .pick(&[None, None, Some(1), Some(limit / 2 + 1), Some(3 * limit)])
        .filter(|_| algorithm.is_bucket());
    let window_ms = dice.pick(&[200, 1000, 1000, 2500, 60_000, 60_000]);
    let rule =
        Rule { limit, window_ms, algorithm, burst, max_wait_ms: dice.pick(&[0, 100, 500, 500]) };
    Scenario {
        name: format!("schedule {seed}"),
        description: "A random fault schedule.".into(),
        scopes: vec![Scope::Exact, Scope::Global],
        duration_ms: DURATION,
        traffic: (0..dice.0.random_range(1..=3)).map(|_| dice.traffic(count, &rule)).collect(),
        faults: (0..dice.0.random_range(1..=6)).map(|_| dice.fault(count, limit)).collect(),
        regions,
        delays,
        rule,
        seed,
    }
}

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).expect("there are choices")
    }

    fn traffic(&mut self, regions: usize, rule: &Rule) -> Traffic {
        let cost = self.pick(&[1, 1, 1, 3, rule.limit / 2 + 1]).max(rule.limit / 50);
        let per_second =
            (rule.limit * 1000 / rule.window_ms.min(DURATION / 2) + 1) as f64 / cost as f64;
        let rate = Rate::PerSecond((per_second * self.pick(&[0.5, 1.0, 3.0, 10.0])).min(150.0));
        let mut mix: Vec<f64> = (0..regions).map(|_| self.pick(&[0.0, 1.0, 1.0, 10.0])).collect();
        mix[self.0.random_range(0..regions)] += 1.0;
        let spacing = Spacing::Poisson;
        let shape = match self.0.random_range(0..5) {
            0 => Shape::Burst {
                size: BurstSize::TimesLimit(3.0),
                mix,
                every_ms: Some(self.0.random_range(900..3000)),
            },
            1 => Shape::Moving {
                rate,
                every_ms: self.0.random_range(100..2000),
                through: (0..regions).collect(),
                spacing,
            },
            2 => Shape::Zipf { rate, mix, keys: 3, exponent: 1.0, spacing },
            _ => Shape::Steady { rate, mix, spacing },
        };
        Traffic {
            shape,
            cost,
            from_ms: self.pick(&[0, 0, 700, 3000]),
            until_ms: self.pick(&[None, None, Some(4000)]),
        }
    }

    fn fault(&mut self, regions: usize, limit: u64) -> Fault {
        let region = self.0.random_range(0..regions);
        let kind = match self.0.random_range(0..10) {
            0 => FaultKind::Cut { region },
            1 => FaultKind::OneWayCut {
                from: region,
                to: (region + self.0.random_range(1..regions)) % regions,
            },
            2 => FaultKind::Loss { probability: self.pick(&[0.05, 0.3, 0.8]) },
            3 => FaultKind::Duplication { probability: 0.5 },
            4 => FaultKind::Reordering { up_to_ms: self.pick(&[20, 200, 800]) },
            5 => FaultKind::ClockSkew { region, offset_ms: self.0.random_range(-1000..=1000) },
            6 => FaultKind::WipedStore { region },
            7 => FaultKind::RolledBackStore { region, by_ms: self.0.random_range(10..3000) },
            8 => FaultKind::CrashedReplicator { region },
            _ => FaultKind::ChangedLimit {
                region: self.pick(&[None, None, Some(region)]),
                limit: self.pick(&[limit / 4 + 1, limit / 2 + 1, 2 * limit]),
            },
        };
        let from_ms = self.0.random_range(0..DURATION - 500);
        let until_ms = self.0.random_range(from_ms + 1..=DURATION);
        Fault { kind, from_ms, until_ms: (!kind.is_instant()).then_some(until_ms) }
    }
}
