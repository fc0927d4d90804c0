use weir_experiment::Algorithm::*;
use weir_experiment::*;

const MINUTE: u64 = 60_000;

/// How many of these checks of cost 1 pass at one moment, under a limit and burst of 100.
fn passing(limiter: &mut Limiter, now_ms: i64, checks: usize) -> usize {
    (0..checks).filter(|_| limiter.admit(now_ms, 1, 100, 100)).count()
}

fn arrivals(times_and_costs: &[(u64, u64)]) -> Vec<Arrival> {
    times_and_costs
        .iter()
        .map(|&(at_ms, cost)| Arrival { at_ms, region: 0, key: 0, cost })
        .collect()
}

fn under(algorithm: Algorithm, limit: u64) -> Scenario {
    Scenario { rule: Rule { algorithm, limit, ..Rule::default() }, ..Scenario::default() }
}

fn change(limit: u64, region: Option<usize>, from_ms: u64, until_ms: Option<u64>) -> Fault {
    Fault { kind: FaultKind::ChangedLimit { region, limit }, from_ms, until_ms }
}

#[test]
fn a_quarter_in_with_84_before_and_36_now_exactly_one_more_passes() {
    let mut limiter = Limiter::new(SlidingCounter, MINUTE);
    assert_eq!(passing(&mut limiter, 0, 84), 84);
    assert_eq!(passing(&mut limiter, 75_000, 36), 36);
    assert_eq!(passing(&mut limiter, 75_000, 5), 1);
}

#[test]
fn three_quarters_in_with_100_before_and_30_now_the_estimate_is_55() {
    let mut limiter = Limiter::new(SlidingCounter, MINUTE);
    passing(&mut limiter, 0, 100);
    passing(&mut limiter, 105_000, 30);
    assert_eq!(limiter.room(105_000, 100, 100), 100 - 55);
    assert_eq!(limiter.room(180_000, 100, 100), 100, "a window with nothing in it lies between");
}

#[test]
fn a_bucket_of_100_a_minute_gives_100_at_once_and_then_one_every_600_ms() {
    for algorithm in [TokenBucket, LeakyBucket] {
        let mut limiter = Limiter::new(algorithm, MINUTE);
        assert_eq!(passing(&mut limiter, 0, 150), 100);
        let later: Vec<_> = (1..2000).filter(|&ms| limiter.admit(ms, 1, 100, 100)).collect();
        assert_eq!(later, [600, 1200, 1800]);
        assert_eq!(passing(&mut limiter, 9_000_000, 150), 100, "idle time saves nothing extra");
    }
}

#[test]
fn a_log_frees_an_admission_exactly_one_window_later() {
    let mut limiter = Limiter::new(SlidingLog, 1000);
    passing(&mut limiter, 300, 60);
    passing(&mut limiter, 900, 40);
    assert_eq!([1299, 1300, 1900].map(|ms| limiter.room(ms, 100, 100)), [0, 60, 100]);
}

#[test]
fn windows_before_the_start_are_aligned_too() {
    let mut limiter = Limiter::new(FixedWindow, 1000);
    assert_eq!([-1000, -1, 0].map(|ms| passing(&mut limiter, ms, 70)), [70, 30, 70]);
}

#[test]
fn a_denial_is_not_charged_even_at_the_largest_amounts() {
    let most = weir_api::MAX_AMOUNT;
    for &algorithm in Algorithm::ALL {
        let mut limiter = Limiter::new(algorithm, 30 * 24 * 60 * MINUTE);
        let answers = [most - 1, 2, 1, 1].map(|cost| limiter.admit(5, cost, most, most));
        assert_eq!(answers, [true, false, true, false], "{algorithm}");
    }
}

#[test]
fn a_changed_limit_keeps_the_count() {
    let scenario = Scenario { faults: vec![change(15, None, 500, None)], ..under(FixedWindow, 10) };
    let arrivals = arrivals(&[(0, 10), (499, 1), (500, 6), (500, 5)]);
    assert_eq!(central(&scenario, &arrivals, 0), [true, false, false, true]);
}

#[test]
fn a_bucket_drains_at_each_limit_for_as_long_as_it_held() {
    let scenario = Scenario { faults: vec![change(20, None, 500, None)], ..under(TokenBucket, 10) };
    // 5 drain by 500 ms and 2 more by 600 ms, which leaves 3 in a bucket that now holds 20.
    let arrivals = arrivals(&[(0, 10), (600, 18), (600, 17)]);
    assert_eq!(central(&scenario, &arrivals, 0), [true, false, true]);
}

#[test]
fn while_regions_disagree_the_highest_limit_holds() {
    let faults = vec![change(50, Some(0), 100, None), change(60, None, 200, Some(300))];
    let scenario = Scenario { faults, ..Scenario::default() };
    assert_eq!([-5, 150, 250, 300].map(|ms| scenario.limits().at(ms)), [100, 100, 60, 100]);
    assert_eq!([99, 150, 250, 300].map(|ms| scenario.limit_in(0, ms)), [100, 50, 60, 50]);
}

#[test]
fn keys_are_apart_and_an_offset_moves_the_windows() {
    let mut arrivals = arrivals(&[(0, 1), (0, 1), (400, 1)]);
    arrivals[1].key = 7;
    assert_eq!(central(&under(FixedWindow, 1), &arrivals, 0), [true, true, false]);
    assert_eq!(central(&under(FixedWindow, 1), &arrivals, 600), [true, true, true]);
}

#[test]
fn the_audit_goes_by_decision_time() {
    let decided = |decided_ms, admitted| Record { decided_ms, admitted, ..Record::default() };
    let records = [
        decided(10, false),
        decided(30, true),
        decided(20, false),
        decided(20, true),
        decided(1001, true),
        Record { failed: true, ..decided(0, false) },
    ];
    let found = audit(&under(FixedWindow, 1), &arrivals(&[(0, 1); 6]), &records, 0);
    assert_eq!(found, Audit { over_limit: vec![1], wrongly_denied: vec![0] });
}
