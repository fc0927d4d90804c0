//! What the commands print, and how they fail.

use serde_json::json;

use crate::running::{
    At, RULES, Running, TOKEN, assert_has, eventually, free_ports, id, run, weir,
};

#[test]
fn check_says_what_is_left_and_exits_with_3_when_denied() {
    let server = Running::server(&mut weir(), &[]);
    let at = server.at();
    assert_has(
        &at.text("check /global user_id=alice --cost 99"),
        "Allowed. global has 1 left of 100 per",
    );
    let denied = at.run("check /global user_id=alice --cost 2");
    assert_eq!(denied.code, 3);
    assert_has(&denied.out, "Denied: over limit.");
    assert_eq!(at.text("check /elsewhere"), "Allowed. No rule applies.\n");
    assert_has(&at.text("check /global"), "Skipped for lack of an attribute: global.");
    assert_eq!(at.json("check /global user_id=alice --rule search"), json!({"allowed": true}));
}

#[test]
fn status_shows_regions_rules_and_the_most_throttled() {
    let demo = Running::demo();
    let [east, _, europe] = demo.regions();
    east.run("check /global user_id=alice --cost 101");
    eventually("another region shows the denial", || {
        let status = europe.text("status");
        status.contains("\nuser_id=alice global 1\n") && status.matches(" ok\n").count() == 3
    });
    let status = europe.text("status");
    assert_has(&status, "Seen from eu-west, whose store is up.");
    assert_has(&status, "\nus-east 50 1 ");
    assert_has(
        &status,
        "rollover 25; tiers by plan: pro 1,000; scaled by trust; bans for 10m after 20 denials; adaptive, now 50\n",
    );
}

#[test]
fn status_lists_only_those_rules_for_skew_that_are_in_use() {
    let rules = "- {name: daily, limit: 9, window: 24h}
- {name: skew-busy, endpoint: /busy, limit: 9, window: 1}
- {name: skew-idle, endpoint: /idle, limit: 9, window: 1}";
    let demo = Running::demo_with(&mut weir(), rules, &[]);
    assert_has(&demo.at().text("check /busy --rule daily"), "of 9 per 1d.");
    demo.at().text("check /busy");
    eventually("the busy rule shows", || demo.at().text("status").contains("\nskew-busy "));
    let status = demo.at().text("status");
    assert!(!status.contains("skew-idle"), "{status}");
    assert_has(&status, "Idle rules for `weir skew`, which --json lists: 1.");
}

#[test]
fn a_misspelt_scenario_is_answered_with_all_that_the_command_can_run() {
    assert_has(&run(weir().args(["simulate", "adaptiv"])).err, ", adaptive\n");
    assert!(!run(weir().args(["skew", "adaptiv"])).err.contains("adaptive"));
}

#[test]
fn lists_show_what_was_set_until_it_is_taken_back() {
    let server = Running::server(&mut weir(), &[]);
    let at = server.at();
    let set = at.json("override set --rule global user_id=alice --limit 10_000 --start 2099-01-01T10:00:00+01:00 --end 2h --reason sale");
    let row = "global user_id=alice 10,000 2099-01-01T09:00:00Z 2099-01-01T11:00:00Z sale";
    assert_eq!(
        at.text("override list"),
        format!("ID RULE CUSTOMER LIMIT STARTS ENDS REASON\n{} {row}\n", id(&set))
    );
    assert_has(&at.text("inspect user_id=alice"), row);
    assert_has(&at.run(&format!("ban lift {}", id(&set))).err, "there is no ban with that id");
    at.text(&format!("override remove {}", id(&set)));
    assert_eq!(at.text("override list"), "No overrides.\n");

    let ban = at.json("ban set --rule global user_id=bob --end 2099-01-01T00:00:00Z");
    assert_has(&at.text("ban list"), "global user_id=bob 2099-01-01T00:00:00Z");
    at.text(&format!("ban lift {}", id(&ban)));
    assert_eq!(at.text("ban list"), "No bans.\n");
}

#[test]
fn a_reset_says_where_there_was_nothing_to_reset() {
    let server = Running::server(&mut weir(), &[]);
    let at = server.at();
    at.text("check /global user_id=alice");
    at.text("check /per_region user_id=alice");
    assert_eq!(
        at.text("reset user_id=alice"),
        "Reset under global, per_region. Nothing to reset under exact, regional_share.\n"
    );
    assert_eq!(
        at.text("reset user_id=alice"),
        "Nothing to reset under global, exact, regional_share, per_region.\n"
    );
}

