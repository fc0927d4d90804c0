use std::fs;

use weir_experiment::*;

const TRAFFIC: &str = "traffic: [steady: {rate: 1x}]\n";
const TRACE: &str = "traffic: [trace: t.csv]";

/// Errors come back without the scratch directory's name.
fn load_with(yaml: &str, csv: &str, overrides: &Overrides) -> Result<Scenario, String> {
    let scratch = tempfile::tempdir().unwrap();
    let directory = format!("{}/", scratch.path().display());
    fs::write(format!("{directory}s.yaml"), yaml).unwrap();
    fs::write(format!("{directory}t.csv"), csv).unwrap();
    Scenario::load(&format!("{directory}s.yaml"), overrides)
        .map_err(|error| error.to_string().replace(&directory, ""))
}

fn load(yaml: &str) -> Result<Scenario, String> {
    load_with(yaml, "", &Overrides::default())
}

fn trace(csv: &str) -> Result<Scenario, String> {
    load_with(TRACE, csv, &Overrides::default())
}

#[test]
fn every_scenario_file_is_built_in_and_loads() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/scenarios");
    let files = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension() == Some("yaml".as_ref())).collect();
    assert_eq!(files.len(), built_in_names().count());
    for name in built_in_names() {
        let scenario = Scenario::load(name, &Overrides::default()).unwrap();
        let file = Scenario::load(&format!("{directory}/{name}.yaml"), &Overrides::default());
        assert_eq!(scenario, file.unwrap());
        assert_eq!(scenario.name, name);
        assert!(scenario.arrivals(1).len() > 50, "{name}");
    }
}

#[test]
fn what_is_left_out_is_the_demos() {
    let scenario = load(TRAFFIC).unwrap();
    let traffic = vec![Traffic::steady(Rate::TimesLimit(1.0), [1.0; 3])];
    assert_eq!(scenario, Scenario { name: "s".into(), traffic, ..Scenario::default() });
    assert_eq!(
        [(1, 0), (0, 2), (2, 1)].map(|(a, b)| scenario.delays.between_ms(a, b)),
        [35, 40, 70]
    );
}

#[test]
fn a_file_from_windows_with_quoted_numbers_and_capitals_reads_the_same() {
    let plain = "rule: {limit: 50, window: 1m, algorithm: token_bucket}\nscopes: [exact]\n\
                 traffic:\n  - steady: {rate: 2, mix: 80/0/20}\n";
    let typed = "\u{feff}rule: {limit: '50', window: \"60\", algorithm: Token_Bucket}\r\n\
                 scopes: [EXACT]\r\ntraffic:\r\n\
                 - steady: {rate: 120/m, mix: {US-East: '80', eu-west: 20}}\r\n";
    assert_eq!(load(typed).unwrap(), load(plain).unwrap());
    assert_eq!(load(&plain.replace("80/0/20", "[80, 0, 20]")), load(plain));
}

#[test]
fn regions_and_delays_can_be_set() {
    let scenario = load(&format!(
        "regions: [{{name: a, share: 3}}, name: b, name: c]\n\
         delays: {{default: 9ms, pairs: [{{between: [c, a], delay: 0.2s}}]}}\n{TRAFFIC}"
    ));
    let Scenario { regions, delays, .. } = scenario.unwrap();
    assert_eq!(regions.iter().map(|region| region.share).collect::<Vec<_>>(), [3, 1, 1]);
    assert_eq!((delays.between_ms(0, 1), delays.between_ms(0, 2)), (9, 200));
}

#[test]
fn every_fault_can_be_written() {
    use FaultKind::*;
    let faults = [
        ("cut: eu-west", Cut { region: 2 }),
        ("one_way_cut: {from: us-west, to: us-east}", OneWayCut { from: 1, to: 0 }),
        ("loss: 25%", Loss { probability: 0.25 }),
        ("duplication: 0.5", Duplication { probability: 0.5 }),
        ("reordering: 200ms", Reordering { up_to_ms: 200 }),
        ("clock_skew: {region: us-west, by: -50ms}", ClockSkew { region: 1, offset_ms: -50 }),
        ("wiped_store: us-east", WipedStore { region: 0 }),
        (
            "rolled_back_store: {region: eu-west, by: 2s}",
            RolledBackStore { region: 2, by_ms: 2000 },
        ),
        ("crashed_replicator: us-west", CrashedReplicator { region: 1 }),
        ("changed_limit: {limit: 7}", ChangedLimit { region: None, limit: 7 }),
    ];
    for (written, kind) in faults {
        let scenario = load(&format!("{TRAFFIC}faults: [{{{written}, at: 1.5 windows}}]"));
        assert_eq!(scenario.unwrap().faults, [Fault { kind, from_ms: 1500, until_ms: None }]);
    }
}

