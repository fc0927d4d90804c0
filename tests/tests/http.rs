//! Answers, headers and bad input.

use reqwest::blocking::Response;
use serde_json::{Value, json};
use weir_tests::{Weir, check, rule};

use crate::support::is_refused;

fn header<'a>(answer: &'a Response, name: &str) -> Option<&'a str> {
    answer.headers().get(name).map(|value| value.to_str().unwrap())
}

/// Its one rule counts every check, whatever else that says.
fn server() -> Weir {
    Weir::alone(&[json!({"name": "all", "limit": 100, "window": "365d"})], &[])
}

#[test]
fn headers_say_what_the_body_says_whether_allowed_or_not() {
    let server =
        Weir::alone(&[rule("daily", 2, json!({"window": "24h", "algorithm": "sliding_log"}))], &[]);

    for (status, remaining) in [(200, "1"), (200, "0"), (429, "0")] {
        let answer = server.post("/v1/check").json(&check("daily", "alice")).send().unwrap();
        assert_eq!(answer.status(), status);
        let reset = header(&answer, "ratelimit-reset").unwrap().to_owned();
        let state = format!("\"daily\";r={remaining};t={reset}");
        for (name, value) in [
            ("ratelimit-limit", Some("2")),
            ("ratelimit-remaining", Some(remaining)),
            ("ratelimit-policy", Some("\"daily\";q=2;w=86400")),
            ("ratelimit", Some(&state)),
            ("retry-after", (status == 429).then_some(&reset)),
        ] {
            assert_eq!(header(&answer, name), value, "{name}");
        }
        let body: Value = answer.json().unwrap();
        assert_eq!(body["reset_ms"].as_u64().unwrap().div_ceil(1000).to_string(), reset);
    }
}

#[test]
fn a_check_that_no_rule_matches_is_allowed_and_has_no_headers() {
    let server = Weir::alone(&[rule("quota", 0, json!({}))], &[]);

    let answer = server.post("/v1/check").body(r#"{"endpoint": "/other"}"#).send().unwrap();
    assert_eq!(header(&answer, "ratelimit"), None);
    assert_eq!(answer.json::<Value>().unwrap(), json!({"allowed": true}));
}

#[test]
fn bad_input_is_refused_by_the_name_of_its_field_and_charges_nothing() {
    let server = server();

    for (body, naming) in [
        (r#"{"cost": -1}"#, "cost"),
        (r#"{"cost": 1.5}"#, "cost"),
        (r#"{"cost": "2"}"#, "cost"),
        (r#"{"cost": 1e15}"#, "cost"),
        (r#"{"cost": 1, "cost": 2}"#, "cost"),
        (r#"{"endpoint": 7}"#, "endpoint"),
        (r#"{"method": []}"#, "method"),
        (r#"{"attributes": []}"#, "attributes"),
        (r#"{"attributes": {"user": {}}}"#, "user"),
        (r#"{"atributes": {}}"#, "atributes"),
        ("[]", "object"),
        (r#"{"cost": 1"#, "JSON"),
    ] {
        is_refused(server.post("/v1/check").body(body), 400, naming);
    }
    assert_eq!(server.used("all", "alice"), Some(0));
}

#[test]
fn one_bad_check_refuses_its_whole_batch() {
    let server = server();

    let batch = json!({"checks": [{"cost": 1}, {"cost": -1}]});
    is_refused(server.post("/v1/check/batch").json(&batch), 400, "checks: 1: cost");
    assert_eq!(server.used("all", "alice"), Some(0));
}

#[test]
fn a_batch_decides_each_check_on_its_own_in_order() {
    let decisions = server().batch([60, 60, 40].map(|cost| check("all", "alice").costing(cost)));

    let allowed: Vec<bool> = decisions.iter().map(|decision| decision.allowed).collect();
    assert_eq!(allowed, [true, false, true]);
}

#[test]
fn a_wrong_path_or_method_is_a_problem() {
    let server = server();

    is_refused(server.post("/v2/check"), 404, "/v1/check");
    is_refused(server.get("/v1/check"), 405, "method");
}
