//! What Redis holds for a counter: its bytes, and the cases that random operations seldom reach.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use redis::cmd;
use serde_json::json;
use weir_core::cell::{Amendment, Charge, Deal, Intent, Piece, Usage, UsageKind};
use weir_core::replication::Header;
use weir_core::{Key, Meter, Sharing, Spec};
use weir_store::{MemoryShard, Shard};

use crate::server::{START, Server, manual_clock};
use crate::twin::{Twin, programs};

/// A first amendment, with what a peer has admitted.
fn merging(key: Key, spec: Spec, amount: u64) -> Amendment {
    Amendment {
        key,
        spec,
        share: 50,
        revision: 0,
        ceiling: None,
        ledger: vec![0xaa, 0xbb],
        clear: false,
        usage: vec![Usage { kind: UsageKind::Checked, at: START, amount }],
        max_debt: 200,
        min_level: 0,
        deal: Deal::default(),
        loans: Vec::new(),
        publish: false,
    }
}

fn per_minute(meter: Meter, sharing: Sharing) -> Spec {
    Spec { meter, sharing, window: 60_000, limit: 100, capacity: 100, rollover: 0 }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// If this or the next fails, what an earlier release stored no longer opens: add a version and a
/// migration.
#[tokio::test]
async fn a_counter_has_these_bytes_in_redis() {
    let server = Server::new("- {name: golden, key: user_id, limit: 100, window: 60}");
    server.at(1500).check(json!({"attributes": {"user_id": "alice"}, "cost": 3})).await;
    let names: Vec<Vec<u8>> = server.twin.redis.query(cmd("KEYS").arg("{w}???????????"));
    assert_eq!(hex(&names[0]), "7b777dee888e63d5ca095f548b48");
    assert_eq!(
        hex(&server.twin.redis.query::<Vec<u8>>(cmd("GET").arg(&names[0]))),
        "0101 00000000ea60 000000000000 00000064 00000064 03b3d512b1dc 00000003 00000000 00000000 00000000".replace(' ', "")
    );
}

#[tokio::test]
async fn a_counter_s_sections_have_these_bytes_in_redis() {
    let (time, clock) = manual_clock();
    let twin = Twin::new(&programs()[0], Arc::new(MemoryShard::new(clock, 100)));
    let (key, header) = (Key::default(), twin.read(&[]).await.unwrap().header);
    let stored = async |spec: Spec, amount, loans: &[Piece]| {
        let key = key.at(spec.sharing as u64);
        let amendment = Amendment { loans: loans.into(), ..merging(key, spec, amount) };
        assert_eq!(twin.amend(&header, &[amendment]).await, Ok(vec![true]));
        let name = [b"{w}".as_slice(), &key.0].concat();
        hex(&twin.redis.query::<Vec<u8>>(cmd("GET").arg(name))[44..])
    };
    time.fetch_add(1500, Relaxed);
    let log = Spec { rollover: 9, ..per_minute(Meter::Log, Sharing::Global) };
    assert_eq!(
        stored(log, 103, &[]).await,
        "80 00000067 00000000 00000000 0000000d 03b3d512ac00 00000000000067 \
         83 00000000000009 00000000000000 \
         84 00000000000000 00000000000000 00000000000003 \
         85 000000000001 0000 00000002 aabb"
            .replace(' ', "")
    );
    let exact = per_minute(Meter::Fixed, Sharing::Exact);
    assert_eq!(
        stored(exact, 1, &[Piece { until: START + 60_000, net: -2 }]).await,
        "81 00000000000032 0000000000000000 000000000000 \
         82 00000000000000 000000000000 00000000000000 00000000000000 000000000000 \
         0000000e 03b3d5139660 fffffffffffffffe \
         85 000000000001 0000 00000002 aabb"
            .replace(' ', "")
    );
}

#[tokio::test]
async fn a_log_that_was_used_once_is_as_small_as_any_counter() {
    let server = Server::new("- {name: log, limit: 100, window: 60, algorithm: sliding_log}");
    let redis = &server.twin.redis;
    let mut sizes = Vec::new();
    for time in [1500, 1600, 1700] {
        server.at(time).check(json!({"cost": 3})).await;
        let names: Vec<Vec<u8>> = redis.query(cmd("KEYS").arg("{w}???????????"));
        sizes.push(redis.query::<usize>(cmd("STRLEN").arg(&names[0])));
    }
    assert_eq!(sizes, [44, 44 + 17 + 2 * 13, 44 + 17 + 3 * 13]);
}

#[tokio::test]
async fn an_unused_window_lives_longer_as_the_last_one_s_excess_grows() {
    let twin = Twin::new(&programs()[0], Arc::new(MemoryShard::new(manual_clock().1, 100)));
    let (key, header) = (Key::default(), twin.read(&[]).await.unwrap().header);
    for (revision, amount, lives) in [(0, 100, 120_000), (1, 200, 180_000)] {
        let spec = per_minute(Meter::Fixed, Sharing::Global);
        let usage = vec![Usage { kind: UsageKind::Checked, at: START - 1, amount }];
        twin.amend(&header, &[Amendment { revision, usage, ..merging(key, spec, 0) }])
            .await
            .unwrap();
        let cell = twin.read(&[key]).await.unwrap().cells.remove(0).unwrap();
        assert_eq!(cell.expires_at(), START + lives);
    }
}

#[tokio::test]
async fn a_bucket_that_is_no_longer_exact_keeps_the_fraction_that_it_had_drained() {
    let (time, clock) = manual_clock();
    let twin = Twin::new(&programs()[0], Arc::new(MemoryShard::new(clock, 100)));
    let header = twin.read(&[]).await.unwrap().header;
    twin.swap_header(&header, &Header { recovered: true, ..header.clone() }).await.unwrap();
    let mut drained = 0.0;
    for sharing in [Sharing::Exact, Sharing::Local, Sharing::Local] {
        time.fetch_add(1, Relaxed);
        let spec = per_minute(Meter::Bucket, sharing);
        let charge =
            Charge { key: Key::default(), spec, share: 50, cost: 1, intent: Intent::Spend };
        drained = twin.check([charge].into()).await.unwrap().cells[0].drained;
    }
    assert!(149.9 < drained && drained < 150.0, "just under half a rate, then a whole: {drained}");
}
