//! Settings that would silently spoil the counts, and so must be reported.

use serde_json::{Value, json};
use weir_tests::{Redis, Region, Weir, World, rule};

use crate::support::quota;

/// The gauge of one disagreement with `peer`, or all of them if `about` is empty.
pub fn disagreement(peer: &Region, about: &str) -> String {
    format!("weir_replication_disagreement{{peer=\"{}\",about=\"{about}", peer.name)
}

/// One region starts with an `edit` to its settings and rules, and is then put right.
fn is_reported_until_mended(about: &str, edit: impl FnOnce(&Region, &mut Value, &mut Vec<Value>)) {
    let world = World::planned(&quota());
    let [usual, _, odd] = world.three();
    let (mut settings, mut rules) = (world.settings.clone(), world.rules.clone());
    edit(odd, &mut settings, &mut rules);
    world.configure();
    odd.configure(&settings, &rules);
    world.regions.iter().for_each(Region::start);

    for (region, peer) in [(usual, odd), (odd, usual)] {
        region.replicator.shows(&disagreement(peer, about), 1);
        region.replicator.shows(&disagreement(peer, ""), 1);
        region.replicator.wait_for_log(&format!(
            "a peer disagrees with this region peer=\"{}\" about=\"{about}\"",
            peer.name
        ));
    }
    world.configure();
    odd.restart();
    usual.replicator.shows(&disagreement(odd, ""), 0);
    usual.replicator.wait_for_log("a peer agrees with this region again");
}

#[test]
fn different_rules_are_reported() {
    is_reported_until_mended("rules", |_, _, rules| rules[0] = rule("quota", 5, json!({})));
}

#[test]
fn different_shares_are_reported() {
    is_reported_until_mended("shares", |odd, settings, _| {
        settings["regions"][&odd.name]["share"] = json!(90);
    });
}

#[test]
fn different_key_secrets_are_reported() {
    is_reported_until_mended("key_secret", |_, settings, _| settings["key_secret"] = json!("own"));
}

#[test]
fn a_redis_that_evicts_is_reported() {
    let redis = Redis::with("maxmemory 100mb");
    let server = Weir::alone(&quota(), &[("WEIR_REDIS", &redis.url())]);
    server.shows("weir_store_up", 1);
    assert_eq!(server.metric("weir_store_evicts"), Some(0));

    redis.tell("CONFIG SET maxmemory-policy allkeys-lru");
    server.shows("weir_store_evicts", 1);
    server.wait_for_log("set maxmemory-policy to noeviction");

    redis.tell("CONFIG SET maxmemory-policy noeviction");
    server.shows("weir_store_evicts", 0);
}
