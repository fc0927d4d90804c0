use proptest::prelude::*;
use serde_json::json;
use weir_api::Check;
use weir_core::rules::{Request, address_key};

use crate::{parse, seeded};

fn matches(fields: &str, body: &serde_json::Value) -> bool {
    let (rules, body) = (
        parse(&format!("- {{name: rule, limit: 1, window: 1, {fields}}}")).unwrap(),
        body.to_string(),
    );
    let check: Check = serde_json::from_str(&body).unwrap();
    rules.positions(&Request::new(&check)).len() == 1
}

fn assert_matches(
    fields: &str,
    body: impl Fn(&str) -> serde_json::Value,
    yes: &[&str],
    no: &[&str],
) {
    for (value, expected) in
        yes.iter().map(|value| (value, true)).chain(no.iter().map(|value| (value, false)))
    {
        assert_eq!(matches(fields, &body(value)), expected, "{fields} on {value:?}");
    }
}

#[test]
fn endpoints_match_by_whole_segments() {
    let path = |path: &str| json!({"endpoint": path});
    assert_matches(
        "endpoint: /a/*",
        path,
        &["/a", "/A/", "/a/b/c", "/x/../a/b"],
        &["/ab", "/", "", "/a/.."],
    );
    assert_matches(
        "endpoint: '/p/{id}/x'",
        path,
        &["/p/1/x", "/p/%31/x?q"],
        &["/p/x", "/p/1/2/x", "/p/1/x/y"],
    );
    assert_matches("endpoint: [/a, '/{any}', /*]", path, &["/a", "/"], &[""]);
    assert_matches("endpoint: /Caf%C3%A9", path, &["/café", "/CAFÉ"], &["/cafe"]);
}

#[test]
fn get_covers_head() {
    assert_matches(
        "method: [get, Put]",
        |method| json!({"method": method}),
        &["GET", "head", "put"],
        &["POST", ""],
    );
}

#[test]
fn conditions_take_values_and_ranges() {
    let address = |address: &str| json!({"attributes": {"ip_address": address}});
    let ranges =
        "when: {ip_address: [10.0.0.0/8, '2001:db8::/32', 192.0.2.7, '::ffff:172.16.0.0/108']}";
    assert_matches(
        ranges,
        address,
        &["10.9.9.9:80", "::ffff:10.0.0.1", "2001:DB8::1", "192.0.2.7", "172.31.0.1"],
        &["11.0.0.0", "192.0.2.8", "ten", ""],
    );
    let tenant = |tenant: &str| json!({"attributes": {"tenant": tenant, "user": "admin"}});
    assert_matches(
        "unless: [{tenant: acme, user: admin}, {tenant: [007, true, 1.10]}]",
        tenant,
        &["other", "7", "1.1", ""],
        &["acme", "007", "true", "1.10"],
    );
}

#[test]
fn leading_zeros_do_not_make_another_address() {
    for padded in ["001.0.3.10", "1.000.003.010", "01.0.3.010:080", "[::ffff:001.00.3.10]:80"] {
        assert_eq!(address_key(padded), "1.0.3.10", "{padded}");
    }
    for other in ["01.2.3", "01.2.3.4.5", "01.2.3.0256", "é.01"] {
        assert_eq!(address_key(other), other);
    }
}

#[test]
fn a_named_segment_is_an_attribute_that_the_caller_cannot_replace() {
    let rules = parse(
        "- {endpoint: ['/a/{project}', '/b/c/{project}'], key: project, limit: 1, window: 1}",
    )
    .unwrap();
    let rule = &rules.all()[0];
    let key = |check: Check| rule.key(rule.key_values(&Request::new(&check)));
    assert_eq!(key(Check::new("/a/one")), key(Check::new("/b/c/ONE").with("project", "two")));
    assert_ne!(key(Check::new("/a/one")), key(Check::new("/a/two")));
}

#[test]
fn a_named_rule_applies_without_its_endpoint_but_not_against_it() {
    assert!(matches("endpoint: /a, method: POST", &json!({"rules": ["rule"]})));
    assert!(!matches("endpoint: /a", &json!({"rules": ["rule"], "endpoint": "/b"})));
}

fn normal(endpoint: &str) -> Option<String> {
    Request::new(&Check::new(endpoint)).path().map(Into::into)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_normal_path_has_nothing_left_to_resolve(endpoint in "(/|\\.|%2[eEfF]|%|[aA?#]|://|\\PC){1,16}") {
        let path = normal(&endpoint).unwrap();
        prop_assert!(path == "/" || path.starts_with('/') && path.split('/').skip(1).all(|segment| !["", ".", ".."].contains(&segment)), "{}", path);
        prop_assert_eq!(path.to_lowercase(), path);
    }

    #[test]
    fn every_spelling_of_a_path_is_that_path(segments in prop::collection::vec(("[a-z0-9_-]{1,5}", 0..5_u8), 1..5)) {
        let spell = |(segment, style): &(String, u8)| match style {
            0 => format!("//{}", segment.to_uppercase()),
            1 => format!("/./x/%2E./{segment}"),
            2 => segment.bytes().fold("/".into(), |text, byte| format!("{text}%{byte:02x}")),
            _ => format!("/{segment}"),
        };
        let plain: String = segments.iter().map(|(segment, _)| format!("/{segment}")).collect();
        prop_assert_eq!(normal(&(segments.iter().map(spell).collect::<String>() + "/?a=/..")), Some(plain));
    }
}
