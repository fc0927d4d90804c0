use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::Status;

type Labels<const N: usize> = [(&'static str, String); N];

/// A replicator's metrics. Their number grows only with the regions.
#[derive(Clone, Default)]
pub struct Metrics {
    pub sent_frames: Counter,
    pub sent_bytes: Counter,
    pub sent_counters: Counter,
    pub(crate) send_failures: Counter,
    pub(crate) store_failures: Counter,
    pub(crate) sweeps: Counter,
    pub(crate) loans: Counter,
    pub(crate) recovered: Gauge,
    pub(crate) received_bytes: Family<Labels<1>, Counter>,
    pub(crate) skipped_frames: Family<Labels<1>, Counter>,
    pub(crate) peer_up: Family<Labels<1>, Gauge>,
    pub(crate) lag: Family<Labels<1>, Gauge<f64, AtomicU64>>,
    pub(crate) disagreement: Family<Labels<2>, Gauge>,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let all = self.clone();
        let registry = registry.sub_registry_with_prefix("weir_replication");
        registry.register("sent_frames", "Frames that the link has accepted", all.sent_frames);
        registry.register("sent_bytes", "Bytes in those frames", all.sent_bytes);
        registry.register("sent_counters", "Counters put into frames", all.sent_counters);
        registry.register("send_failures", "Failed tries to send a frame", all.send_failures);
        registry.register("store_failures", "Rounds that the store broke off", all.store_failures);
        registry.register(
            "sweeps",
            "Times that the whole state was sent because a peer asked",
            all.sweeps,
        );
        registry.register("loans", "Times that part of an exact limit was lent", all.loans);
        registry.register(
            "recovered",
            "1 once every peer has told this store what it knows",
            all.recovered,
        );
        registry.register(
            "received_bytes",
            "Bytes in the frames read from a peer",
            all.received_bytes,
        );
        registry.register("skipped_frames", "Frames that could not be used", all.skipped_frames);
        registry.register("peer_up", "1 while a peer and this region hear each other", all.peer_up);
        registry.register("lag_seconds", "The age of the latest frame merged from a peer", all.lag);
        registry.register(
            "disagreement",
            "1 while a peer differs on rules, shares, key secret or clock",
            all.disagreement,
        );
    }

    /// Sets the gauges, and logs what has changed.
    pub(crate) fn observe(&self, before: &Status, status: &Status) {
        self.recovered.set(status.recovered.into());
        for (index, now) in status.peers.iter().enumerate() {
            let (peer, before) = (&now.name, before.peers.get(index));
            let label = [("peer", peer.clone())];
            if let Some(lag) = now.lag_ms {
                self.lag.get_or_create(&label).set(lag as f64 / 1000.0);
            }
            if before.is_some_and(|before| {
                (before.reachable, &before.differs) == (now.reachable, &now.differs)
            }) {
                continue;
            }
            self.peer_up.get_or_create(&label).set(now.reachable.into());
            for about in ["rules", "shares", "key_secret", "clock"] {
                let labels = [("peer", peer.clone()), ("about", about.into())];
                self.disagreement.get_or_create(&labels).set(now.differs.contains(&about).into());
            }
            let Some(before) = before else { continue };
            match (before.reachable, now.reachable) {
                (false, true) => tracing::info!(peer, "in touch with a peer"),
                (true, false) => tracing::warn!(peer, "out of touch with a peer"),
                _ => {}
            }
            match now.differs.as_slice() {
                differs if differs == before.differs => {}
                [] => tracing::info!(peer, "a peer agrees with this region again"),
                differs => tracing::warn!(
                    peer,
                    about = differs.join(","),
                    "a peer disagrees with this region"
                ),
            }
        }
    }
}
