//! The accuracy table: each algorithm under each kind of traffic, against a central limiter.

use serde::Serialize;
use weir_experiment::{
    Algorithm, BurstSize, Fault, FaultKind, Mode, Rate, Report, Rule, Scenario, Scope, Shape,
    Spacing, Traffic,
};

use crate::{simulate, violations};

const WINDOWS: u64 = 30;

/// One algorithm, window and kind of traffic.
#[derive(Clone, Debug)]
pub struct Case {
    pub traffic: &'static str,
    pub scenario: Scenario,
}

/// A case's results over all its seeds. "Admitted" is relative to the central limiter.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub traffic: &'static str,
    pub algorithm: Algorithm,
    pub window_ms: u64,
    pub global: Summary,
    pub exact: Summary,
    pub regional_share: Summary,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Summary {
    pub admitted: f64,
    /// In the worst seeds.
    pub least_admitted: f64,
    pub most_admitted: f64,
    pub waited: f64,
    /// The most that any window admitted past the limit, as a part of it.
    pub worst_overshoot: f64,
    pub slowest_agreement_ms: Option<u64>,
    pub violations: usize,
}

/// A limit of 100 a second and of 100 a minute, with the demo's regions and delays.
pub fn cases() -> Vec<Case> {
    let of_rule = |rule: Rule| {
        let window = rule.window_ms;
        let steady = |times, mix: [f64; 3]| vec![Traffic::steady(Rate::TimesLimit(times), mix)];
        let moving = |times| {
            let (rate, spacing) = (Rate::TimesLimit(times), Spacing::Poisson);
            vec![
                Shape::Moving { rate, every_ms: 5 * window, through: vec![0, 1, 2], spacing }
                    .into(),
            ]
        };
        let (even, skewed) = ([1.0; 3], [5.0, 15.0, 80.0]);
        let burst: Traffic =
            Shape::Burst { size: BurstSize::TimesLimit(9.0), mix: even.into(), every_ms: None }
                .into();
        let cut = Fault {
            kind: FaultKind::Cut { region: 2 },
            from_ms: 10 * window,
            until_ms: Some(20 * window),
        };
        let kinds = [
            ("0.7x even", steady(0.7, even), None),
            ("0.7x 5/15/80", steady(0.7, skewed), None),
            ("0.7x all in eu-west", steady(0.7, [0.0, 0.0, 1.0]), None),
            ("3x even", steady(3.0, even), None),
            ("3x 5/15/80", steady(3.0, skewed), None),
            ("3x moving", moving(3.0), None),
            ("10x even", steady(10.0, even), None),
            ("10x 5/15/80", steady(10.0, skewed), None),
            ("10x moving", moving(10.0), None),
            ("burst, then 3x", [vec![burst], steady(3.0, even)].concat(), None),
            ("3x, eu-west cut off", steady(3.0, even), Some(cut)),
        ];
        kinds.map(|(name, traffic, fault)| Case {
            traffic: name,
            scenario: Scenario {
                rule,
                traffic,
                faults: fault.into_iter().collect(),
                duration_ms: WINDOWS * window,
                ..Scenario::default()
            },
        })
    };
    let rules = [1000, 60_000].into_iter().flat_map(|window_ms| {
        Algorithm::ALL.iter().map(move |&algorithm| Rule {
            window_ms,
            algorithm,
            ..Rule::default()
        })
    });
    rules.flat_map(of_rule).collect()
}

impl Case {
    pub fn measure(&self, seeds: u64) -> Row {
        let [global, exact, regional_share] = [Scope::Global, Scope::Exact, Scope::RegionalShare]
            .map(|scope| self.summarise(scope, seeds));
        let Rule { algorithm, window_ms, .. } = self.scenario.rule;
        Row { traffic: self.traffic, algorithm, window_ms, global, exact, regional_share }
    }

    pub fn summarise(&self, scope: Scope, seeds: u64) -> Summary {
        let mut summary = Summary { least_admitted: f64::INFINITY, ..Summary::default() };
        for seed in 1..=seeds {
            let scenario = Scenario { seed, scopes: vec![scope], ..self.scenario.clone() };
            let arrivals = scenario.arrivals(seed);
            let outcome =
                simulate(&scenario, scope, &arrivals).expect("the cases' rules are valid");
            summary.violations += violations(&scenario, &arrivals, &outcome).len();
            let runs = [outcome.run];
            let measures = &Report::new(&scenario, &arrivals, &runs, Mode::Simulated).scopes[0];
            let admitted = measures.of_central.unwrap_or(0.0);
            summary.admitted += admitted / seeds as f64;
            summary.least_admitted = summary.least_admitted.min(admitted);
            summary.most_admitted = summary.most_admitted.max(admitted);
            summary.waited += measures.total.waited_share().unwrap_or(0.0) / seeds as f64;
            summary.worst_overshoot = summary.worst_overshoot.max(measures.worst_overshoot);
            summary.slowest_agreement_ms = summary
                .slowest_agreement_ms
                .max(measures.replication.and_then(|replication| replication.agreed_after_ms));
        }
        summary
    }
}
