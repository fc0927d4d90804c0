//! The rules that a server is given, and the requests that are sent to it.

use serde_json::{Value, json};

pub const ENDPOINT: &str = "/api/messages";
const KEYS: usize = 10_000;
/// So long that no count ends, and no bucket empties, between two visits to a key.
const WINDOW_SECONDS: u64 = 86_400;

/// One way to ask a server for decisions.
#[derive(Clone, Copy)]
pub struct Api {
    pub checks_per_call: usize,
    /// The whole HTTP request for these keys.
    request: fn(&Workload, &[usize]) -> String,
}

pub const CHECK_PATH: &str = "/v1/check";
pub const BATCH_PATH: &str = "/v1/check/batch";

pub const CHECK: Api = Api::single(|load, keys| post(CHECK_PATH, (load.check)(keys[0])));

pub const BATCH: Api = Api {
    checks_per_call: 100,
    request: |load, keys| {
        let checks: Value = keys.iter().copied().map(load.check).collect();
        post(BATCH_PATH, json!({"checks": checks}))
    },
};

/// What a proxy sends for the plain check. Its load must be [`Workload::behind_proxy`].
pub const FORWARD_AUTH: Api = Api::single(|_, keys| {
    format!(
        "GET /v1/forward-auth HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Forwarded-Method: GET\r\n\
         X-Forwarded-Uri: {ENDPOINT}\r\nX-Forwarded-For: 192.0.2.1\r\nX-User: {}\r\n\r\n",
        user(keys[0])
    )
});

/// It asks for no rate limit headers, which spares Limitador work that Weir always does.
pub const LIMITADOR: Api = Api::single(|_, keys| {
    let values = json!({"user_id": user(keys[0])});
    post("/check_and_report", json!({"namespace": ENDPOINT, "values": values, "delta": 1}))
});

pub const THROTTLECRAB: Api = Api::single(|Workload { limit, .. }, keys| {
    let (key, period) = (user(keys[0]), WINDOW_SECONDS);
    let body = json!({"key": key, "max_burst": limit, "count_per_period": limit, "period": period});
    post("/throttle", body)
});

impl Api {
    const fn single(request: fn(&Workload, &[usize]) -> String) -> Self {
        Self { checks_per_call: 1, request }
    }

    /// Requests that visit every key once.
    pub fn requests(self, load: &Workload) -> Vec<String> {
        let keys: Vec<usize> = (0..load.keys).collect();
        keys.chunks(self.checks_per_call).map(|keys| (self.request)(load, keys)).collect()
    }
}

fn post(path: &str, body: Value) -> String {
    let body = body.to_string();
    format!(
        "POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub fn user(key: usize) -> String {
    format!("user-{key:07}")
}

/// `object`, with the fields of `changes` in place of its own.
pub fn with(mut object: Value, changes: &Value) -> Value {
    for (name, value) in changes.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}

#[derive(Clone)]
pub struct Workload {
    pub keys: usize,
    pub limit: u64,
    /// Weir's rules, each as its differences from the plain rule.
    pub rules: Vec<Value>,
    /// The body of Weir's check for a key.
    pub check: fn(usize) -> Value,
    pub variables: &'static [(&'static str, &'static str)],
}

impl Workload {
    /// One rule with every default, and a limit that the load does not reach.
    pub fn plain() -> Self {
        Self {
            keys: KEYS,
            limit: 100_000,
            rules: vec![json!({})],
            check: |key| json!({"endpoint": ENDPOINT, "attributes": {"user_id": user(key)}}),
            variables: &[],
        }
    }

    pub fn sized(keys: usize, limit: u64) -> Self {
        Self { keys, limit, ..Self::plain() }
    }

    /// The warm-up spends the limit, and all that follows is denied.
    pub fn flood() -> Self {
        Self { limit: 1, ..Self::plain() }
    }

    pub fn behind_proxy() -> Self {
        Self { variables: &[("WEIR_HEADER_ATTRIBUTES", "X-User=user_id")], ..Self::plain() }
    }

    pub fn with_rule(self, field: &str, value: &str) -> Self {
        Self { rules: vec![json!({field: value})], ..self }
    }

    /// A rule for each key, so that the load visits them all.
    pub fn many_rules() -> Self {
        fn endpoint(key: usize) -> String {
            format!("/api/service-{}/call-{}", key / 100, key % 100)
        }
        let rule = |key| json!({"name": format!("rule-{key}"), "endpoint": endpoint(key)});
        Self {
            rules: (0..KEYS).map(rule).collect(),
            check: |key| json!({"endpoint": endpoint(key), "attributes": {"user_id": user(key)}}),
            ..Self::plain()
        }
    }

    pub fn stacked() -> Self {
        Self {
            rules: vec![
                json!({}),
                json!({"name": "address", "key": "ip_address"}),
                json!({"name": "tenant", "key": "tenant", "limit": 1_000_000_000}),
            ],
            check: |key| {
                let attributes = json!({
                    "user_id": user(key),
                    "ip_address": format!("10.0.{}.{}", key / 256, key % 256),
                    "tenant": format!("tenant-{}", key % 100),
                });
                json!({"endpoint": ENDPOINT, "attributes": attributes})
            },
            ..Self::plain()
        }
    }

    /// The plain load, on a server that uses other features for other endpoints.
    pub fn everything_on() -> Self {
        let features = [
            ("when", json!({"when": {"plan": ["free", "trial"]}})),
            ("unless", json!({"unless": [{"ip_address": "10.0.0.0/8"}, {"user_id": ["partner"]}]})),
            ("tiers", json!({"tiers": {"by": "plan", "limits": {"pro": 1_000_000}}})),
            ("shadow", json!({"shadow": true})),
            ("calendar", json!({"window": "month", "timezone": "Europe/Paris"})),
        ];
        let mut load =
            Self { variables: &[("WEIR_ADMIN_TOKEN", "only-for-a-benchmark")], ..Self::plain() };
        load.rules.extend(features.map(|(name, fields)| {
            with(fields, &json!({"name": name, "endpoint": format!("/api/{name}/{{id}}/*")}))
        }));
        load
    }

    pub fn weir_rules(&self) -> Value {
        let plain = json!({
            "name": "messages",
            "endpoint": ENDPOINT,
            "key": "user_id",
            "limit": self.limit,
            "window": WINDOW_SECONDS,
        });
        self.rules.iter().map(|changes| with(plain.clone(), changes)).collect()
    }

    /// A namespace selects the limit for less than a condition would, and an `id` makes Limitador
    /// use its short, binary keys.
    pub fn limitador_limits(&self) -> Value {
        json!([{
            "id": "messages",
            "namespace": ENDPOINT,
            "max_value": self.limit,
            "seconds": WINDOW_SECONDS,
            "conditions": [],
            "variables": ["descriptors[0].user_id"],
        }])
    }

    pub fn check_costing(&self, key: usize, cost: u64) -> Value {
        with((self.check)(key), &json!({"cost": cost}))
    }
}
