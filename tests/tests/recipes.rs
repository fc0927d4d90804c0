//! Plays `docs/recipes.md`, so that the page cannot say what the product does not do.

use std::time::Duration;

use serde_json::Value;
use weir_tests::{Redis, Scratch, Weir};

const PAGE: &str = include_str!("../../docs/recipes.md");

fn block<'a>(recipe: &'a str, language: &str) -> &'a str {
    let (_, rest) =
        recipe.split_once(&format!("```{language}\n")).expect("a recipe has rules and calls");
    rest.split_once("```").unwrap().0
}

fn play(server: &Weir, line: &str) {
    if let Some(seconds) = line.strip_prefix("wait ").and_then(|rest| rest.strip_suffix(" s")) {
        return std::thread::sleep(Duration::from_secs(seconds.parse().unwrap()));
    }
    let (call, result) = line.split_once(" -> ").unwrap();
    let (start, body) = call.split_at(call.find('{').unwrap());
    let [times, route] = start.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
    let send = |_| server.post(route).bearer_auth("support").body(body.to_owned()).send().unwrap();
    let last = (0..times.parse().unwrap()).map(send).reduce(|_, later| later).unwrap();

    let (status, fields) = result.split_once(' ').unwrap();
    assert_eq!(last.status().as_str(), status, "{line}");
    let answer: Value = last.json().unwrap();
    for (name, value) in serde_json::from_str::<Value>(fields).unwrap().as_object().unwrap() {
        assert_eq!(&answer[name], value, "{line}: {answer}");
    }
}

#[test]
fn every_recipe_does_what_it_says() {
    let recipes: Vec<&str> = PAGE.split("\n## ").skip(1).collect();
    assert!(recipes.len() > 10);
    for recipe in recipes {
        let (dir, redis) = (Scratch::default(), Redis::volatile());
        let rules = dir.write("rules.yaml", block(recipe, "yaml"));
        let mut command =
            weir_tests::weir_command(&["serve", "--rules", &rules, "--redis", &redis.url()]);
        command.env("WEIR_ADMIN_TOKEN", "support");
        let server = Weir::on_free_port("the server", command);
        server.start();
        block(recipe, "calls").lines().for_each(|line| play(&server, line));
    }
}
