//! Rules whose counts stay put while a test runs, and checks against them.

use serde_json::{Value, json};
use weir_api::Check;

pub const ALGORITHMS: [&str; 5] =
    ["sliding_counter", "fixed_window", "sliding_log", "token_bucket", "leaky_bucket"];

/// Counts each `user` at `/NAME`, with the fields of `more` on top. The window is so long that
/// none ends during a run, and that a bucket of 10,000 frees one unit in most of an hour.
pub fn rule(name: &str, limit: u64, more: Value) -> Value {
    let mut rule = json!({
        "name": name, "endpoint": format!("/{name}"), "key": "user", "limit": limit, "window": "365d",
    });
    rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    rule
}

/// A [`rule`] named after its scope. An `exact` one waits as long as a rule may.
pub fn scoped(scope: &str, limit: u64) -> Value {
    let mut rule = rule(scope, limit, json!({"scope": scope}));
    if scope == "exact" {
        rule["max_wait"] = json!("10s");
    }
    rule
}

/// A [`scoped`] rule for each algorithm, named after that instead.
pub fn each_algorithm(limit: u64, scope: &str) -> [Value; 5] {
    ALGORITHMS.map(|name| {
        let mut rule = scoped(scope, limit);
        (rule["name"], rule["algorithm"]) = (json!(name), json!(name));
        rule["endpoint"] = json!(format!("/{name}"));
        rule
    })
}

pub fn check(rule: &str, user: &str) -> Check<'static> {
    Check::new(format!("/{rule}")).with("user", user.to_owned())
}
