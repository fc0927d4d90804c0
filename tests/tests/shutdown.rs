//! Stopping on a signal.

use std::io::{Read, Write};
use std::net::TcpStream;

use weir_tests::{Answer, PATIENCE, Redis, Weir, World, count, under_load};

use crate::support::{alice, assert_says, quota};

#[test]
fn sigterm_under_load_fails_no_accepted_request() {
    let redis = Redis::volatile();
    let server = Weir::alone(&quota(), &[("WEIR_REDIS", &redis.url())]);

    let answers = under_load(&[&server; 8], alice, |_| server.terminate());
    let failure = answers.iter().find(|answer| answer.failed());
    assert!(failure.is_none(), "{failure:?}");

    server.start();
    assert_eq!(server.used("quota", "alice"), Some(count(&answers, Answer::granted)));
}

#[test]
fn a_request_that_is_half_sent_at_sigterm_gets_its_answer() {
    let server = Weir::alone(&quota(), &[]);
    let mut connection = TcpStream::connect(&server.address).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection.write_all(b"POST /v1/check HTTP/1.1\r\ncontent-length: 2\r\n\r\n{").unwrap();

    server.signal("TERM");
    server.wait_for_log("shutting down");
    connection.write_all(b"}").unwrap();

    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    assert_says(&answer, "200 OK");
    assert!(server.exit_status().success());
}

#[test]
fn servers_and_replicators_stop_cleanly_on_either_signal() {
    let world = World::running(&quota());

    for (region, signal) in world.regions.iter().zip(["TERM", "INT"]) {
        for process in [&region.server, &region.replicator] {
            process.signal(signal);
            assert!(process.exit_status().success());
            assert_says(&process.log(), "shutting down");
        }
    }
}

#[test]
fn a_frozen_redis_does_not_hold_up_a_shutdown() {
    let world = World::running(&quota());
    let region = &world.regions[0];
    region.redis.signal("STOP");

    for process in [&region.server, &region.replicator] {
        process.signal("TERM");
        assert!(process.exit_status().success());
    }
}
