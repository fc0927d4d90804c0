//! The ceilings on what callers and files can make a server hold.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use serde_json::{Map, Value, json};
use weir_api::{MAX_ATTRIBUTES, MAX_BATCH, MAX_TEXT_BYTES};
use weir_tests::{PATIENCE, Scratch, Weir, check, eventually, rule, weir_command};

use crate::support::{assert_says, failure_of, is_refused, quota};

/// Several times what a server needs at rest, and a small part of what is offered to it here.
const MEMORY_CAP_MIB: f64 = 128.0;

fn connect(server: &Weir) -> TcpStream {
    let connection = TcpStream::connect(&server.address).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection.set_write_timeout(Some(PATIENCE)).unwrap();
    connection
}

/// What the server says before it closes. A close with input unread comes as a reset.
fn last_words(mut connection: TcpStream) -> String {
    let mut answer = Vec::new();
    if let Err(error) = connection.read_to_end(&mut answer) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the connection is still open");
    }
    String::from_utf8(answer).unwrap()
}

/// Sends `head`, and then `filler` until the server hangs up or has been offered a gibibyte.
fn answer_to_endless(head: &str, filler: &str) -> String {
    let server = Weir::alone(&quota(), &[]);
    let mut connection = connect(&server);
    connection.write_all(head.as_bytes()).unwrap();
    let cut_short =
        (0..(1 << 30) / filler.len()).any(|_| connection.write_all(filler.as_bytes()).is_err());

    assert!(cut_short, "the server took it all");
    assert!(server.peak_mib() < MEMORY_CAP_MIB, "{} MiB", server.peak_mib());
    server.grant("quota", "alice", 1);
    last_words(connection)
}

#[test]
fn a_body_past_its_limit_is_refused_whether_or_not_its_length_is_announced() {
    let chunk = format!("1000\r\n{}\r\n", " ".repeat(0x1000));
    for (path, limit) in [("/v1/check", 65_536), ("/v1/check/batch", 1_048_576)] {
        for framing in ["content-length: 1073741824", "transfer-encoding: chunked"] {
            let answer =
                answer_to_endless(&format!("POST {path} HTTP/1.1\r\n{framing}\r\n\r\n"), &chunk);
            assert_says(&answer, "HTTP/1.1 413");
            assert_says(&answer, &format!("limit of {limit} bytes"));
        }
    }
}

#[test]
fn headers_past_their_limit_are_refused() {
    let answer = answer_to_endless("POST /v1/check HTTP/1.1\r\nx-padding: ", &"x".repeat(4096));
    assert_says(&answer, "HTTP/1.1 431");
}

#[test]
fn batches_and_attributes_pass_at_their_limits_and_are_refused_past_them() {
    let server = Weir::alone(&quota(), &[]);
    let has_limit = |path: &str, limit: usize, of_size: fn(usize) -> Value| {
        assert_eq!(server.post(path).json(&of_size(limit)).send().unwrap().status(), 200);
        is_refused(server.post(path).json(&of_size(limit + 1)), 400, &format!("limit of {limit}"));
    };

    has_limit("/v1/check/batch", MAX_BATCH, |size| json!({"checks": vec![json!({}); size]}));
    has_limit("/v1/check", MAX_TEXT_BYTES, |size| json!({"endpoint": "/".repeat(size)}));
    has_limit(
        "/v1/check",
        MAX_TEXT_BYTES,
        |size| json!({"attributes": {"user": "x".repeat(size)}}),
    );
    has_limit("/v1/check", MAX_TEXT_BYTES, |size| json!({"attributes": {"x".repeat(size): 1}}));
    has_limit(
        "/v1/check",
        MAX_ATTRIBUTES,
        |size| json!({"attributes": (0..size).map(|name| (name.to_string(), json!(1))).collect::<Map<_, _>>()}),
    );
}

#[test]
fn a_rules_file_past_its_limit_is_refused() {
    let dir = Scratch::default();
    let path = dir.write("rules.yaml", "");
    // A sparse file, too large to be read whole.
    std::fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();

    assert_says(&failure_of(weir_command(&["validate", &path])), "limit of 16777216 bytes");
}

#[test]
fn a_connection_past_the_limit_is_told_so_and_passes_when_there_is_room() {
    let server = Weir::alone(&quota(), &[("WEIR_MAX_CONNECTIONS", "8")]);
    let held: Vec<TcpStream> = (0..8).map(|_| connect(&server)).collect();

    let answer = last_words(connect(&server));
    assert_says(&answer, "HTTP/1.1 503");
    assert_says(&answer, "limit of 8 connections");
    assert!(server.metric("weir_shed_connections_total") > Some(0));

    drop(held);
    eventually("a new connection is served", || {
        let mut connection = connect(&server);
        let asked = connection.write_all(b"GET /healthz HTTP/1.0\r\n\r\n");
        asked.is_ok() && last_words(connection).contains("200 OK")
    });
}

#[test]
fn connections_that_stall_are_closed() {
    let server = Weir::alone(&quota(), &[]);
    let head = "POST /v1/check HTTP/1.1\r\ncontent-length: 2\r\n";
    let stalls = ["", head, &format!("{head}\r\n"), &format!("{head}\r\n{{")].map(|start| {
        let mut connection = connect(&server);
        connection.write_all(start.as_bytes()).unwrap();
        connection
    });

    server.grant("quota", "alice", 1);
    let [silent, in_head, before_body, in_body] = stalls;
    assert_eq!([silent, in_head].map(last_words), ["", ""]);
    for connection in [in_body, before_body] {
        assert_says(&last_words(connection), "HTTP/1.1 408");
    }
}

#[test]
fn a_flood_of_new_keys_does_not_reset_a_limited_client() {
    let server = Weir::alone(&[rule("quota", 5, json!({}))], &[("WEIR_MAX_COUNTERS", "100")]);
    server.grant("quota", "alice", 5);

    let flood = server.batch((0..1000).map(|user| check("quota", &user.to_string())));
    assert_eq!(flood.iter().filter(|decision| !decision.degraded).count(), 99);

    let decision = server.spend("quota", "alice", 1);
    assert!(!decision.allowed && !decision.degraded, "{decision:?}");
}