#[test]
fn a_mistake_names_its_file_line_and_cause() {
    let mistakes = [
        ("rule:\n  limt: 5", "s.yaml:3: unknown field `limt`"),
        ("rule:\n  limit: 1.5", "s.yaml:3: \"1.5\" is not a whole number from 1 to"),
        ("rule: {window: 0}", "s.yaml:2: the time must be at least 1ms"),
        ("rule: {algorithm: gcra}", "s.yaml:2: must be one of sliding_counter,"),
        ("duration: soon", "s.yaml:2: \"soon\" is not a time"),
        ("duration: 31d", "s.yaml:2: a time can be at most 30d"),
        ("duration: 1d", "s.yaml:1: the traffic makes about 8,640,000 checks, more than the limit"),
        ("regions: [name: a]", "s.yaml:2: a scenario has 3 to 20 regions, not 1"),
        ("regions: [name: a, name: b, name: A]", "s.yaml:2: the region \"A\" is named twice"),
        ("faults:\n- cut: mars", "s.yaml:3: \"mars\" is not one of the regions: us-east,"),
        ("faults:\n- loss: 20", "s.yaml:3: \"20\" is not a probability"),
        ("faults:\n- {cut: eu-west, loss: 1%}", "s.yaml:3: each entry needs exactly one of cut,"),
        ("faults:\n- {loss: 1%, from: 2s, until: 1s}", "s.yaml:3: `until` must be later"),
        ("faults:\n- {wiped_store: eu-west, until: 1s}", "s.yaml:3: this fault is instant"),
    ];
    for (yaml, expected) in mistakes {
        let error = load(&format!("{TRAFFIC}{yaml}")).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    assert_eq!(
        load("traffic:\n- steady: {rate: 5, mix: 1/2}").unwrap_err(),
        "s.yaml:2: \"1/2\" has 2 weights for 3 regions"
    );
    assert_eq!(
        load(&"#".repeat((1 << 20) + 1)).unwrap_err(),
        "cannot read s.yaml: larger than the limit of 1 MiB"
    );
}

#[test]
fn overrides_replace_values_and_times_in_windows_follow_the_window() {
    let overrides = Overrides {
        rate: Some(Rate::PerSecond(3.0)),
        mix: Some("shares".into()),
        window_ms: Some(60_000),
        scopes: vec![Scope::Exact, Scope::Exact],
        ..Overrides::default()
    };
    let scenario = Scenario::load("cut", &overrides).unwrap();
    assert_eq!(scenario.traffic, [Traffic::steady(Rate::PerSecond(3.0), [50.0, 30.0, 20.0])]);
    assert_eq!((scenario.faults[0].from_ms, scenario.duration_ms), (600_000, 1_800_000));
    assert_eq!(scenario.scopes, [Scope::Exact]);
    assert_eq!(scenario.description, "Traffic at 3 a second, with the mix shares.");

    let error = Scenario::load("moving", &overrides).unwrap_err();
    assert_eq!(error.to_string(), "--mix: none of this scenario's traffic has a mix");
}

#[test]
fn a_trace_is_sorted_and_runs_to_the_end_of_its_last_window() {
    let csv = "\u{feff}Key, Time ,REGION,cost,note\r\nbob,41.5,eu-west,3,x\r\n\
               ,,,,\r\nal,250ms,us-east\r\n";
    let scenario = trace(csv).unwrap();
    let expected = [
        Arrival { at_ms: 250, region: 0, key: 1, cost: 1 },
        Arrival { at_ms: 41_500, region: 2, key: 0, cost: 3 },
    ];
    assert_eq!((scenario.duration_ms, scenario.arrivals(1)), (42_000, expected.into()));
    assert_eq!(trace("time_ms,region\n1001,us-east").unwrap().arrivals(1)[0].at_ms, 1001);
}

#[test]
fn a_traces_mistake_names_its_own_line() {
    let mistakes = [
        ("time;region\n1;us-east", "t.csv:1: the first row must name the columns"),
        ("time,region\r\n\r\n1,us-east\r\n\r\n2,mars", "t.csv:5: \"mars\" is not one of"),
        ("time,region\n1,5,us-east", "t.csv:2: the row has 3 cells for 2 columns"),
        ("time,region\n1800000000,us-east", "t.csv:2: a time can be at most 30d; times count"),
        ("time,region\n", "t.csv:1: the trace has no rows"),
    ];
    for (csv, expected) in mistakes {
        let error = trace(csv).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
