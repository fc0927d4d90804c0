//! What the commands print.

use serde_json::{Value, json};
use weir_api::Check;
use weir_tests::{Scratch, Weir, eventually, free_ports, rule, weir_command};

use crate::support::{assert_says, failure_of, quota};

#[test]
fn validate_accepts_the_example_rules_and_settings() {
    for file in ["rules.yaml", "weir.yaml"] {
        let path = format!("{}/../regions/{file}", env!("CARGO_MANIFEST_DIR"));
        let output = weir_command(&["validate", &path]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_says(&String::from_utf8(output.stdout).unwrap(), "no mistakes");
    }
}

#[test]
fn validate_names_the_file_line_and_cause_of_each_mistake() {
    let dir = Scratch::default();
    let path = dir.write(
        "rules.yaml",
        "- name: a\n  limit: 10\n  window: 60\n  algoritm: fixed_window\n\
         - name: b\n  limit: -1\n  window: 60\n\
         - name: c\n  limit: 10\n  window: soon\n",
    );

    let said = failure_of(weir_command(&["validate", &path]));
    let lines: Vec<&str> = said.lines().collect();
    assert_eq!(lines.len(), 3, "{said}");
    for (line, (number, cause)) in
        lines.iter().zip([(4, "algorithm"), (6, "limit"), (10, "window")])
    {
        assert!(line.starts_with(&format!("{path}:{number}:")), "{line}");
        assert_says(line, cause);
    }
}

#[test]
fn validate_names_the_line_of_a_mistake_in_the_settings() {
    let dir = Scratch::default();
    let path = dir.write("weir.yaml", "rules: rules.yaml\nregions:\n  east:\n    share: many\n");

    let said = failure_of(weir_command(&["validate", &path]));
    assert_says(&said, &format!("{path}:4:"));
    assert_says(&said, "share");
}

#[test]
fn a_broken_edit_keeps_the_old_rules_and_a_good_one_keeps_the_counts() {
    let server = Weir::alone(&[rule("quota", 10, json!({}))], &[]);
    server.grant("quota", "alice", 10);

    server.edit_rules("- limit: lots");
    server.shows("weir_rules_broken", 1);
    server.wait_for_log("rules.json:1:");
    assert!(!server.spend("quota", "alice", 1).allowed);

    server.edit_rules(&json!(quota()).to_string());
    server.shows("weir_rules_broken", 0);
    server.grant("quota", "alice", 1);
    assert_eq!(server.used("quota", "alice"), Some(11));
}

#[test]
fn logs_are_json_lines_on_request() {
    let server = Weir::alone(&quota(), &[("WEIR_LOG_FORMAT", "json")]);
    server.terminate();

    let lines: Vec<Value> =
        server.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let serving = lines.iter().find(|line| line["message"] == "serving").unwrap();
    assert_eq!((&serving["level"], &serving["listen"]), (&json!("INFO"), &json!(server.address)));
    assert!(lines.iter().all(|line| line["timestamp"].is_string()));
}

#[test]
fn the_demo_prints_two_calls_of_which_the_second_is_denied_in_another_region() {
    let port = free_ports(3);
    let command = || weir_command(&["demo", "--port", &port.to_string()]);
    let (first, last) = (Weir::at(port, "the demo", command()), Weir::at(port + 2, "", command()));
    first.start();
    first.wait_for_log("Ctrl-C");

    let greeting = first.log();
    let body_for = |region: &Weir| -> Check {
        let start = format!("curl -i http://{}/v1/check -d '", region.address);
        let (_, rest) = greeting.split_once(&start).expect(&greeting);
        serde_json::from_str(rest.split_once('\'').unwrap().0).unwrap()
    };
    assert!(first.try_check(&body_for(&first)).unwrap().allowed);
    let peek = body_for(&last).costing(0);
    eventually("the last region denies", || !last.try_check(&peek).unwrap().allowed);
    first.terminate();
}
