//! `/openapi.json`. Its schemas come from the types that the routes read and write.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};
use utoipa::ToSchema;
use weir_api::{Adjustment, Batch, Check, Decision, Feedback, Problem};

use super::answer;
use crate::admin::{
    BanRecord, BanSet, Bans, Events, Inspection, Override, OverrideSet, Overrides, Removed, Reset,
    Search, SetBan, SetOverride, Status, Whose,
};

pub fn route() -> Router {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
    Router::new().route("/openapi.json", get(async || answer::json(&*DOCUMENT)))
}

#[derive(Default)]
struct Description {
    paths: Value,
    schemas: BTreeMap<String, Value>,
}

fn content(kind: &str, schema: Value) -> Value {
    json!({kind: {"schema": schema}})
}

fn response(description: &str, kind: &str, schema: Value) -> Value {
    json!({"description": description, "content": content(kind, schema)})
}

impl Description {
    /// `T`'s schema. Those that it refers to are put among the components.
    fn inline<T: ToSchema>(&mut self) -> Value {
        let mut parts = Vec::new();
        T::schemas(&mut parts);
        self.schemas.extend(parts.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!(T::schema())
    }

    fn named<T: ToSchema>(&mut self) -> Value {
        let schema = self.inline::<T>();
        self.schemas.insert(T::name().into(), schema);
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }

    /// `call` is a method, a path and an operation id, with spaces between them.
    fn add(&mut self, call: &str, summary: &str, ok: Value) -> &mut Value {
        let [method, path, id] = call.split(' ').collect::<Vec<_>>()[..] else {
            unreachable!("{call} is not a method, a path and an id")
        };
        let problem = self.named::<Problem>();
        let problem =
            |description| response(description, "application/problem+json", problem.clone());
        let operation = &mut self.paths[path][method];
        *operation = json!({
            "operationId": id,
            "summary": summary,
            "tags": ["probes"],
            "responses": {"200": ok, "503": problem("The server or its store cannot do this now")},
        });
        let (tag, security) = match path.split('/').nth(1) {
            Some("v1" | "json") => ("checks", json!([{"apiToken": []}, {"tokenHeader": []}, {}])),
            Some("admin") => ("admin", json!([{"adminToken": []}, {"tokenHeader": []}])),
            _ => return operation,
        };
        (operation["tags"], operation["security"]) = (json!([tag]), security);
        operation["responses"]["4XX"] = problem("Bad input, a missing token or an unknown id");
        operation
    }

    fn json(&mut self, call: &str, summary: &str, answer: Value) -> &mut Value {
        self.add(call, summary, response("The answer", "application/json", answer))
    }

    fn read<Out: ToSchema>(&mut self, call: &str, summary: &str) -> &mut Value {
        let answer = self.named::<Out>();
        self.json(call, summary, answer)
    }

    fn post_for<In: ToSchema>(&mut self, call: &str, summary: &str, answer: Value) -> &mut Value {
        // No body is an empty object.
        let required = json!(In::schema()).get("required").is_some();
        let body = content("application/json", self.named::<In>());
        let operation = self.json(&format!("post {call}"), summary, answer);
        operation["requestBody"] = json!({"required": required, "content": body});
        operation
    }

    fn post<In: ToSchema, Out: ToSchema>(&mut self, call: &str, summary: &str) -> &mut Value {
        let answer = self.named::<Out>();
        self.post_for::<In>(call, summary, answer)
    }

    fn checks(&mut self) {
        let decision = self.named::<Decision>();
        let check =
            self.post::<Check, Decision>("/v1/check check", "Ask whether a request may pass");
        check["responses"]["429"] = response("Denied", "application/json", decision.clone());
        let results = json!({
            "type": "object",
            "required": ["results"],
            "properties": {"results": {"type": "array", "items": decision}},
        });
        self.post_for::<Batch>(
            "/v1/check/batch checkBatch",
            "Decide checks in order, each on its own",
            results,
        );
        self.post::<Check, Adjustment>(
            "/v1/refund refund",
            "Give a cost back; `rules` is required",
        );
        self.post::<Check, Adjustment>(
            "/v1/charge charge",
            "Record a cost, even past the limit; `rules` is required",
        );
        self.post_for::<Feedback>(
            "/v1/feedback feedback",
            "Tell adaptive rules how a call went",
            json!({"type": "object"}),
        );
    }

    fn proxies(&mut self) {
        let header = |(name, example)| {
            let schema = json!({"type": "string", "examples": [example]});
            json!({"name": name, "in": "header", "required": true, "schema": schema})
        };
        let headers = [
            ("X-Forwarded-Method", "POST"),
            ("X-Forwarded-Uri", "/api/v1/auth/login"),
            ("X-Forwarded-For", "203.0.113.7"),
        ];
        let with_body = response("Denied", "application/json", self.named::<Decision>());
        for (call, proxies, status, denied) in [
            ("get /v1/forward-auth forwardAuth", "Traefik and Caddy", "429", with_body),
            ("get /v1/auth-request authRequest", "nginx", "403", json!({"description": "Denied"})),
        ] {
            let summary = format!("A check in headers, for {proxies}; any method will do");
            let operation = self.add(call, &summary, json!({"description": "Allowed"}));
            operation["parameters"] = json!(headers.map(header));
            operation["responses"][status] = denied;
        }
    }

    /// Written out, because protobuf's JSON mapping is looser than the messages' types.
    fn envoy(&mut self) {
        let object = |fields| json!({"type": "object", "properties": fields});
        let list = |item| json!({"type": ["array", "null"], "items": item});
        let (text, number) =
            (json!({"type": ["string", "null"]}), json!({"type": ["integer", "string", "null"]}));
        let pairs = list(object(json!({"key": text, "value": text})));
        let limit = json!({
            "type": ["object", "null"],
            "properties": {"requestsPerUnit": number, "unit": number},
        });
        let descriptor = object(json!({
            "entries": pairs,
            "limit": limit,
            "hitsAddend": number,
            "isNegativeHits": {"type": ["boolean", "null"]},
        }));
        let request = json!({
            "type": "object",
            "description": "Envoy's RateLimitRequest. Names may also be in snake case.",
            "required": ["domain", "descriptors"],
            "properties": {
                "domain": {"type": "string", "minLength": 1},
                "descriptors": {"type": "array", "minItems": 1, "items": descriptor},
                "hitsAddend": number,
            },
            "examples": [{"domain": "edge", "descriptors": [{"entries": [{"key": "user_id", "value": "alice"}]}]}],
        });
        let code = json!({"enum": ["OK", "OVER_LIMIT"]});
        let status = object(json!({
            "code": code,
            "currentLimit": object(json!({"name": text, "requestsPerUnit": number, "unit": text})),
            "limitRemaining": number,
            "durationUntilReset": text,
        }));
        let answer = object(json!({
            "overallCode": code,
            "statuses": list(status),
            "responseHeadersToAdd": pairs,
            "dynamicMetadata": {"type": "object"},
        }));
        let summary = "Envoy's ShouldRateLimit, in JSON";
        let operation = self.json("post /json shouldRateLimit", summary, answer.clone());
        operation["requestBody"] =
            json!({"required": true, "content": content("application/json", request)});
        operation["responses"]["429"] = response("Over a limit", "application/json", answer);
    }

    fn probes(&mut self) {
        let text = || response("The answer", "text/plain", json!({"type": "string"}));
        self.add("get /healthz alive", "Whether the process is alive", text());
        self.add("get /readyz ready", "Whether it is ready for checks", text());
        self.add(
            "get /healthcheck healthcheck",
            "Readiness, as envoyproxy/ratelimit reports it",
            text(),
        )["responses"]["500"] = json!({"description": "Not ready"});
        self.add("get /metrics metrics", "Prometheus metrics", text());
    }

    fn admin(&mut self) {
        self.read::<Status>("get /admin/api/status status", "Regions, rules and recent checks")["parameters"] = json!([{
            "name": "since_ms",
            "in": "query",
            "description": "Leaves out the checks before this Unix time",
            "schema": {"type": "integer", "minimum": 0},
        }]);
        self.post::<Search, Events>(
            "/admin/api/events events",
            "Search the recent throttle events",
        );
        self.post::<Whose, Inspection>(
            "/admin/api/inspect inspect",
            "A customer's usage in each region",
        );
        self.post::<Whose, Reset>(
            "/admin/api/reset reset",
            "Forgive a customer's usage in every region",
        );
        self.read::<Overrides>(
            "get /admin/api/overrides listOverrides",
            "Overrides in force or to come",
        );
        self.read::<Bans>("get /admin/api/bans listBans", "Bans in force");
        // `Listed` refers to what it holds without naming it among its parts.
        self.named::<Override>();
        self.named::<BanRecord>();
        self.post::<SetOverride, OverrideSet>(
            "/admin/api/overrides setOverride",
            "Give a customer or a rule another limit",
        );
        self.post::<SetBan, BanSet>("/admin/api/bans setBan", "Shut a customer out");
        for (call, summary) in [
            ("delete /admin/api/overrides/{id} removeOverride", "Take an override back"),
            ("delete /admin/api/bans/{id} liftBan", "Lift a ban and clear its record"),
        ] {
            self.read::<Removed>(call, summary)["parameters"] = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}]);
        }
    }
}

fn document() -> Value {
    let mut description = Description::default();
    description.checks();
    description.proxies();
    description.envoy();
    description.probes();
    description.admin();
    let bearer = |about| json!({"type": "http", "scheme": "bearer", "description": about});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Weir", "version": env!("CARGO_PKG_VERSION")},
        "paths": description.paths,
        "components": {
            "schemas": description.schemas,
            "securitySchemes": {
                "apiToken": bearer("WEIR_API_TOKEN, if the server has one"),
                "adminToken": bearer("WEIR_ADMIN_TOKEN. Without one the server has no /admin."),
                "tokenHeader": {"type": "apiKey", "in": "header", "name": "X-Weir-Token"},
            },
        },
    })
}
