mod calendar;
mod frames;
mod loading;
mod matching;

use proptest::test_runner::{Config, RngSeed};
use weir_core::Regions;
use weir_core::rules::{KeySecret, RuleSet};

/// `PROPTEST_CASES=1000000 cargo test --release -p weir-core` is the long run.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn regions() -> Regions {
    Regions::new([("us-east", 50), ("us-west", 30), ("eu-west", 20)], "us-east").unwrap()
}

/// The rules, or their mistakes a line each.
fn parse(text: &str) -> Result<RuleSet, String> {
    let lines =
        |mistakes: Vec<_>| mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
    RuleSet::parse(text, &regions(), &KeySecret::new("")).map_err(lines)
}

/// Changes a few bytes, and perhaps cuts the end off.
fn mutate(mut bytes: Vec<u8>, edits: &[(proptest::sample::Index, Option<u8>)]) -> Vec<u8> {
    for (place, byte) in edits {
        let place = place.index(bytes.len());
        match byte {
            Some(byte) => bytes[place] = *byte,
            None => bytes.truncate(place + 1),
        }
    }
    bytes
}
