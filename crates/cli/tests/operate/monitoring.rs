//! `/metrics`, and the alerts, dashboard and page of the docs that name its metrics.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use crate::running::{RULES, Running, assert_has, eventually, in_checkout, run, weir};

/// The demo has a check server's metrics and a replicator's on one port.
fn scrape(rules: &str) -> String {
    let demo = Running::demo_with(&mut weir(), rules, &[]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async || client.get(demo.at().url() + "/metrics").send().await?.text().await;
    let mut text = String::new();
    eventually("the lag is known", || {
        text = runtime.block_on(get()).unwrap();
        text.contains("weir_replication_lag_seconds{")
    });
    text
}

fn names(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("weir_")).collect()
}

#[test]
fn every_metric_that_is_named_is_exposed_and_every_exposed_one_is_documented() {
    let scraped = scrape(RULES);
    let exposed = |as_sample: bool| -> Vec<_> {
        scraped.lines().filter(|line| line.starts_with('#') != as_sample).flat_map(names).collect()
    };
    let read = |path| fs::read_to_string(in_checkout(path)).unwrap();
    for path in ["deploy/prometheus/alerts.yaml", "deploy/grafana/weir.json"] {
        let (text, samples) = (read(path), exposed(true));
        assert!(!names(&text).is_empty(), "{path}");
        for name in names(&text) {
            assert!(samples.contains(&name), "{path}: {name}");
        }
    }
    // A family is left out of a scrape until it has a sample, and no frame has been skipped.
    let families = exposed(false).into_iter().chain(["weir_replication_skipped_frames_total"]);
    let docs = read("docs/metrics.md");
    assert_eq!(BTreeSet::from_iter(names(&docs)), families.collect());
}

#[test]
fn promtool_accepts_the_metrics_whatever_a_rule_is_called() {
    let scraped = scrape(&RULES.replace("name: flexible", r#"name: 'a "b" \n ü 限'"#));
    assert_has(&scraped, r#"weir_adaptive_limit{rule="a \"b\" \\n ü 限"} 50"#);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, scraped).unwrap();
    let checked =
        run(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(&file).unwrap()));
    assert_eq!(checked.code, 0, "{checked:?}");
}

#[test]
fn the_alerts_fire_when_they_should() {
    let tests = in_checkout("deploy/prometheus/alerts.test.yaml");
    let tested = run(Command::new("promtool").args(["test", "rules"]).arg(tests));
    assert_eq!(tested.code, 0, "{}{}", tested.out, tested.err);
}
