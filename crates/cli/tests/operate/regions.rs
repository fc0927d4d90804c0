//! A change made in one of the demo's regions reaches the others, under every scope.

use serde_json::{Value, json};

use crate::running::{At, Running, SCOPES, eventually, id};

fn used(at: At, scope: &str) -> Value {
    at.json(&format!("inspect --rule {scope} user_id=alice"))["counters"][0]["used"].clone()
}

fn each(east: u64, west: u64, europe: u64) -> Value {
    json!({"us-east": east, "us-west": west, "eu-west": europe})
}

/// Alice uses 1, 2 and 3.
fn demo_with_usage() -> Running {
    let demo = Running::demo();
    for scope in SCOPES {
        for (cost, at) in (1..).zip(demo.regions()) {
            at.text(&format!("check /{scope} user_id=alice --cost {cost}"));
        }
    }
    demo
}

/// Waits until every region has its part of `limit` for the user.
fn await_limit(demo: &Running, scope: &str, user: &str, limit: u64) {
    for (at, share) in demo.regions().into_iter().zip([50, 30, 20]) {
        let limit = if scope == "regional_share" { limit * share / 100 } else { limit };
        eventually(&format!("{scope} has a limit of {limit}"), || {
            at.peek(scope, user)["limit"] == limit
        });
    }
}

#[test]
fn a_reset_forgives_the_usage_of_every_region() {
    let demo = demo_with_usage();
    let [east, west, _] = demo.regions();
    for scope in SCOPES {
        eventually(&format!("{scope} shows all usage"), || used(west, scope) == each(1, 2, 3));
    }
    let done = west.json("reset user_id=alice");
    assert_eq!((&done["reset"], &done["unused"]), (&json!(SCOPES), &json!([])));
    for scope in SCOPES {
        for at in demo.regions() {
            eventually(&format!("{scope} is reset"), || {
                let answer = at.peek(scope, "alice");
                answer["remaining"] == answer["limit"]
            });
        }
        eventually(&format!("{scope} shows no usage"), || used(east, scope) == each(0, 0, 0));
    }
}

#[test]
fn a_reset_counts_usage_that_only_another_region_has() {
    let demo = Running::demo();
    let [east, west, _] = demo.regions();
    for scope in SCOPES {
        east.text(&format!("check /{scope} user_id=alice"));
        eventually(&format!("{scope} shows it"), || used(west, scope) == each(1, 0, 0));
    }
    let done = west.json("reset user_id=alice");
    assert_eq!((&done["reset"], &done["unused"]), (&json!(SCOPES), &json!([])));
}

#[test]
fn an_override_changes_the_limit_everywhere_and_keeps_the_counts() {
    let demo = demo_with_usage();
    let [east, west, europe] = demo.regions();
    for scope in SCOPES {
        let set = europe.json(&format!("override set --rule {scope} user_id=alice --limit 1000"));
        await_limit(&demo, scope, "alice", 1000);
        await_limit(&demo, scope, "bob", 100);
        eventually(&format!("{scope} has its counts"), || used(east, scope) == each(1, 2, 3));
        west.text(&format!("override remove {}", id(&set)));
        await_limit(&demo, scope, "alice", 100);
    }
}

#[test]
fn an_override_holds_only_from_its_start_to_its_end() {
    let demo = Running::demo();
    let [east, _, europe] = demo.regions();
    for scope in SCOPES {
        let set = |terms| east.text(&format!("override set --rule {scope} {terms}"));
        set("user_id=later --limit 500 --start 1d");
        set("user_id=brief --limit 500 --end 2s");
        set("user_id=soon --limit 500 --start 1s --end 1d");
        set("--limit 200");
    }
    for scope in SCOPES {
        await_limit(&demo, scope, "soon", 500);
        await_limit(&demo, scope, "later", 200);
        await_limit(&demo, scope, "brief", 200);
    }
    assert_eq!(
        europe.json("override list")["overrides"].as_array().unwrap().len(),
        3 * SCOPES.len()
    );
}

#[test]
fn a_ban_shuts_one_customer_out_everywhere_until_it_is_lifted() {
    let demo = demo_with_usage();
    let [east, west, europe] = demo.regions();
    for scope in SCOPES {
        let ban = west.json(&format!("ban set --rule {scope} user_id=alice --end 1h"));
        for at in demo.regions() {
            eventually("she is banned", || at.peek(scope, "alice")["reason"] == "banned");
            assert_eq!(at.peek(scope, "bob")["allowed"], true);
        }
        europe.text(&format!("ban lift {}", id(&ban)));
        for at in demo.regions() {
            eventually("she is let in", || at.peek(scope, "alice")["allowed"] == true);
        }
        eventually(&format!("{scope} has its counts"), || used(east, scope) == each(1, 2, 3));
    }
}

#[test]
fn a_fingerprint_is_enough_to_look_up_override_and_reset_from_another_region() {
    let demo = Running::demo();
    let [east, _, europe] = demo.regions();
    east.text("check /search api_key=sk-secret --cost 2");
    east.run("check /search api_key=sk-secret");
    let throttled = || europe.json("status")["most_throttled"][0]["customer"]["api_key"].clone();
    eventually("the key is among the most throttled", || throttled().is_string());
    let fingerprint = throttled().as_str().unwrap().to_owned();
    assert_eq!(europe.json(&format!("events {fingerprint}")), europe.json("events sk-secret"));

    let inspect = || europe.json(&format!("inspect api_key={fingerprint}"));
    eventually("its usage shows", || inspect()["counters"][0]["used"] == each(2, 0, 0));
    assert_eq!(inspect()["events"][0]["customer"]["api_key"], fingerprint);

    let remaining = || east.json("check /search api_key=sk-secret --cost 0")["remaining"].take();
    europe.text(&format!("override set --rule search api_key={fingerprint} --limit 10"));
    eventually("the override is the key's", || remaining() == 8);
    europe.text(&format!("reset api_key={fingerprint}"));
    eventually("the reset is the key's", || remaining() == 10);
}
