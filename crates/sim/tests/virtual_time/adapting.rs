//! Limits that follow a customer's record.

use serde_json::json;
use weir_api::Reason;

use crate::server::{DAY, Server};

#[tokio::test]
async fn unused_allowance_is_saved_up_to_the_rollover_and_a_new_key_has_none() {
    for algorithm in ["fixed_window", "sliding_counter", "sliding_log", "token_bucket"] {
        let server = Server::new(&format!(
            "- {{key: u, limit: 10, window: 60, rollover: 25, algorithm: {algorithm}}}"
        ));
        let [idle, new] = ["idle", "new"].map(|name| json!({"attributes": {"u": name}}));
        assert_eq!(server.passes(1, idle.clone()).await, 1);
        assert_eq!(server.remaining(new.clone()).await, 10);
        assert_eq!(server.wait(DAY).passes(50, idle.clone()).await, 35, "{algorithm}");
        assert_eq!(server.passes(50, new).await, 10, "{algorithm}");
        assert!(
            server.wait(60_001).passes(50, idle).await <= 10,
            "{algorithm}: spent credit stays spent"
        );
    }
}

#[tokio::test]
async fn a_new_key_that_waits_for_credit_as_it_is_told_passes() {
    for algorithm in ["fixed_window", "sliding_counter", "sliding_log", "token_bucket"] {
        let server = Server::new(&format!(
            "- {{limit: 10, window: 60, rollover: 25, algorithm: {algorithm}}}"
        ));
        let large = || json!({"cost": 25});
        let wait = server.check(large()).await.retry_after_ms.unwrap();
        assert!(!server.wait(wait - 1).check(large()).await.allowed, "{algorithm}");
        assert!(server.wait(1).check(large()).await.allowed, "{algorithm} after {wait} ms");
    }
}

#[tokio::test]
async fn a_monthly_quota_rolls_over() {
    let server = Server::new("- {limit: 10, window: month, rollover: 12}");
    assert_eq!(server.passes(4, json!({})).await, 4);
    assert_eq!(server.at(31 * DAY).passes(13, json!({})).await, 13);
    assert_eq!(server.at(59 * DAY).passes(30, json!({})).await, 13, "3 were left of February's 16");
    assert_eq!(
        server.at(152 * DAY).passes(30, json!({})).await,
        22,
        "two idle months save no more than 12"
    );
}

#[tokio::test]
async fn a_ban_doubles_up_to_its_cap_and_fades_with_good_behaviour() {
    let server = Server::new(
        "- {key: u, limit: 1, window: 1, algorithm: sliding_log, ban: {after: 3, within: 10, for: 60, max: 200}}",
    );
    let offender = || json!({"attributes": {"u": "a"}});
    let offend = async || {
        for _ in 0..3 {
            assert_ne!(server.check(offender()).await.reason, Some(Reason::Banned));
        }
        let length = server.check(offender()).await.retry_after_ms.unwrap();
        assert_eq!(server.wait(length - 1).check(offender()).await.reason, Some(Reason::Banned));
        assert!(server.check(json!({"attributes": {"u": "b"}})).await.allowed);
        server.wait(1);
        length / 1000
    };
    assert_eq!(
        [offend().await, offend().await, offend().await, offend().await],
        [60, 120, 200, 200]
    );
    server.wait(1_200_000);
    assert_eq!(offend().await, 120, "two of three offences have faded");
    server.wait(DAY);
    assert_eq!(offend().await, 60);
}

#[tokio::test]
async fn a_score_scales_the_limit() {
    let server = Server::new("- {key: u, limit: 100, window: 30d, scale_by: trust}");
    for (trust, limit) in
        [(json!(0.29), 29), (json!("2"), 200), (json!(null), 100), (json!(0.001), 1), (json!(0), 0)]
    {
        let decision =
            server.check(json!({"cost": 0, "attributes": {"u": "a", "trust": trust}})).await;
        assert_eq!((decision.quota.unwrap().limit, decision.allowed), (limit, limit > 0));
    }
}
