//! envoyproxy/ratelimit's files, as limits that regions share.

use serde_json::{Value, json};
use weir_tests::{Scratch, Weir, World, becomes};

const FILE: &str = "
domain: shop
descriptors:
  - key: customer
    rate_limit: {unit: year, requests_per_unit: 10}
";

/// The status, and what is left.
fn hit(server: &Weir, hits: u64) -> (u16, u64) {
    let descriptor =
        json!({"entries": [{"key": "customer", "value": "alice"}], "hitsAddend": hits});
    let call = json!({"domain": "shop", "descriptors": [descriptor]});
    let answer = server.post("/json").json(&call).send().unwrap();
    let (status, body) = (answer.status().as_u16(), answer.json::<Value>().unwrap());
    (status, body["statuses"][0]["limitRemaining"].as_u64().unwrap_or(0))
}

#[test]
fn a_limit_in_an_envoy_file_is_global() {
    let (dir, mut world) = (Scratch::default(), World::planned(&[]));
    world.settings["envoy_config"] = json!(dir.write("shop.yaml", FILE));
    let world = world.started();
    let [first, second, third] = world.three();

    assert_eq!(hit(&first.server, 7), (200, 3));
    becomes("what another region has left", (200, 3), || hit(&second.server, 0));
    assert_eq!(hit(&second.server, 3), (200, 0));
    becomes("the third region's answer", (429, 0), || hit(&third.server, 0));
}
