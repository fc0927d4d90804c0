//! What rules match and count, and the calls besides a check.

use serde_json::{Value, json};
use weir_api::Reason;

use crate::algorithms::ALGORITHMS;
use crate::server::{DAY, Server, request};

fn user(name: impl Into<Value>) -> Value {
    json!({"attributes": {"user_id": name.into()}})
}

#[tokio::test]
async fn a_request_that_one_rule_denies_is_charged_to_none() {
    let server = Server::new(
        "- {name: all, limit: 10, window: 30d}\n- {name: export, endpoint: /export, limit: 3, window: 30d}",
    );
    assert_eq!(server.passes(5, json!({"endpoint": "/export"})).await, 3);
    assert_eq!(&*server.check(json!({"endpoint": "/export"})).await.quota.unwrap().rule, "export");
    assert_eq!(server.passes(9, json!({"endpoint": "/list"})).await, 7);
}

#[tokio::test]
async fn the_answer_names_the_smallest_fraction_left_or_the_longest_wait() {
    let server =
        Server::new("- {name: short, limit: 2, window: 1}\n- {name: long, limit: 4, window: 60}");
    assert_eq!(&*server.check(json!({})).await.quota.unwrap().rule, "short");
    assert_eq!(
        server.at(5000).passes(1, json!({})).await + server.at(9000).passes(3, json!({})).await,
        3
    );
    assert_eq!(&*server.check(json!({})).await.quota.unwrap().rule, "long");
}

#[tokio::test]
async fn spellings_of_one_value_share_a_counter_and_separators_join_none() {
    let server = Server::new(
        "- {endpoint: /login, limit: 1, window: 30d}\n- {key: ip_address, limit: 1, window: 30d}\n\
         - {key: user_id, limit: 1, window: 30d}\n- {key: [x, y], limit: 1, window: 30d}",
    );
    let path = |path: &str| json!({"endpoint": path});
    let address = |address: &str| json!({"attributes": {"ip_address": address}});
    let pair = |x: &str, y: &str| json!({"attributes": {"x": x, "y": y}});
    let counters = [
        ["/login?next=1", "//LOGIN/", "/a/../%6cogin", "https://example.com/login#top"]
            .map(path)
            .to_vec(),
        ["192.0.2.1", "::ffff:c000:201", "192.0.2.1:443"].map(address).to_vec(),
        ["2001:db8::1", "2001:DB8:0:0::2", "[2001:db8::3]:80"].map(address).to_vec(),
        vec![address("2001:db8:0:1::1")],
        vec![user(42), user("42"), user(42.0)],
        vec![pair("a:b", "c")],
        vec![pair("a", "b:c")],
    ];
    for (place, body) in counters.iter().flat_map(|spellings| spellings.iter().enumerate()) {
        assert_eq!(server.check(body.clone()).await.allowed, place == 0, "{body}");
    }
}

#[tokio::test]
async fn a_rule_that_lacks_its_attribute_is_skipped_or_denies() {
    let server = Server::new(
        "- {name: user, key: user_id, limit: 1, window: 1}\n- {endpoint: /paid, key: plan, on_missing: deny, limit: 1, window: 1}",
    );
    for body in [json!({}), user(""), user(Value::Null)] {
        let decision = server.check(body).await;
        assert_eq!((decision.allowed, decision.skipped), (true, vec!["user".into()]));
    }
    let denied = server.check(json!({"endpoint": "/paid", "attributes": {"user_id": "a"}})).await;
    assert_eq!(denied.reason, Some(Reason::MissingAttribute));
    assert_eq!(server.remaining(user("a")).await, 1);
}

#[tokio::test]
async fn a_new_plan_keeps_the_count() {
    let server = Server::new(
        "- {key: user_id, limit: 3, window: month, tiers: {by: plan, limits: {pro: 30}}}",
    );
    let on = |plan| json!({"attributes": {"user_id": "a", "plan": plan}});
    assert_eq!(
        [
            server.passes(5, on("free")).await,
            server.passes(40, on("pro")).await,
            server.passes(1, on("free")).await
        ],
        [3, 27, 0]
    );
    assert_eq!(server.at(31 * DAY - 1).check(on("free")).await.retry_after_ms, Some(1));
    assert_eq!(server.wait(1).passes(5, on("free")).await, 3);
}

