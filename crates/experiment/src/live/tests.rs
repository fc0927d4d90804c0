//! Live runs against stand-in regions whose answers depend on counts alone, never on time.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use clap::Parser;
use tokio::net::TcpListener;
use weir_client::{Check, Decision, Quota};

use super::*;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    skew: SkewArgs,
}

async fn serve(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    url
}

/// Has `global` and `regional_share` rules of 10 per 100 ms, and admits each one's limit once.
fn region(share: u64) -> Router {
    let used = Arc::new(Mutex::new([0, 0]));
    let check = move |body: String| async move {
        let check: Check = serde_json::from_str(&body).unwrap();
        let (rule, limit) = match check.endpoint.as_deref() {
            Some("/skew/global/sliding_counter") => (0, 10),
            Some("/skew/regional_share/sliding_counter") => (1, share),
            _ => return r#"{"allowed": true}"#.to_owned(),
        };
        let used = &mut used.lock().unwrap()[rule];
        *used += check.cost;
        let quota = Quota { rule: "r".into(), limit, remaining: 0, reset_ms: 1, window_ms: 100 };
        let decision =
            Decision { allowed: *used <= limit, quota: Some(quota), ..Decision::default() };
        serde_json::to_string(&decision).unwrap()
    };
    Router::new().route("/readyz", get("")).route("/v1/check", post(check))
}

async fn skew_at(regions: [Router; 3], arguments: &str) -> Result<Report, String> {
    let mut words = vec!["skew".to_owned()];
    for (name, routes) in ["us-east", "us-west", "eu-west"].into_iter().zip(regions) {
        words.push(format!("--url={name}={}", serve(routes).await));
    }
    words.extend(arguments.split_whitespace().map(String::from));
    let skew = Cli::parse_from(words).skew;
    let scenario = skew.scenario.choose().unwrap().unwrap();
    skew.measure(scenario).await.map_err(|error| error.to_string())
}

async fn skew(arguments: &str) -> Result<Report, String> {
    skew_at([5, 3, 2].map(region), arguments).await
}

#[tokio::test]
async fn every_scope_gets_the_same_arrivals_in_the_right_regions() {
    let arguments = "burst --limit 10 --window 100ms --duration 260ms --mix 20/6/4";
    let report = skew(&format!("{arguments} --scopes global,regional_share")).await.unwrap();
    let counts = |scope: usize| -> Vec<_> {
        report.scopes[scope].regions.iter().map(|one| (one.admitted, one.denied)).collect()
    };
    assert_eq!(counts(0), [(10, 10), (6, 0), (4, 0)]);
    assert_eq!(counts(1), [(5, 15), (3, 3), (2, 2)]);
}

#[tokio::test]
async fn without_a_scenario_the_regions_limit_and_window_are_used() {
    let report = skew("--scopes regional_share --duration 100ms").await.unwrap();
    assert!(report.table().contains("live · sliding_counter · 10 per 100ms"), "{}", report.table());
}

#[tokio::test]
async fn a_missing_or_different_rule_says_how_to_get_the_right_one() {
    let missing = skew("--scopes exact").await.unwrap_err();
    assert!(missing.starts_with("us-east has no rule for /skew/exact/sliding_counter."));
    let different = skew("overload --scopes regional_share").await.unwrap_err();
    assert!(different.contains("allows 10 per 100ms, but the scenario needs 100 per 1s"));
    assert!(missing.contains("--print-rules") && different.contains("--print-rules"));
}

#[tokio::test]
async fn a_region_that_is_not_ready_or_wants_a_token_is_named() {
    let with = |status, body| [region(5), Router::new().fallback((status, body)), region(2)];
    let starting = skew_at(with(StatusCode::SERVICE_UNAVAILABLE, ""), "").await.unwrap_err();
    assert!(starting.starts_with("us-west at") && starting.contains("is not ready"), "{starting}");
    let problem = r#"{"title": "Unauthorized", "status": 401, "detail": ""}"#;
    let locked = skew_at(with(StatusCode::UNAUTHORIZED, problem), "").await.unwrap_err();
    assert!(locked.contains("set WEIR_API_TOKEN"), "{locked}");
}

#[tokio::test]
async fn a_region_that_does_not_answer_says_what_to_start() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { drop(listener.accept().await) });
    let error = skew(&format!("--url eu-west={url}")).await.unwrap_err();
    assert!(error.starts_with(&format!("eu-west does not answer at {url}.")), "{error}");
    assert!(error.contains("`weir demo`"), "{error}");
}

#[tokio::test]
async fn faults_that_cannot_be_played_are_refused() {
    assert!(skew("cut").await.unwrap_err().contains("add `--cut-with scripts/region`"));
    assert!(skew("wiped-store").await.unwrap_err().contains("\"us-east store wiped\""));
}

#[tokio::test]
async fn cuts_are_played_in_order_and_healed_even_after_a_failure() {
    let scratch = tempfile::tempdir().unwrap();
    let [program, log, file] = ["program", "log", "s.yaml"].map(|name| scratch.path().join(name));
    let script = format!("#!/bin/sh\necho $@ >>{}\n[ \"$*\" != 'cut us-east' ]", log.display());
    fs::write(&program, script).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let scenario =
        "{rule: {limit: 10, window: 100ms}, scopes: [global], traffic: [burst: {size: 1}],
        faults: [{cut: eu-west, until: 20ms}, {cut: eu-west, from: 10ms, until: 30ms},
                 {cut: us-west, from: 25ms}, {cut: us-east, from: 40ms}]}";
    fs::write(&file, scenario).unwrap();

    let error = skew(&format!("{} --cut-with {}", file.display(), program.display())).await;
    assert!(error.unwrap_err().ends_with("cut us-east` failed: exit status: 1"));
    assert_eq!(
        fs::read_to_string(log).unwrap().lines().collect::<Vec<_>>(),
        [
            "cut eu-west",
            "cut us-west",
            "heal eu-west",
            "cut us-east",
            "heal us-east",
            "heal us-west"
        ]
    );
}

#[test]
fn printed_rules_hold_the_scenarios_rule() {
    let mut scenario = Scenario { scopes: vec![crate::Scope::Exact], ..Scenario::default() };
    (scenario.rule.algorithm, scenario.rule.burst) = (crate::Algorithm::TokenBucket, Some(20));
    let rules: serde_json::Value = serde_saphyr::from_str(&probe::rules_file(&scenario)).unwrap();
    let expected = serde_json::json!([{
        "name": "skew-exact-token_bucket", "endpoint": "/skew/exact/token_bucket", "key": "key",
        "limit": 100, "window": "1000ms", "algorithm": "token_bucket", "scope": "exact",
        "burst": 20, "max_wait": "500ms",
    }]);
    assert_eq!(rules, expected);
}
