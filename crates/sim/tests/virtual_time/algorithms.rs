use serde_json::json;
use weir_api::Reason;

use crate::server::{DAY, Server};

pub const ALGORITHMS: [&str; 5] =
    ["fixed_window", "sliding_counter", "sliding_log", "token_bucket", "leaky_bucket"];

fn server(algorithm: &str, fields: &str) -> Server {
    Server::new(&format!("- {{name: rule, algorithm: {algorithm}, {fields}}}"))
}

#[tokio::test]
async fn a_sliding_counter_weighs_the_previous_window_by_what_still_overlaps() {
    let server = server("sliding_counter", "limit: 100, window: 60");
    assert_eq!(server.passes(84, json!({})).await, 84);
    assert_eq!(server.at(75_000).passes(36, json!({})).await, 36);
    assert_eq!(server.remaining(json!({})).await, 1, "84 × 0.75 + 36 is 99");
    assert_eq!(server.passes(5, json!({})).await, 1);

    assert_eq!(server.at(600_000).passes(100, json!({})).await, 100);
    assert_eq!(server.at(705_000).passes(30, json!({})).await, 30);
    assert_eq!(server.remaining(json!({})).await, 45, "100 × 0.25 + 30 is 55");
}

#[tokio::test]
async fn a_client_that_keeps_to_the_rate_is_never_denied() {
    for algorithm in ALGORITHMS {
        let server = server(algorithm, "limit: 1, window: 1");
        for second in 0..5 {
            assert!(server.at(second * 1000 + 300).check(json!({})).await.allowed, "{algorithm}");
        }
    }
}

#[tokio::test]
async fn a_token_bucket_gives_its_burst_and_then_one_at_a_time() {
    let server = server("token_bucket", "limit: 100, window: 60");
    assert_eq!(server.passes(101, json!({})).await, 100);
    for _ in 0..3 {
        assert_eq!(server.wait(599).check(json!({})).await.retry_after_ms, Some(1));
        assert_eq!(server.wait(1).passes(2, json!({})).await, 1);
    }
}

#[tokio::test]
async fn a_leaky_bucket_spaces_what_it_queues_and_denies_the_rest() {
    let server = server("leaky_bucket", "limit: 10, window: 1, burst: 100");
    for place in 0..150 {
        let decision = server.check(json!({})).await;
        assert_eq!(decision.allowed, place < 100);
        assert_eq!(decision.delay_ms, (1..100).contains(&place).then_some(place * 100));
    }
}

#[tokio::test]
async fn a_fixed_window_starts_anew_and_a_log_frees_each_unit_a_window_later() {
    let (fixed, log) = (
        server("fixed_window", "limit: 5, window: 10"),
        server("sliding_log", "limit: 5, window: 10"),
    );
    for server in [&fixed, &log] {
        assert_eq!(server.at(2000).passes(2, json!({})).await, 2);
        assert_eq!(server.at(9000).passes(5, json!({})).await, 3);
    }
    assert_eq!(fixed.at(10_000).passes(9, json!({})).await, 5);
    assert_eq!(log.at(11_999).passes(9, json!({})).await, 0);
    assert_eq!(log.at(12_000).passes(9, json!({})).await, 2);
    assert_eq!(log.at(19_000).passes(9, json!({})).await, 3);
}

#[tokio::test]
async fn the_retry_time_is_the_first_moment_at_which_the_cost_fits() {
    for (algorithm, cost) in ALGORITHMS
        .into_iter()
        .flat_map(|algorithm| [(algorithm, 1), (algorithm, 4), (algorithm, 7)])
    {
        let server = server(algorithm, "limit: 7, window: 10");
        for _ in 0..8 {
            server.wait(1234).passes(3, json!({})).await;
            let Some(retry) = server.check(json!({"cost": cost})).await.retry_after_ms else {
                continue;
            };
            assert!(
                !server.wait(retry - 1).check(json!({"cost": cost})).await.allowed,
                "{algorithm}, cost {cost}"
            );
            assert!(
                server.wait(1).check(json!({"cost": cost})).await.allowed,
                "{algorithm}, cost {cost}"
            );
        }
    }
}

