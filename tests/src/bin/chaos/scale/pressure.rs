//! More checks than a server can decide, and connections that do nothing.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_api::Batch;
use weir_tests::{Redis, Weir, check, count, rule, under_load};

use super::{BATCH, MEMORY_CAP_MIB, batch};
use crate::figures::{Figures, percentile_ms};

const SPELL: Duration = Duration::from_secs(5);
/// Bounds the load: no more batches than this are ever unanswered.
const MOST_CLIENTS: usize = 256;
/// Most of the default limit of 10,000.
const STALLED: usize = 9000;

fn rules() -> [Value; 1] {
    [rule("quota", 1_000_000_000, json!({}))]
}

/// For one spell, `clients` send a batch whenever one is due, and so as fast as they can if the
/// `gap` is zero. Returns how long each took from when it was due, and whether it was decided.
fn offer(server: &Weir, clients: usize, gap: Duration) -> Vec<(Duration, bool)> {
    // The clients share the machine with the server, so they neither write nor read JSON.
    let body = serde_json::to_vec(&Batch { checks: batch("quota", 0).collect() }).unwrap();
    let (started, taken) = (Instant::now(), AtomicU32::new(0));
    let send = || {
        let due = started + gap * taken.fetch_add(1, Ordering::Relaxed);
        (due.max(Instant::now()) < started + SPELL).then(|| {
            sleep(due.saturating_duration_since(Instant::now()));
            let answer = server.post("/v1/check/batch").body(body.clone()).send().unwrap();
            let decided = answer.status().is_success();
            answer.bytes().unwrap();
            (due.elapsed(), decided)
        })
    };
    scope(|threads| {
        let client = |_| threads.spawn(|| std::iter::from_fn(send).collect::<Vec<_>>());
        let clients: Vec<_> = (0..clients).map(client).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

pub fn overload(figures: &mut Figures) {
    figures.heading("Twice the checks that a server on Redis can decide");
    let redis = Redis::volatile();
    let server = Weir::alone(&rules(), &[("WEIR_REDIS", &redis.url()), ("WEIR_STORE_TIMEOUT", "")]);
    let per_second = |batches: usize| (batches as u64 * BATCH / SPELL.as_secs()) as f64;
    let capacity = offer(&server, 4, Duration::ZERO).len();
    figures.note("capacity, in checks a second", per_second(capacity), "");

    let answers = offer(&server, MOST_CLIENTS, SPELL / (2 * capacity as u32));
    figures.note("sent a second, when twice that were due", per_second(answers.len()), "");
    figures.note(
        "batches turned away",
        answers.iter().filter(|(_, decided)| !decided).count() as f64,
        "",
    );
    let degraded = server.metric(r#"weir_decisions_total{rule="quota",outcome="degraded"}"#);
    figures.note("checks answered as degraded", degraded.unwrap_or(0) as f64, "");
    let p99 = percentile_ms(answers.iter().map(|(took, _)| *took), 99);
    figures.at_most("p99 of a batch's answer, whatever it says", p99, 1000.0, "ms");
    figures.at_most("peak memory of the server", server.peak_mib(), MEMORY_CAP_MIB, "MiB");
    figures.within("until Redis counts again", Duration::from_secs(2), || {
        server.used("quota", "alice").is_some()
    });
}

fn is_open(mut connection: &TcpStream) -> bool {
    connection
        .read_to_end(&mut Vec::new())
        .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

pub fn stalled_connections(figures: &mut Figures) {
    figures.heading(&format!("{STALLED} connections that say nothing, or stop in mid-request"));
    rlimit::increase_nofile_limit(2 * STALLED as u64).unwrap();
    let server = Weir::alone(&rules(), &[]);
    let head = "POST /v1/check HTTP/1.1\r\ncontent-length: 65536\r\n";
    let starts = [String::new(), head.into(), format!("{head}\r\n{}", " ".repeat(30_000))];
    let stall = |start: &String| {
        let mut connection = TcpStream::connect(&server.address).unwrap();
        connection.write_all(start.as_bytes()).unwrap();
        connection.set_nonblocking(true).unwrap();
        connection
    };
    let mut connections: Vec<TcpStream> = starts.iter().cycle().take(STALLED).map(stall).collect();

    let answers = under_load(&[&server], |_| check("quota", "alice"), |_| sleep(SPELL));
    let p99 = percentile_ms(answers.iter().map(|answer| answer.took), 99);
    figures.at_most("p99 of another client's checks", p99, 5.0, "ms");
    figures.none("its checks that failed", count(&answers, |answer| !answer.granted()));
    figures.at_most("peak memory of the server", server.peak_mib(), MEMORY_CAP_MIB, "MiB");
    figures.within("from then until all are closed", Duration::from_secs(10), || {
        connections.retain(is_open);
        connections.is_empty()
    });
}
