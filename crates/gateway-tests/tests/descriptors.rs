//! Envoy's descriptors, against its files and against Weir's own rules.

use std::process::Command;

use serde_json::{Value, json};
use weir_tests::{Process, eventually};

use crate::stage::{Stage, TOKEN, call};

const FILE: &str = "
domain: shop
descriptors:
  - {key: user, rate_limit: {name: everyone, unit: year, requests_per_unit: 3}}
  - {key: user, value: staff, rate_limit: {unlimited: yes}}
  - {key: user, value: 007}
  - {key: user, value: bot-*-eu, share_threshold: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: trial, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: vip, rate_limit: {unit: year, requests_per_unit: 9, replaces: [{name: everyone}]}}
  - {key: model, value: big, quota_mode: true, metadata: {to: big}, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: model, value: small, quota_mode: true, metadata: {to: small}, rate_limit: {unit: year, requests_per_unit: 2}}
  - {key: tag, descriptors: [{key: tag, rate_limit: {unit: year, requests_per_unit: 1}}]}
";

fn shop(rules: &str, variables: &[(&str, &str)]) -> (Stage, Process) {
    let stage = Stage::default();
    stage.folder.write("envoy/shop.yaml", FILE);
    let weir = stage.weir(rules, variables);
    (stage, weir)
}

/// From `key=value` pairs with commas between.
fn descriptor(text: &str) -> Value {
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    json!({"entries": Value::from_iter(pairs.map(|(key, value)| json!({"key": key, "value": value})))})
}

fn with(text: &str, field: &str, value: Value) -> Value {
    let mut descriptor = descriptor(text);
    descriptor[field] = value;
    descriptor
}

fn send(stage: &Stage, descriptors: Value) -> Value {
    let body = json!({"domain": "shop", "descriptors": descriptors}).to_string();
    let answer = call(stage.port, "/json", &[], Some(&body));
    assert_eq!(answer.status, if answer.json()["overallCode"] == "OK" { 200 } else { 429 });
    answer.json()
}

/// Such as `OK: OK 2, OK 0`: the overall code, then each descriptor's code and what it has left.
fn brief(answer: &Value) -> String {
    let status = |status: &Value| {
        format!("{} {}", status["code"], status["limitRemaining"].as_u64().unwrap_or(0))
    };
    let statuses: Vec<String> = answer["statuses"].as_array().unwrap().iter().map(status).collect();
    format!("{}: {}", answer["overallCode"], statuses.join(", ")).replace('"', "")
}

fn ask(stage: &Stage, descriptors: &str) -> String {
    brief(&send(stage, descriptors.split(' ').map(descriptor).collect()))
}

#[test]
fn descriptors_find_their_limits() {
    let (stage, _weir) = shop("[]", &[]);
    for (descriptors, wanted) in [
        ("user=ann user=bob user=", "OK: OK 2, OK 2, OK 2"),
        ("user=ann user=ann", "OK: OK 0, OK 0"),
        ("user=ann user=bob", "OVER_LIMIT: OVER_LIMIT 0, OK 2"),
        ("user=ann vip=ann", "OK: OK 0, OK 8"),
        ("user=staff user=007 user=ann,deeper=1 other=1", "OK: OK 4294967295, OK 0, OK 0, OK 0"),
        ("user=bot-1-eu user=bot-eu", "OK: OK 0, OK 2"),
        ("user=bot-2-eu", "OVER_LIMIT: OVER_LIMIT 0"),
        ("trial=a", "OK: OK 0"),
        ("trial=a", "OK: OK 0"),
        ("tag=a,tag=b tag=c,tag=b", "OK: OK 0, OK 0"),
        ("tag=a tag=a,tag=b", "OVER_LIMIT: OK 0, OVER_LIMIT 0"),
    ] {
        assert_eq!(ask(&stage, descriptors), wanted, "{descriptors}");
    }
    let metrics = call(stage.port, "/metrics", &[], None).body;
    assert!(metrics.contains("\"shop.user\"") && !metrics.contains("bob"), "{metrics}");
}

