//! Who may spend.

use reqwest::blocking::RequestBuilder;
use weir_api::Decision;
use weir_tests::{Scratch, Weir, free_port, weir_command};

use crate::support::{PLENTY, alice, assert_says, failure_of, is_refused, quota};

const TOKEN: &str = "open-sesame";

fn spend(server: &Weir) -> RequestBuilder {
    server.post("/v1/check").json(&alice(0))
}

#[test]
fn with_a_token_set_only_its_bearer_spends_and_probes_stay_open() {
    let server = Weir::alone(&quota(), &[("WEIR_API_TOKEN", TOKEN)]);

    for call in [
        spend(&server),
        spend(&server).bearer_auth("open-sesam"),
        spend(&server).header("x-weir-token", format!("{TOKEN}!")),
        server.post("/v1/check/batch").body(r#"{"checks": []}"#),
    ] {
        is_refused(call, 401, "WEIR_API_TOKEN");
    }
    let own_header = spend(&server).bearer_auth("the end client's").header("x-weir-token", TOKEN);
    for (used, call) in (1..).zip([spend(&server).bearer_auth(TOKEN), own_header]) {
        let decision: Decision = call.send().unwrap().json().unwrap();
        assert_eq!(decision.quota.unwrap().remaining, PLENTY - used);
    }
    assert!(server.is_ready());
    assert_eq!(server.metric("weir_refused_calls_total"), Some(4));
}

#[test]
fn a_web_page_cannot_spend_through_a_local_server() {
    let server = Weir::alone(&quota(), &[]);

    for origin in ["https://example.com", "null"] {
        is_refused(spend(&server).header("origin", origin), 403, "Origin");
        let batch = serde_json::json!({"checks": [alice(0)]});
        is_refused(
            server.post("/v1/check/batch").json(&batch).header("origin", origin),
            403,
            "Origin",
        );
    }
    assert_eq!(server.used("quota", "alice"), Some(0));
}

#[test]
fn listening_beyond_loopback_takes_a_token_or_a_stated_choice() {
    let (dir, port) = (Scratch::default(), free_port());
    let rules = dir.write("rules.json", "[]");
    let serve = |(name, value): (&str, &str)| {
        let mut command =
            weir_command(&["serve", "--rules", &rules, "--listen", &format!("0.0.0.0:{port}")]);
        command.env(name, value);
        command
    };

    for variable in [("WEIR_API_TOKEN", TOKEN), ("WEIR_AUTH", "none")] {
        let server = Weir::at(port, "the server", serve(variable));
        server.start();
        assert!(server.is_ready());
    }
    for no_token in ["", " \n"] {
        let said = failure_of(serve(("WEIR_API_TOKEN", no_token)));
        assert_says(&said.to_lowercase(), "api_token");
    }
}
