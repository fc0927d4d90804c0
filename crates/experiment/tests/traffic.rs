use weir_experiment::*;

fn with(traffic: impl Into<Traffic>) -> Scenario {
    Scenario { traffic: vec![traffic.into()], ..Scenario::default() }
}

fn by_region(arrivals: &[Arrival]) -> [usize; 3] {
    [0, 1, 2].map(|region| arrivals.iter().filter(|arrival| arrival.region == region).count())
}

fn evenly(rate: Rate) -> Shape {
    Shape::Steady { rate, mix: vec![80.0, 15.0, 5.0], spacing: Spacing::Even }
}

#[test]
fn even_spacing_gives_exactly_the_rate_and_the_mix() {
    let arrivals = with(evenly(Rate::PerSecond(300.0))).arrivals(1);
    assert_eq!(by_region(&arrivals), [7200, 1350, 450]);
    assert_eq!(arrivals[..5].iter().map(|one| one.at_ms).collect::<Vec<_>>(), [0, 3, 6, 10, 13]);
}

#[test]
fn a_multiple_of_the_limit_is_of_cost_and_only_between_from_and_until() {
    let shape = evenly(Rate::TimesLimit(2.0));
    let arrivals =
        with(Traffic { shape, cost: 10, from_ms: 1000, until_ms: Some(3000) }).arrivals(1);
    assert_eq!(arrivals.iter().map(|one| one.cost).sum::<u64>(), 400);
    assert_eq!((arrivals[0].at_ms, arrivals[39].at_ms), (1000, 2950));
}

#[test]
fn poisson_arrivals_follow_the_seed_and_come_near_the_mix() {
    let scenario = with(Traffic::steady(Rate::TimesLimit(10.0), [80.0, 20.0, 0.0]));
    let arrivals = scenario.arrivals(1);
    assert_eq!(arrivals, scenario.arrivals(1));
    assert_ne!(arrivals, scenario.arrivals(2));
    let [east, west, europe] = by_region(&arrivals);
    assert!(east.abs_diff(24_000) < 600 && west.abs_diff(6000) < 300, "{east} and {west}");
    assert_eq!(europe, 0);
}

#[test]
fn added_traffic_is_merged_in_order_and_leaves_the_rest_alone() {
    let mut scenario = with(Traffic::steady(Rate::PerSecond(50.0), [1.0, 0.0, 0.0]));
    let alone = scenario.arrivals(1);
    scenario.traffic.push(Traffic::steady(Rate::PerSecond(50.0), [0.0, 1.0, 0.0]));
    let mut merged = scenario.arrivals(1);
    assert!(merged.is_sorted_by_key(|one| one.at_ms));
    merged.retain(|one| one.region == 0);
    assert_eq!(merged, alone);
}

#[test]
fn bursts_land_in_one_millisecond_and_repeat() {
    let burst = |every_ms| {
        let shape = Shape::Burst { size: BurstSize::TimesLimit(3.0), mix: vec![1.0; 3], every_ms };
        with(Traffic { from_ms: 500, ..shape.into() }).arrivals(1)
    };
    assert_eq!(by_region(&burst(None)), [100, 100, 100]);
    let mut times: Vec<_> = burst(Some(10_000)).iter().map(|one| one.at_ms).collect();
    times.dedup();
    assert_eq!(times, [500, 10_500, 20_500]);
}

#[test]
fn moving_traffic_takes_its_regions_in_turn() {
    let (rate, spacing) = (Rate::PerSecond(0.2), Spacing::Even);
    let arrivals = with(Shape::Moving { rate, every_ms: 10_000, through: vec![2, 0], spacing });
    let regions: Vec<_> = arrivals.arrivals(1).iter().map(|one| one.region).collect();
    assert_eq!(regions, [2, 2, 0, 0, 2, 2]);
}

#[test]
fn zipf_keys_fall_off_with_their_rank() {
    let (rate, mix, spacing) = (Rate::PerSecond(1100.0), vec![1.0; 3], Spacing::Even);
    let arrivals = with(Shape::Zipf { rate, mix, keys: 3, exponent: 1.0, spacing }).arrivals(1);
    let mut asked = [0u32; 3];
    arrivals.iter().for_each(|one| asked[one.key as usize] += 1);
    for (asked, expected) in asked.into_iter().zip([18_000, 9000, 6000]) {
        assert!(asked.abs_diff(expected) < 400, "{asked} is far from {expected}");
    }
}