#[test]
fn a_ban_outlasts_a_reset_and_is_lifted_by_the_customers_attributes() {
    let server = Running::server(&mut weir(), &[]);
    let at = server.at();
    for rule in ["global", "exact", "per_region"] {
        at.text(&format!("ban set --rule {rule} user_id=alice --end 1d"));
    }
    at.text("ban set --rule global user_id=bob --end 1d");
    assert_has(
        &at.text("reset user_id=alice --rule exact"),
        "still banned under exact; `weir ban lift`",
    );
    assert_eq!(at.text("ban lift user_id=alice --rule exact"), "Lifted the ban under exact.\n");
    assert_eq!(
        at.text("ban lift user_id=alice"),
        "Lifted the ban under global.\nLifted the ban under per_region.\n"
    );
    assert_eq!(at.peek("global", "alice")["allowed"], true);
    assert_eq!(at.peek("global", "bob")["reason"], "banned");
    let again = at.run("ban lift user_id=alice");
    assert_eq!(again.code, 1);
    assert_has(&again.err, "there is no such ban");
}

#[test]
fn inspect_says_why_a_limit_is_not_the_rules() {
    let rules = "- {name: scaled, key: user_id, limit: 100, window: 10000d, scale_by: trust}";
    let demo = Running::demo_with(&mut weir(), rules, &[]);
    demo.at().text("check / user_id=alice trust=0.1");
    let shown = demo.at().text("inspect user_id=alice");
    assert_has(&shown, "user_id=alice 10 per");
    assert_has(
        &shown,
        "scaled: The rule's limit is 100; this one depends on their trust (scale_by).",
    );
    assert_eq!(demo.at().json("inspect user_id=bob")["counters"][0]["limit_note"], json!(null));
}

#[tokio::test]
async fn a_server_without_the_admin_token_says_what_turns_the_page_on() {
    let server = Running::server(weir().env_clear(), &[]);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for path in ["/admin", "/admin/", "/admin/api/status"] {
        let answer = client.get(server.at().url() + path).send().await.unwrap();
        assert_eq!(answer.status(), 404);
        assert_has(&answer.text().await.unwrap(), "WEIR_ADMIN_TOKEN");
    }
}