#[test]
fn a_call_passes_while_one_quota_has_room() {
    let (stage, _weir) = shop("[]", &[]);
    let all = || send(&stage, ["model=big", "model=small", "user=ann"].map(descriptor).into());

    assert_eq!(all()["dynamicMetadata"]["metadata"], json!({"to": "big"}));
    assert_eq!(all()["dynamicMetadata"]["metadata"], json!({"to": "small"}));
    assert_eq!(brief(&all()), "OVER_LIMIT: OVER_LIMIT 0, OVER_LIMIT 0, OK 1");
    assert_eq!(ask(&stage, "user=ann"), "OK: OK 0");
}

#[test]
fn a_descriptor_may_state_its_cost_its_limit_or_a_refund() {
    let (stage, _weir) = shop("[]", &[]);
    let ann = |field, value| brief(&send(&stage, json!([with("user=ann", field, value)])));

    assert_eq!(ann("hitsAddend", json!("2")), "OK: OK 1");
    assert_eq!(ann("hits_addend", json!(0)), "OK: OK 1");
    assert_eq!(ann("isNegativeHits", json!(true)), "OK: OK 2");
    assert_eq!(ann("limit", json!({"requestsPerUnit": 50, "unit": "YEAR"})), "OK: OK 49");
    let limit = &send(&stage, json!([descriptor("user=ann")]))["statuses"][0]["currentLimit"];
    assert_eq!(*limit, json!({"name": "everyone", "requestsPerUnit": 3, "unit": "YEAR"}));
    for bad in ["{}", r#"{"domain": "shop"}"#, r#"{"domian": "shop"}"#] {
        assert_eq!(call(stage.port, "/json", &[], Some(bad)).status, 400, "{bad}");
    }
}

#[test]
fn weirs_own_rules_count_a_call_once_beside_the_files() {
    let rules =
        "[{key: ip_address, on_missing: deny, when: {domain: shop}, limit: 1, window: 36500d}]";
    let (stage, _weir) = shop(rules, &[]);
    let descriptors = "remote_address=192.0.2.1 remote_address=192.0.2.1,x=1 user=ann";

    assert_eq!(ask(&stage, "user=ann"), "OVER_LIMIT: OVER_LIMIT 3");
    assert_eq!(ask(&stage, descriptors), "OK: OK 0, OK 0, OK 2");
    assert_eq!(ask(&stage, descriptors), "OVER_LIMIT: OVER_LIMIT 0, OVER_LIMIT 0, OK 2");
}

#[test]
fn an_edit_keeps_the_counts_and_a_broken_one_keeps_the_limits() {
    let (stage, _weir) = shop("[]", &[]);
    let shows =
        |line| eventually(line, || call(stage.port, "/metrics", &[], None).body.contains(line));
    assert_eq!(ask(&stage, "user=ann"), "OK: OK 2");

    stage.folder.write("envoy/shop.yaml", FILE.replace("unit: 3", "unit: 10"));
    shows("\nweir_rules_reloads_total 1");
    assert_eq!(ask(&stage, "user=ann"), "OK: OK 8");

    stage.folder.write("envoy/again.yaml", FILE);
    shows("\nweir_rules_broken 1");
    assert_eq!(ask(&stage, "user=ann"), "OK: OK 7");
}

#[test]
fn grpcurl_gets_decisions_failures_and_health() {
    let (stage, _weir) = shop("[]", &[("WEIR_API_TOKEN", TOKEN)]);
    let grpcurl = |method: &str, token: &str, message: Value| {
        let output = Command::new("grpcurl")
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"))
            .args(["-plaintext", "-proto", "wire.proto", "-proto", "health.proto"])
            .args(["-H", &format!("authorization: Bearer {token}"), "-d", &message.to_string()])
            .args([&format!("127.0.0.1:{}", stage.port), method])
            .output()
            .expect("grpcurl is on PATH: run scripts/test");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let check = "envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
    let two = json!({"domain": "shop", "descriptors": [with("user=ann", "hitsAddend", json!(2))]});

    assert!(grpcurl(check, "wrong", two.clone()).contains("Unauthenticated"));
    assert!(grpcurl(check, TOKEN, json!({})).contains("InvalidArgument"));
    for wanted in ["OK: OK 1", "OVER_LIMIT: OVER_LIMIT 1"] {
        assert_eq!(brief(&grpcurl(check, TOKEN, two.clone()).parse().unwrap()), wanted);
    }
    let health = |name| grpcurl("grpc.health.v1.Health/Check", "none", json!({"service": name}));
    assert!(health("ratelimit").contains("\"SERVING\""));
    assert!(health("other").contains("NotFound"));
}
