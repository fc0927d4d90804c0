//! Passwords, tokens and API keys stay out of everything that Weir writes.

use serde_json::json;
use weir_api::Decision;
use weir_tests::{
    Broker, Redis, Scratch, Weir, World, check, eventually, free_port, rule, weir_command,
};

use crate::support::kafka::stored_bytes;
use crate::support::{assert_says, failure_of, quota};

/// Every secret here has this in it.
const MARK: &str = "s3cr3t";

#[track_caller]
fn has_no_secret(place: &str, contents: impl AsRef<[u8]>) {
    let text = String::from_utf8_lossy(contents.as_ref());
    assert!(!text.is_empty(), "{place} is empty");
    let line = text.lines().find(|line| line.contains(MARK));
    assert!(line.is_none(), "{place} has a secret: {line:?}");
}

#[test]
fn no_secret_reaches_logs_metrics_redis_or_kafka() {
    let token = format!("token-{MARK}");
    let rules =
        ["global", "exact"].map(|scope| rule(scope, 10, json!({"scope": scope, "key": "api_key"})));
    let mut world = World::empty(
        &rules,
        &[
            ("WEIR_LOG", "trace"),
            ("WEIR_API_TOKEN", &token),
            ("WEIR_KEY_SECRET", &format!("key-{MARK}")),
            ("WEIR_KAFKA_PASSWORD", &format!("kafka-{MARK}")),
        ],
    )
    .with_three(|_| {
        (Redis::with(&format!("requirepass redis-{MARK}\nrdbcompression no")), Broker::shared())
    });
    for region in &world.regions {
        world.settings["regions"][&region.name]["redis"] =
            format!("redis://:redis-{MARK}@{}", region.redis.address()).into();
    }
    let world = world.started();

    let call = |server: &Weir, scope, cost, token: &str| {
        let check = check(scope, "alice").with("api_key", format!("api-key-{MARK}")).costing(cost);
        server.post("/v1/check").bearer_auth(token).json(&check).send().unwrap()
    };
    let [first, _, last] = world.three();
    for scope in ["global", "exact"] {
        has_no_secret("an answer", call(&first.server, scope, 4, &token).text().unwrap());
        eventually("the spend has crossed Kafka", || {
            let decision: Decision = call(&last.server, scope, 0, &token).json().unwrap();
            decision.quota.unwrap().remaining == 6
        });
        has_no_secret("a denial", call(&first.server, scope, 7, &token).text().unwrap());
        first.server.wait_until("logs the denial", || {
            let log = first.server.log();
            log.lines().any(|line| line.contains("throttled") && line.contains(scope))
        });
    }
    let wrong_token = call(&first.server, "global", 1, &format!("wrong-{MARK}"));
    has_no_secret("a refusal", wrong_token.text().unwrap());

    for region in &world.regions {
        has_no_secret("Redis", region.redis.snapshot());
        has_no_secret("Kafka", stored_bytes(region));
        region.redis.kill();
        for process in [&region.server, &region.replicator] {
            process.wait_for_log("Redis is unavailable");
            has_no_secret("a log", process.log());
            has_no_secret("the metrics", process.metrics());
        }
    }
}

#[test]
fn a_wrong_redis_password_is_reported_without_being_shown() {
    let redis = Redis::with("requirepass another");
    let url = format!("redis://:{MARK}@{}", redis.address());
    let server = Weir::alone(&quota(), &[("WEIR_REDIS", &url)]);

    server.wait_for_log("WRONGPASS");
    has_no_secret("the log", server.log());
}

#[test]
fn a_malformed_redis_url_is_refused_without_being_shown() {
    let (dir, listen) = (Scratch::default(), format!("127.0.0.1:{}", free_port()));
    let rules = dir.write("rules.json", "[]");
    let url = format!("redis://:{MARK}@127.0.0.1:no-port");
    let settings = dir.write("weir.json", json!({"rules": rules, "redis": url}).to_string());
    let mut in_variable = weir_command(&["serve", "--rules", &rules, "--listen", &listen]);
    in_variable.env("WEIR_REDIS", &url);

    for command in [
        in_variable,
        weir_command(&["serve", "--rules", &rules, "--listen", &listen, "--redis", &url]),
        weir_command(&["validate", &settings]),
    ] {
        let said = failure_of(command);
        assert_says(&said, "not a Redis URL");
        has_no_secret("the error", said);
    }
}
