//! What the two proxy routes make of headers.

use crate::stage::{Stage, call};

const RULES: &str = "[{key: ip_address, limit: 1, window: 36500d}]";
const REQUEST: [&str; 2] = ["X-Forwarded-Method: GET", "X-Forwarded-Uri: /"];

fn ask(stage: &Stage, route: &str, headers: &[&str]) -> u16 {
    call(stage.port, route, &[&REQUEST, headers].concat(), None).status
}

#[test]
fn the_client_is_the_rightmost_address_that_is_not_trusted() {
    let stage = Stage::default();
    let _weir = stage.weir(RULES, &[("WEIR_TRUSTED_PROXIES", "10.0.0.0/8, 192.0.2.9")]);
    let from = |hops| ask(&stage, "/v1/forward-auth", &[&format!("X-Forwarded-For: {hops}")]);

    assert_eq!(from("203.0.113.1, 10.0.0.1"), 200);
    assert_eq!(from("203.0.113.2, 203.0.113.1, 192.0.2.9:443, 10.0.0.2"), 429);
    assert_eq!(from("203.0.113.1, 203.0.113.2, 10.0.0.1"), 200);
    let two_lines = ["X-Forwarded-For: 203.0.113.3", "X-Forwarded-For: 203.0.113.1"];
    assert_eq!(ask(&stage, "/v1/auth-request?x=1", &two_lines), 403);
}

#[test]
fn a_call_that_no_proxy_described_spends_nothing() {
    let stage = Stage::default();
    let _weir = stage.weir(RULES, &[("WEIR_HEADER_ATTRIBUTES", "X-User=user")]);
    let (route, address) = ("/v1/forward-auth", "X-Forwarded-For: 203.0.113.1");

    assert_eq!(call(stage.port, route, &["Origin: https://page.example"], None).status, 400);
    assert_eq!(ask(&stage, route, &[]), 400);
    assert_eq!(ask(&stage, route, &[address, "X-User: a", "X-User: b"]), 400);
    assert_eq!(ask(&stage, route, &[address]), 200);
}

#[test]
fn the_token_guards_every_route_that_spends() {
    let stage = Stage::default();
    let _weir = stage.weir(RULES, &[("WEIR_API_TOKEN", "right")]);

    for route in ["/v1/forward-auth", "/v1/auth-request", "/json"] {
        assert_eq!(call(stage.port, route, &["X-Weir-Token: wrong"], Some("{}")).status, 401);
    }
    assert_eq!(call(stage.port, "/healthcheck", &[], None).body, "OK");
}
