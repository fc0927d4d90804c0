use weir_sim::Setup;

fn meets_the_targets(setup: Setup, seed: u64) {
    let report = setup.simulate(seed);
    let figures = (report.latency_back_s, report.limit_back_s, report.swing, report.capacity_used);
    assert!(
        matches!(figures, (Some(1..=10), Some(1..=60), ..0.15, 0.8..)),
        "seed {seed}: {figures:?}"
    );
}

#[test]
fn the_limit_follows_a_backend_that_queues() {
    (1..=2).for_each(|seed| meets_the_targets(Setup::default(), seed));
}

#[test]
fn the_limit_follows_a_backend_that_fails_calls() {
    meets_the_targets(Setup { max_queue_ms: 100.0, left: 0.5, ..Setup::default() }, 1);
}

#[test]
fn the_limit_settles_in_front_of_a_slow_backend() {
    let setup =
        Setup { limit: 200, target_latency_ms: 2000.0, base_latency_ms: 500.0, ..Setup::default() };
    let report = setup.simulate(2);
    let figures = (report.latency_back_s, report.limit_back_s, report.swing, report.capacity_used);
    assert!(matches!(figures, (Some(1..=12), Some(1..=60), ..0.2, 0.9..)), "{figures:?}");
}
