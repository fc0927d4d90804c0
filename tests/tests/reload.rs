//! Rules that change under a running server.

use std::os::unix::fs::symlink;

use weir_tests::{Scratch, Weir, weir_command};

fn rules(limit: u64) -> String {
    format!("- {{name: api, key: user, limit: {limit}, window: 30d}}")
}

/// As Kubernetes mounts a ConfigMap: the file is a link through a link, and an update swaps that one.
fn publish(dir: &Scratch, version: &str, text: &str) {
    std::fs::create_dir(dir.path(version)).unwrap();
    dir.write(&format!("{version}/rules.yaml"), text);
    symlink(version, dir.path("..next")).unwrap();
    std::fs::rename(dir.path("..next"), dir.path("..data")).unwrap();
}

#[test]
fn a_swapped_link_keeps_the_counts_and_a_broken_edit_keeps_the_rules() {
    let dir = Scratch::default();
    publish(&dir, "first", &rules(10));
    symlink("..data/rules.yaml", dir.path("rules.yaml")).unwrap();
    let server = Weir::on_free_port(
        "the server",
        weir_command(&["serve", "--rules", &dir.path("rules.yaml")]),
    );
    server.start();
    server.grant("api", "a", 10);
    let remaining = || server.spend("api", "a", 0).quota.unwrap().remaining;

    publish(&dir, "second", &rules(25));
    server.wait_until("has the new limit", || remaining() == 15);
    for (count, broken) in (1..).zip(["", "- {name: api, limt: 99"]) {
        publish(&dir, &format!("broken-{count}"), broken);
        server.shows("weir_rules_reload_failures_total", count);
        assert_eq!((remaining(), server.metric("weir_rules_broken")), (15, Some(1)));
    }
    server.wait_for_log("rules.yaml:1:");

    publish(&dir, "mended", &rules(30));
    server.shows("weir_rules_broken", 0);
    server.signal("HUP");
    server.shows("weir_rules_reloads_total", 3);
    assert_eq!(remaining(), 20);
}
