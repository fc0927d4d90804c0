use proptest::prelude::*;

use crate::{mutate, parse, seeded};

const FULL: &str = r#"
- name: full
  endpoint: ["/projects/{project}/*", /b]
  method: [get, POST, PropFind]
  key: [user_id, project]
  limit: 10000
  window: 30d
  algorithm: token_bucket
  burst: 50
  when: {plan: [free, pro]}
  unless: [{ip_address: 10.0.0.0/8}, {user_id: partner}]
  tiers: {by: plan, limits: {pro: 100000}}
  ban: {after: 20, within: 60, for: 10m}
  adaptive: {target_latency: 200ms, floor: 10}
- {limit: 5, window: month, timezone: Europe/Berlin, anchor: since, scope: exact, max_wait: 1s}
"#;

#[test]
fn a_file_as_people_save_it_means_the_same_as_a_clean_one() {
    let definition = |text: &str| parse(text).unwrap().all()[0].definition.clone();
    let clean = definition(
        "- {key: user_id, limit: 10000, window: 2592000, algorithm: token_bucket, scope: per_region}",
    );
    for text in [
        "\u{feff}# limits\r\n- key: user_id\r\n  limit: \"10000\"\r\n  window: 30 d # a month\r\n  algorithm: Token_Bucket\r\n  scope: PER_REGION\r\n",
        "---\n- {Key: [user_id], LIMIT: 10_000, window: '30D', algorithm: token-bucket, scope: perRegion}",
        r#"[{"key": "user_id", "limit": 1e4, "window": "720h", "algorithm": "token_bucket", "scope": "per_region"}]"#,
        "- <<: {limit: 10000.0, window: 30 days}\n  key: user_id\n  algorithm: token bucket\n  scope: per_region",
    ] {
        assert_eq!(definition(text), clean, "{text}");
    }
    assert_eq!(parse(FULL).unwrap().all().len(), 2);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (field, cause) in [
        ("limt: 5", "unknown field \"limt\"; did you mean `limit`?"),
        ("burst: 1.6", "`burst` must be a whole number"),
        ("burst: true", "`burst` must be a whole number"),
        ("burst: 1000000000000000", "`burst` must be a whole number"),
        ("burst: 5", "`burst` applies only to token_bucket"),
        ("key:", "`key` has no value"),
        ("key: a, b", "is one attribute with a comma"),
        ("max_wait: 5M", "is ambiguous"),
        ("max_wait: 500", "must be at most 10s"),
        ("algorithm: gcra", "must be one of sliding_counter"),
        ("endpoint: api/v1", "starts with /"),
        ("endpoint: /users/:id", "write {name}"),
        ("endpoint: /a/*/b", "end with /*"),
        ("unless: {ip_address: 10.0.0.0/33}", "is not a CIDR range"),
        ("timezone: Mars/Olympus", "is not a time zone"),
        ("tiers: {by: plan}", "`limits` is required"),
        ("ban: {after: 1, within: 1, for: 1}", "needs a `key`"),
        ("method: GTE", "\"GTE\" is not an HTTP method; did you mean GET?"),
        ("method: [GET, propfnd]", "did you mean PROPFIND?"),
        ("adaptive: {target_latency: 200, floor: 1}", "needs a unit: write 200ms or 200s"),
        ("key:\u{a0}user_id", "has a non-breaking space (U+00A0)"),
        ("\"key\": \u{200b}user_id", "has an unusual space (U+200B)"),
        ("Limit: 7", "is given twice"),
    ] {
        let mistake = parse(&format!("- limit: 5\n  window: 60\n  {field}\n")).unwrap_err();
        assert!(mistake.starts_with("3: ") && mistake.contains(cause), "{field}: {mistake}");
    }
}

#[test]
fn a_non_breaking_space_is_welcome_in_quotes_and_comments() {
    let rules = parse("- {name: \"a\\\"\u{a0}b\", limit: 1, window: 1} # 1\u{a0}s").unwrap();
    assert_eq!(&*rules.all()[0].name, "a\"\u{a0}b");
}

#[test]
fn every_mistake_in_a_file_is_named_at_once() {
    let mistakes = parse("- {limit: 2, window: 1, scope: regional_share}\n- {window: 0}\n- {limit: 1, window: 9}\n- {limit: 2, window: 9}").unwrap_err();
    let starts = [
        "1: `limit` of 2 is too small",
        "2: `window` must be above 0",
        "2: `limit` is required",
        "4: the rule on line 3 also has the name",
    ];
    assert_eq!(mistakes.lines().count(), starts.len(), "{mistakes}");
    assert!(
        mistakes.lines().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{mistakes}"
    );
}

#[test]
fn what_would_break_the_promise_of_exact_is_refused() {
    for field in ["rollover: 5", "scale_by: trust", "adaptive: {target_latency: 1s, floor: 1}"] {
        let mistake =
            parse(&format!("- {{limit: 5, window: 1, scope: exact, {field}}}")).unwrap_err();
        assert!(mistake.contains("cannot go with scope: exact, because"), "{mistake}");
    }
}

#[test]
fn a_window_may_be_a_unit_alone() {
    let rules = |window| parse(&format!("- {{limit: 1, window: {window}}}"));
    let definition = |window| rules(window).unwrap().all()[0].definition.clone();
    for (word, seconds) in [("second", "1"), ("Minute", "60"), ("hour", "3600")] {
        assert_eq!(definition(word), definition(seconds));
    }
    let mistake = rules("daily").unwrap_err() + &rules("fortnight").unwrap_err();
    assert_eq!(
        mistake.matches("second, minute, hour, day, week and month").count(),
        2,
        "{mistake}"
    );
}

#[test]
fn a_wrapper_around_the_list_is_named() {
    let mistake = parse("# limits\nrules:\n  - {limit: 1, window: 1}").unwrap_err();
    assert_eq!(mistake, "2: remove `rules:`; the file is the list of rules itself");
}

#[test]
fn an_empty_file_is_not_an_empty_list() {
    assert!(parse("# nothing yet\n").unwrap_err().contains("is empty"));
    assert!(parse("[]").unwrap().all().is_empty());
}

#[test]
fn only_edits_of_what_a_rule_counts_reset_it() {
    let old = parse(
        "- {name: a, key: u, limit: 1, window: 1}\n- {name: b, limit: 1, window: 1}\n- {name: c, limit: 1, window: 1}\n- {endpoint: /d, limit: 1, window: 1}",
    );
    let new = parse(
        "- {endpoint: /d, limit: 9, window: 1}\n- {name: a, key: v, limit: 1, window: 2}\n- {name: bee, id: b, limit: 7, window: 1}",
    );
    let (old, new) = (old.unwrap(), new.unwrap());
    let resets = old.resets(&new);
    assert_eq!(resets[0], ("a", "it has another key and window".into()));
    assert_eq!((resets.len(), resets[1].0), (2, "c"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_loads_or_names_a_line_that_it_has(edits in prop::collection::vec((any::<prop::sample::Index>(), prop::option::weighted(0.9, 9..127_u8)), 1..4)) {
        let text = String::from_utf8(mutate(FULL.into(), &edits)).unwrap();
        if let Err(mistakes) = parse(&text) {
            let line: usize = mistakes.split(':').next().unwrap().parse().unwrap();
            prop_assert!((1..=text.split(['\n', '\r']).count() + 1).contains(&line), "{}", mistakes);
        }
    }
}
