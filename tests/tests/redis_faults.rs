//! One region whose Redis fails and comes back.

use serde_json::{Value, json};
use weir_api::Reason;
use weir_tests::{
    Answer, Outage, Redis, Weir, becomes, burst, check, count, eventually, rule, under_load,
};

use crate::support::{alice, counts_all_but_those_in_flight, granted_without_errors, quota};

/// A frozen Redis is only noticed when a call times out.
fn server_on(redis: &Redis, rules: &[Value], outage: Outage) -> Weir {
    let timeout = if outage == Outage::Frozen { "1s" } else { "5s" };
    Weir::alone(rules, &[("WEIR_REDIS", &redis.url()), ("WEIR_STORE_TIMEOUT", timeout)])
}

/// A rule of 10 for each `on_store_failure`, named after it, and one that blocks.
fn policies() -> Vec<Value> {
    let named = |policy| rule(policy, 10, json!({"on_store_failure": policy}));
    let blocked = rule("blocked", 0, json!({"on_store_failure": "open"}));
    ["local", "open", "closed"].map(named).into_iter().chain([blocked]).collect()
}

fn applies_each_policy_until(server: &Weir, redis_is_back: impl FnOnce()) {
    eventually("the outage is noticed", || server.used("local", "alice").is_none());
    server.wait_for_log("Redis is unavailable");
    assert!(server.is_ready());
    // Each thread finds out for itself, and a spend that it finds out with is not written back.
    burst(&[server], &check("local", "alice").costing(0), 25);
    std::thread::sleep(std::time::Duration::from_secs(2));

    assert_eq!(burst(&[server], &check("local", "alice"), 25), 10);
    assert_eq!(burst(&[server], &check("open", "alice"), 25), 25);
    assert_eq!(server.spend("closed", "alice", 1).reason, Some(Reason::StoreUnavailable));
    assert!(!server.spend("blocked", "alice", 1).allowed);
    for policy in ["local", "open", "closed"] {
        assert!(server.spend(policy, "bob", 3).degraded, "{policy}");
    }

    redis_is_back();
    server.comes_to("local", "alice", 10);
    server.comes_to("local", "bob", 3);
    server.comes_to("closed", "bob", 0);
}

fn applies_each_policy_during(outage: Outage) {
    let redis = Redis::volatile();
    let server = server_on(&redis, &policies(), outage);
    server.comes_to("local", "alice", 0);
    outage.begin(&redis);
    applies_each_policy_until(&server, || outage.end(&redis));
}

#[test]
fn each_policy_applies_while_redis_is_down() {
    applies_each_policy_during(Outage::Down);
}

#[test]
fn each_policy_applies_while_redis_is_frozen() {
    applies_each_policy_during(Outage::Frozen);
}

#[test]
fn each_policy_applies_while_redis_is_out_of_memory() {
    applies_each_policy_during(Outage::OutOfMemory);
}

#[test]
fn each_policy_applies_while_redis_is_not_up_yet() {
    let redis = Redis::volatile();
    redis.kill();
    let server = server_on(&redis, &policies(), Outage::Down);
    applies_each_policy_until(&server, || redis.start());
}

#[test]
fn the_metrics_show_an_outage_and_its_end() {
    for outage in Outage::ALL {
        let redis = Redis::volatile();
        let server = server_on(&redis, &quota(), outage);
        server.shows("weir_store_up", 1);

        outage.begin(&redis);
        assert!(server.spend("quota", "alice", 0).degraded);
        becomes(&format!("weir_store_up while Redis is {outage}"), Some(0), || {
            server.metric("weir_store_up")
        });
        outage.end(&redis);
        server.shows("weir_store_up", 1);
    }
}

#[test]
fn an_outage_under_load_fails_no_caller_and_its_usage_is_written_back() {
    for outage in Outage::ALL {
        let redis = Redis::durable();
        let server = server_on(&redis, &quota(), outage);

        let answers = under_load(&[&server, &server], alice, |load| {
            outage.begin(&redis);
            load.go_on();
            outage.end(&redis);
            server.shows("weir_store_up", 1);
        });
        assert!(count(&answers, Answer::degraded) > 50, "{outage:?}");
        counts_all_but_those_in_flight(&server, granted_without_errors(&answers));
    }
}

#[test]
fn a_spend_that_timed_out_is_not_repeated() {
    let redis = Redis::volatile();
    let server = server_on(&redis, &quota(), Outage::Frozen);
    server.comes_to("quota", "alice", 0);

    Outage::Frozen.begin(&redis);
    assert!(server.spend("quota", "alice", 100).degraded);
    server.grant("quota", "alice", 5);
    Outage::Frozen.end(&redis);

    // The first spend was waiting in Redis's socket, and the second in the server.
    server.shows("weir_written_back_total", 1);
    server.comes_to("quota", "alice", 105);
}

#[test]
fn script_flush_goes_unnoticed() {
    let redis = Redis::volatile();
    let server = Weir::alone(&quota(), &[("WEIR_REDIS", &redis.url())]);

    let answers = under_load(&[&server, &server], alice, |load| {
        for _ in 0..3 {
            redis.tell("SCRIPT FLUSH");
            load.go_on();
        }
    });
    assert_eq!(count(&answers, Answer::degraded), 0);
    assert_eq!(server.used("quota", "alice"), Some(granted_without_errors(&answers)));
}

#[test]
fn a_primary_demoted_under_open_connections_fails_no_caller_and_loses_nothing() {
    let primary = Redis::volatile();
    let replica = Redis::with(&format!("replicaof 127.0.0.1 {}", primary.port));
    let server = Weir::alone(&quota(), &[("WEIR_REDIS", &primary.url())]);
    let hand_over = |from: &Redis, to: &Redis| {
        eventually("the replica is in step", || from.has_replica());
        from.tell("FAILOVER");
        eventually("the replica has taken over", || to.has_replica());
    };

    let answers = under_load(&[&server, &server], alice, |load| {
        hand_over(&primary, &replica);
        load.go_on();
        hand_over(&replica, &primary);
    });
    assert!(count(&answers, Answer::degraded) > 50);
    counts_all_but_those_in_flight(&server, granted_without_errors(&answers));
}

#[test]
fn a_busy_redis_is_not_taken_for_a_failed_one() {
    let redis = Redis::volatile();
    let server = Weir::alone(&quota(), &[("WEIR_REDIS", &redis.url())]);

    let answers = under_load(&[&server, &server], alice, |_| {
        for round in 0..10 {
            let crowd = (0..1000).map(|user| check("quota", &format!("{round}-{user}")));
            assert!(server.batch(crowd).iter().all(|decision| !decision.degraded));
            redis.tell("CLIENT PAUSE 50");
        }
    });
    assert_eq!(count(&answers, Answer::degraded), 0);
    assert_eq!(server.used("quota", "alice"), Some(granted_without_errors(&answers)));
}
