//! Two servers on one Redis.

use crate::running::{Running, assert_has, eventually, id, weir};

fn url(redis: &Running) -> String {
    format!("redis://127.0.0.1:{}", redis.port)
}

fn server(redis: &Running) -> Running {
    let mut weir = weir();
    // A busy machine must not pass for an outage.
    weir.env("WEIR_STORE_TIMEOUT", "5s").env("WEIR_SECRET_ATTRIBUTES", "tenant");
    Running::server(&mut weir, &["--redis", &url(redis)])
}

fn tell(redis: &Running, command: &str) {
    let mut connection = redis::Client::open(url(redis)).unwrap().get_connection().unwrap();
    redis::cmd(command).exec(&mut connection).unwrap();
}

fn has_changes(server: &Running) -> bool {
    let peek = |user| server.at().peek("global", user);
    peek("alice")["limit"] == 500
        && peek("bob")["reason"] == "banned"
        && peek("carol")["limit"] == 100
}

#[test]
fn changes_reach_the_other_server_and_survive_restarts_and_a_wipe() {
    let redis = Running::redis();
    let (first, second) = (server(&redis), server(&redis));
    first.at().text("check /global user_id=alice --cost 40");
    first.at().text("override set --rule global user_id=alice --limit 500 --end 1d");
    first.at().text("ban set --rule global user_id=bob --end 1d");
    let mistake = first.at().json("override set --rule global user_id=carol --limit 1");
    eventually("the other server lists it", || second.at().text("override list").contains("carol"));
    second.at().text(&format!("override remove {}", id(&mistake)));
    eventually("both have the changes", || has_changes(&first) && has_changes(&second));

    drop((first, second));
    let restarted = server(&redis);
    assert!(has_changes(&restarted));
    assert_eq!(restarted.at().peek("global", "alice")["remaining"], 460);

    tell(&redis, "FLUSHALL");
    let newcomer = server(&redis);
    eventually("Redis has the changes again", || has_changes(&newcomer));
}

#[test]
fn a_reset_on_one_server_lets_a_customer_in_on_the_other() {
    let redis = Running::redis();
    let (first, second) = (server(&redis), server(&redis));
    first.at().text("check /global user_id=alice --cost 100");
    assert_eq!(first.at().run("check /global user_id=alice").code, 3);
    eventually("the servers share events", || second.at().text("events alice").contains("100/100"));
    second.at().text("reset --rule global user_id=alice");
    eventually("she is let in", || first.at().run("check /global user_id=alice").code == 0);
}

#[test]
fn changes_are_logged_and_secrets_appear_only_as_fingerprints() {
    let redis = Running::redis();
    let server = server(&redis);
    let at = server.at();
    at.run("check /search?key=hush-1 api_key=hush-1 --cost 3");
    at.run("check /flexible tenant=hush-2 --cost 1000");
    eventually("both are events", || at.json("events")["events"][1].is_object());
    let fingerprint = at.json("events hush-1")["events"][0]["customer"]["api_key"].clone();
    at.text("reset api_key=hush-1");
    at.text("override set --rule search api_key=hush-1 --limit 9 --reason upgrade");
    let ban = at.json("ban set --rule search api_key=hush-1 --end 1h");
    at.text("ban set --rule flexible tenant=hush-2 --end 1h");
    at.text(&format!("ban lift {}", id(&ban)));
    tell(&redis, "SAVE");

    let (log, fingerprint) = (server.log(), fingerprint.as_str().unwrap());
    for change in ["throttled", "reset a counter", "set an override", "set a ban", "took back"] {
        assert!(
            log.lines().any(|line| line.contains(change) && line.contains(fingerprint)),
            "{change}: {log}"
        );
    }
    let answers =
        ["events", "override list", "inspect api_key=hush-1"].map(|line| at.json(line).to_string());
    for text in [log, redis.file("dump.rdb")].iter().chain(&answers) {
        assert_has(text, fingerprint);
        assert!(!text.contains("hush"), "{text}");
    }
}
