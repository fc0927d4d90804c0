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
fn validate_names_every_mistake_in_the_settings_and_their_variables() {
    let lines = [
        ("rules: rules.yaml", ""),
        ("listen: 8080", "`listen`: \"8080\" is a port without a host: write 127.0.0.1:8080"),
        ("store_timeout: 75", "`store_timeout`: needs a unit: write 75ms or 75s"),
        ("wrokers: 2", "did you mean `workers`?"),
        ("log: verbose", "`log`: must be off, error,"),
        ("kafka_options:", ""),
        ("  security.protocol: SASL_SSL", ""),
        ("  ssl.ca.location: ca.pem", ""),
        ("  sasl.usrname: weir", "No such configuration property: \"sasl.usrname\""),
        ("regions:", ""),
        ("  east:", ""),
        ("    share: many", "`regions.east.share`: must be a whole number"),
        (
            "    kafka_options: {linger.ms: soon}",
            "`regions.east.kafka_options.linger.ms`: librdkafka",
        ),
        ("  west: {kafka: 'kafka:9092'}", "`regions.west`: `share` is required"),
        ("  far east: {share: 1}", "a region's name must be"),
    ];
    let dir = Scratch::default();
    let path = dir.write("weir.yaml", lines.map(|(line, _)| line).join("\n"));
    let mut command = weir_command(&["validate", &path]);
    command.env("WEIR_ADMIN_TOKEN", "").env("WEIR_LINK_DELAY", "35");

    let said = failure_of(command);
    let mut said = said.lines();
    for (number, (_, cause)) in (1..).zip(lines).filter(|(_, (_, cause))| !cause.is_empty()) {
        let line = said.next().expect(cause);
        assert_says(line, &format!("{path}:{number}: "));
        assert_says(line, cause);
    }
    assert_eq!(
        said.collect::<Vec<_>>(),
        [
            "WEIR_ADMIN_TOKEN: is empty; give it a value, or leave it out",
            "WEIR_LINK_DELAY: needs a unit: write 35ms or 35s"
        ]
    );
}

#[test]
fn settings_that_cannot_be_read_at_all_name_the_cause() {
    let dir = Scratch::default();
    for (text, cause) in [
        ("", ":1: is empty; settings need"),
        ("kafka_options: sasl.password=hush", ":1: `kafka_options`: must be a mapping\n"),
        ("# to do\n", "is empty; settings need"),
        ("rules: rules.yaml\nworkers:\u{a0}2\n", ":2: has a non-breaking space"),
    ] {
        let path = dir.write("weir.yaml", text);
        assert_says(&failure_of(weir_command(&["serve", "--config", &path])), cause);
    }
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
