use serde_json::{Value, json};
use weir_experiment::*;

/// Two windows under a limit of 4, with six checks in each, alternating between two regions.
fn scenario() -> Scenario {
    let (rate, mix) = (Rate::PerSecond(6.0), vec![1.0, 1.0, 0.0]);
    Scenario {
        rule: Rule { limit: 4, algorithm: Algorithm::FixedWindow, ..Rule::default() },
        duration_ms: 2000,
        traffic: vec![Shape::Steady { rate, mix, spacing: Spacing::Even }.into()],
        ..Scenario::default()
    }
}

/// Five pass in the first window. In the second, two pass after waiting and one gets no answer.
fn report(scenario: &Scenario) -> Report {
    let arrivals = scenario.arrivals(1);
    let record = |(index, arrival): (u64, &Arrival)| Record {
        decided_ms: arrival.at_ms as i64,
        admitted: matches!(index, 0..=4 | 6 | 7),
        waited_ms: matches!(index, 6 | 7).then_some(index * 10),
        latency_us: (index < 11).then_some(index * 100),
        failed: index == 11,
    };
    let records = (0..).zip(&arrivals).map(record).collect();
    let runs = [Run { scope: Scope::Global, records, replication: None }];
    Report::new(scenario, &arrivals, &runs, Mode::Live { offset_ms: 0 })
}

fn timeline(scenario: &Scenario, pointer: &str) -> Value {
    let mut json: Value = serde_json::from_str(&report(scenario).json()).unwrap();
    json.pointer_mut(pointer).unwrap().take()
}

#[test]
fn a_run_is_measured_against_the_limit_and_the_central_limiter() {
    let measures = &report(&scenario()).scopes[0];
    assert_eq!((measures.of_central, measures.of_limit), (Some(0.875), Some(0.875)));
    assert_eq!(measures.worst_overshoot, 0.25);
    let total = Counts {
        offered: 12,
        admitted: 7,
        denied: 4,
        failed: 1,
        over_limit: 1,
        wrongly_denied: 3,
        waited: 2,
        wait_ms: Some(Percentiles { p50: 60, p99: 70, max: 70 }),
        latency_us: Some(Percentiles { p50: 500, p99: 1000, max: 1000 }),
    };
    assert_eq!(measures.total, total);
    assert_eq!(measures.regions.iter().map(|one| one.admitted).collect::<Vec<_>>(), [4, 3, 0]);
}

#[test]
fn a_card_tells_lost_traffic_from_other_checks_passing() {
    let mut report = report(&scenario());
    assert!(report.html().contains("<dt>shortfall</dt><dd>12.5%</dd>"));
    assert!(report.html().contains("The shortfall is traffic lost: 3 checks"));
    report.scopes[0].of_central = Some(1.007);
    assert!(report.html().contains("<dt>shortfall</dt><dd>0.0%</dd>"));
    assert!(report.html().contains("different checks pass than centrally: 3 checks"));
}

#[test]
fn a_buckets_burst_is_no_overshoot() {
    let mut scenario = scenario();
    scenario.rule.algorithm = Algorithm::TokenBucket;
    assert_eq!(report(&scenario).scopes[0].worst_overshoot, 0.0);
}

#[test]
fn the_timeline_has_a_step_for_each_window_until_there_are_too_many() {
    let mut scenario = scenario();
    assert_eq!(timeline(&scenario, "/scopes/0/timeline/0/admitted"), json!([3.0, 2.0, 0.0]));
    let step =
        json!({"from_ms": 1000, "until_ms": 2000, "limit": 4.0, "offered": 6.0, "central": 4.0});
    assert_eq!(timeline(&scenario, "/timeline/1"), step);

    scenario.rule.window_ms = 10;
    let step = json!({"from_ms": 0, "until_ms": 20, "limit": 4.0, "offered": 0.5, "central": 0.5});
    assert_eq!(timeline(&scenario, "/timeline/0"), step);
}

#[test]
fn the_table_and_the_csv_show_the_same_totals() {
    let report = report(&scenario());
    let table = report.table();
    let total = table.lines().find(|line| line.contains("total")).unwrap();
    assert_eq!(
        total.split_whitespace().collect::<Vec<_>>(),
        ["total", "12", "7", "4", "1", "0.5", "1.0"]
    );
    assert_eq!(
        report.csv().lines().last().unwrap(),
        "unnamed,global,total,12,7,4,1,1,3,2,60,70,500,1000,0.875,0.875,0.25,,,"
    );
}

#[test]
fn users_text_stays_text_and_fits_the_terminal() {
    let mut scenario = scenario();
    scenario.name = "=1+1,\"<script>\u{1b}[2J".into();
    scenario.description = "<img src=x> & more ".repeat(20);
    scenario.regions[0].name = "</text><b>".into();
    scenario.faults =
        vec![Fault { kind: FaultKind::Cut { region: 0 }, from_ms: 5, until_ms: None }];
    let report = report(&scenario);

    for page in [report.html(), report.svg()] {
        assert!(page.contains("&lt;/text&gt;&lt;b&gt; cut off, 5ms to 2s"));
        for markup in ["<script", "<img", "<b>", "\u{1b}"] {
            assert!(!page.contains(markup), "{markup}");
        }
    }
    assert!(report.csv().lines().nth(1).unwrap().starts_with("\"'=1+1,\"\"<script> [2J\",global,"));
    assert!(!report.table().contains('\u{1b}'));
    assert!(report.table().lines().all(|line| line.chars().count() <= 100));
}
