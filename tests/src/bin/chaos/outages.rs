//! How fast checks are while Redis fails, and how soon they are whole again.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use weir_tests::{Answer, Outage, Redis, Weir, check, count, rule, under_load};

use crate::figures::{Figures, percentile_ms};

const OUTAGE: Duration = Duration::from_secs(3);
const RECOVERY: Duration = Duration::from_secs(2);

pub fn measure(figures: &mut Figures) {
    for outage in Outage::ALL {
        figures.heading(&format!("Redis is {outage} for {OUTAGE:?}"));
        let redis = Redis::volatile();
        let server = Weir::alone(
            &[rule("quota", 1_000_000, json!({}))],
            &[("WEIR_REDIS", &redis.url()), ("WEIR_STORE_TIMEOUT", "")],
        );
        let mut during = Instant::now()..Instant::now();

        let answers = under_load(
            &[&server, &server],
            |_| check("quota", "alice"),
            |_| {
                during.start = Instant::now();
                outage.begin(&redis);
                sleep(OUTAGE);
                server.grant("quota", "bob", 7);
                during.end = Instant::now();
                outage.end(&redis);
                figures.within(
                    "until Redis counts again, and has the local usage",
                    RECOVERY,
                    || server.used("quota", "bob") == Some(7),
                );
            },
        );
        let affected =
            |answer: &&Answer| answer.sent < during.end && during.start < answer.sent + answer.took;
        let times = || answers.iter().filter(affected).map(|answer| answer.took);
        figures.at_most("slowest check", percentile_ms(times(), 100), 100.0, "ms");
        figures.at_most("p99", percentile_ms(times(), 99), 5.0, "ms");
        figures
            .none("checks that failed or were denied", count(&answers, |answer| !answer.granted()));
    }
}