#[tokio::test]
async fn a_denied_cost_takes_nothing_and_one_that_can_never_fit_says_so() {
    for algorithm in ALGORITHMS {
        let server = server(algorithm, "limit: 10, window: 30d");
        assert!(server.check(json!({"cost": 4})).await.allowed);
        let (over, never) =
            (server.check(json!({"cost": 7})).await, server.check(json!({"cost": 20})).await);
        assert_eq!((over.reason, over.quota.unwrap().remaining), (Some(Reason::OverLimit), 6));
        assert_eq!((never.reason, never.retry_after_ms), (Some(Reason::CostExceedsLimit), None));
        assert_eq!(server.passes(3, json!({"cost": 0})).await, 3);
        assert!(server.check(json!({"cost": 6})).await.allowed);
        assert!(!server.check(json!({"cost": 0})).await.allowed);
    }
}

#[tokio::test]
async fn limits_of_zero_and_one() {
    for (algorithm, limit) in
        ALGORITHMS.into_iter().flat_map(|algorithm| [(algorithm, 0), (algorithm, 1)])
    {
        assert_eq!(
            server(algorithm, &format!("limit: {limit}, window: 30d")).passes(3, json!({})).await,
            limit
        );
    }
}

#[tokio::test]
async fn large_numbers_stay_exact() {
    for algorithm in ALGORITHMS {
        let server = server(algorithm, "limit: 999999999999999, window: 1d");
        server.check(json!({"cost": 123_456_789_012_345_u64})).await;
        server.check(json!({"cost": 100_000_000})).await;
        assert_eq!(server.remaining(json!({})).await, 876_543_110_987_654, "{algorithm}");
    }
    let server = server("sliding_counter", "limit: 999999999999999, window: 1d");
    server.check(json!({"cost": 999_999_999_999_999_u64})).await;
    assert_eq!(server.at(DAY + DAY / 3).remaining(json!({})).await, 333_333_333_333_333);
    assert_eq!(server.passes(2, json!({"cost": 333_333_333_333_333_u64})).await, 1);
}

#[tokio::test]
async fn a_changed_limit_keeps_the_count() {
    for algorithm in ALGORITHMS {
        let server = server(algorithm, "limit: 10, window: 30d");
        assert_eq!(server.passes(20, json!({})).await, 10);
        for (limit, passing) in [(5, 0), (25, 15)] {
            server.reload(&format!(
                "- {{name: rule, algorithm: {algorithm}, limit: {limit}, window: 30d}}"
            ));
            assert_eq!(server.passes(20, json!({})).await, passing, "{algorithm} at {limit}");
        }
    }
}

#[tokio::test]
async fn a_much_lower_limit_does_not_lock_a_bucket_for_many_windows() {
    let server = server("token_bucket", "limit: 1000, window: 60");
    server.check(json!({"cost": 1000})).await;
    server.reload("- {name: rule, algorithm: token_bucket, limit: 10, window: 60}");
    assert_eq!(server.passes(20, json!({})).await, 0);
    assert_eq!(server.wait(60_000).passes(20, json!({})).await, 10);
}

#[tokio::test]
async fn a_clock_set_back_an_hour_gives_no_burst_and_no_lock_out() {
    for algorithm in ALGORITHMS {
        let server = server(algorithm, "limit: 5, window: 60");
        assert_eq!(server.at(DAY).passes(9, json!({})).await, 5);
        assert_eq!(server.at(DAY - 3_600_000).passes(9, json!({})).await, 0, "{algorithm}");
        assert_eq!(server.wait(120_000).passes(9, json!({})).await, 5, "{algorithm}");
    }
}