#[tokio::test]
async fn a_shadow_rule_never_denies_or_shows() {
    let server = Server::new(
        "- {name: trial, limit: 1, window: 30d, shadow: true}\n- {name: live, limit: 3, window: 30d}",
    );
    assert_eq!(server.passes(5, json!({})).await, 3);
    assert_eq!(&*server.check(json!({})).await.quota.unwrap().rule, "live");
}

#[tokio::test]
async fn a_refund_gives_back_no_more_than_still_counts() {
    for algorithm in ALGORITHMS {
        let server = Server::new(&format!(
            "- {{name: tokens, limit: 100, window: 60, algorithm: {algorithm}}}\n- {{name: other, limit: 900, window: 1d}}"
        ));
        let refund = async |cost: u64| {
            server
                .limiter
                .refund(&request(json!({"cost": cost, "rules": ["tokens"]})))
                .await
                .unwrap()
                .refunded
        };
        server.check(json!({"cost": 60})).await;
        assert_eq!(
            [refund(20).await, refund(500).await, refund(1).await],
            [Some(20), Some(40), Some(0)],
            "{algorithm}"
        );
        assert_eq!(server.remaining(json!({"rules": ["other"]})).await, 840);
        assert_eq!(server.passes(120, json!({})).await, 100, "{algorithm}");
        server.wait(120_000);
        assert_eq!(refund(50).await, Some(0), "{algorithm}");
    }
}

#[tokio::test]
async fn a_charge_goes_past_the_limit_and_leaves_no_debt() {
    let server = Server::new("- {name: tokens, limit: 100, window: 60, algorithm: fixed_window}");
    assert_eq!(
        server
            .limiter
            .charge(&request(json!({"cost": 500, "rules": ["tokens"]})))
            .await
            .unwrap()
            .charged,
        Some(500)
    );
    assert_eq!(server.passes(1, json!({})).await, 0);
    assert_eq!(server.wait(60_000).remaining(json!({})).await, 100);
}

#[tokio::test]
async fn a_repeated_call_gets_the_first_answer_for_a_minute() {
    let server = Server::new("- {limit: 5, window: 30d}");
    let first = server.check(json!({"idempotency_key": "k"})).await;
    assert_eq!(server.wait(59_000).check(json!({"idempotency_key": "k"})).await, first);
    assert_eq!(server.remaining(json!({})).await, 4);
    server.check(json!({"idempotency_key": "k", "cost": 2})).await;
    server.wait(1000).check(json!({"idempotency_key": "k"})).await;
    assert_eq!(
        server.remaining(json!({})).await,
        1,
        "another body, or a later minute, is another call"
    );
}

#[tokio::test]
async fn a_batch_with_a_bad_check_charges_nothing() {
    let server = Server::new("- {name: bytes, limit: 100, window: 60, cost_from: bytes}");
    let sized = |bytes: &str| json!({"attributes": {"bytes": bytes}});
    for (bad, cause) in [
        (sized("many"), "attributes: bytes: must be"),
        (json!({"rules": ["byte"]}), "rules: there is no rule named"),
    ] {
        let (index, refusal) =
            server.limiter.check_all(&[request(sized("10")), request(bad)]).await.unwrap_err();
        assert!(index == 1 && refusal.to_string().starts_with(cause), "{refusal}");
    }
    assert_eq!(server.remaining(sized("0")).await, 100);
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_denied_from_memory_but_never_with_a_stale_remainder() {
    let mut server = Server::new("- {limit: 7, window: 30d}");
    server.limiter = server.limiter.clone().remembering_denials();
    let mut left = Vec::new();
    for cost in [4, 5, 5, 5, 3, 5, 1, 1] {
        left.push(server.check(json!({"cost": cost})).await.quota.unwrap().remaining);
    }
    assert_eq!(left, [3, 3, 3, 3, 0, 0, 0, 0]);

    let calls = server.twin.agreements();
    assert_eq!(server.passes(100, json!({})).await, 0);
    assert_eq!(server.twin.agreements(), calls, "the store is not asked");
}