#[test]
fn a_scheduled_override_leaves_the_one_in_force_and_a_replaced_one_is_named() {
    let server = Running::server(&mut weir(), &[]);
    let at = server.at();
    let set = "override set --rule global user_id=alice --limit";
    at.text(&format!("{set} 200"));
    let later = at.json(&format!("{set} 300 --start 2099-01-01T00:00:00Z"));
    assert_eq!(later["replaced"], json!(null));
    assert_eq!(at.peek("global", "alice")["limit"], 200);

    assert_has(&at.text(&format!("{set} 250")), "It replaces the override of 200 with no end.");
    let limits = || {
        let listed =
            at.json("inspect --rule global user_id=alice")["counters"][0]["overrides"].take();
        listed.as_array().unwrap().iter().map(|each| each["limit"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(limits(), [250, 300]);
    at.text(&format!("override remove {}", id(&later)));
    assert_eq!(limits(), [250]);
}

#[test]
fn events_keep_the_denials_that_brought_a_ban_apart_from_those_during_it() {
    let rules = "- {key: u, limit: 1, window: 365d, ban: {after: 5, within: 365d, for: 1h}}";
    let demo = Running::demo_with(&mut weir(), rules, &[]);
    let at = demo.at();
    for _ in 0..8 {
        at.run("check / u=alice");
    }
    let denials = |reason: &str| -> u64 {
        let found = at.json("events");
        let events = found["events"].as_array().unwrap().iter();
        events
            .filter(|event| event["reason"] == reason)
            .filter_map(|event| event["denials"].as_u64())
            .sum()
    };
    eventually("every denial is in an event", || denials("over_limit") + denials("banned") == 7);
    assert_eq!([denials("over_limit"), denials("banned")], [5, 2]);
}

#[test]
fn a_customers_text_cannot_steer_the_terminal_and_a_long_one_is_found_as_shown() {
    let server = Running::server(&mut weir(), &[]);
    let (at, long) = (server.at(), "x".repeat(300));
    at.run("check /global user_id=a\u{1b}[2Jb --cost 101");
    at.text(&format!("check /global user_id={long} --cost 100"));
    at.run(&format!("check /global user_id={long}"));
    eventually("both are events", || at.json("events")["events"][1].is_object());
    assert_has(&at.text("events"), "user_id=a [2Jb /global cost exceeds limit");
    let found = at.json(&format!("inspect --rule global user_id={}", &long[..256]));
    assert_eq!(found["counters"][0]["remaining"], 0);
}

#[test]
fn errors_say_what_to_do_next() {
    let server = Running::server(&mut weir(), &[]);
    let at = server.at();
    for (line, advice) in [
        ("inspect alice", "write it as user_id=alice"),
        ("check user_id=alice", "the request's path comes first"),
        ("inspect colour=red", "`weir status` shows each rule's key"),
        ("reset colour=red --json", "`weir status` shows each rule's key"),
        ("reset --rule global", "the rule counts by user_id"),
        ("reset --rule nothing", "`weir status` lists the rules"),
        ("inspect api_key=fp:000000000000", "give the value itself"),
        ("override set --rule global --limit 5 user_id=", "needs a name and a value"),
        ("override set --rule global --limit 5 --end tomorrow", "or a duration such as 2h"),
        ("override remove ../bans", "`list` shows them"),
    ] {
        let ran = at.run(line);
        assert_eq!((ran.code, &*ran.out), (2, ""), "{line}");
        assert_has(&ran.err, advice);
    }
    assert_has(
        &run(at.command("status").env_remove("WEIR_ADMIN_TOKEN")).err,
        "set WEIR_ADMIN_TOKEN",
    );
    assert_has(
        &run(at.command("status").env("WEIR_ADMIN_TOKEN", "other")).err,
        "the server refused",
    );
    assert_has(
        &run(at.command("status").env("WEIR_ADMIN_TOKEN", "")).err,
        "WEIR_ADMIN_TOKEN is empty",
    );
    assert_has(&At(free_ports()).run("status").err, "give --url or WEIR_URL");

    let api_token = "api-token-of-the-tests";
    let guarded = Running::server(weir().env_clear().env("WEIR_API_TOKEN", api_token), &[]);
    assert_has(&guarded.at().run("status").err, "start the check server with WEIR_ADMIN_TOKEN");
    assert_has(&guarded.at().run("check /global").err, "set WEIR_API_TOKEN");
    assert_eq!(run(guarded.at().command("check /global").env("WEIR_API_TOKEN", api_token)).code, 0);
}

#[tokio::test]
async fn the_description_has_the_routes_of_envoys_service_and_an_example_that_works() {
    let server = Running::server(&mut weir(), &[]);
    let (client, url) = (reqwest::Client::builder().no_proxy().build().unwrap(), server.at().url());
    let document = client.get(format!("{url}/openapi.json")).send().await.unwrap();
    let paths = document.json::<serde_json::Value>().await.unwrap()["paths"].take();
    assert_eq!(paths["/healthcheck"]["get"]["operationId"], "healthcheck");
    let body = &paths["/json"]["post"]["requestBody"]["content"]["application/json"];
    let call = client.post(format!("{url}/json")).json(&body["schema"]["examples"][0]);
    let answer: serde_json::Value = call.send().await.unwrap().json().await.unwrap();
    assert_eq!(answer["overallCode"], "OK");

    for descriptor in [json!([]), json!({"entries": [["a", "b"]]}), json!({"limit": [1, 1]})] {
        let body = json!({"domain": "edge", "descriptors": [descriptor]});
        let refused = client.post(format!("{url}/json")).json(&body).send().await.unwrap();
        assert_has(&refused.text().await.unwrap(), "expected an object");
    }
}

#[tokio::test]
async fn an_empty_value_does_not_make_an_override_everyones() {
    let server = Running::server(&mut weir(), &[]);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let body = json!({"rule": "global", "attributes": {"user_id": ""}, "limit": 0});
    let call = client.post(server.at().url() + "/admin/api/overrides").bearer_auth(TOKEN);
    assert_eq!(call.json(&body).send().await.unwrap().status(), 400);
}

#[test]
fn the_demo_prints_only_a_token_that_it_made_up_and_sends_traffic_only_if_asked() {
    let quiet = Running::demo();
    assert!(!quiet.log().contains(TOKEN));

    let busy = Running::demo_with(weir().env_clear(), RULES, &["--traffic"]);
    let (log, link) = (busy.log(), busy.at().url() + "/admin#token=");
    let token = log.split_once(&link).unwrap().1.lines().next().unwrap();
    eventually("the traffic is throttled", || {
        run(busy.at().command("status").env("WEIR_ADMIN_TOKEN", token))
            .out
            .contains("user_id=user-1001")
    });
    assert_eq!(quiet.at().json("status")["checks"], json!([]));
}
