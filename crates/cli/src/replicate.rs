use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use weir_core::Regions;
use weir_replicator::{Conditions, Metrics, PeerReport, Replicator, Status, kafka_link, wire};
use weir_service::http::{Front, probes};
use weir_service::{PeerHealth, ReplicatorReport};
use weir_store::{RedisOptions, Store};

use crate::reload::{ReloadMetrics, follow};
use crate::settings::{LinkDelay, Settings};
use crate::sources::{Sources, Texts};
use crate::{demo, logging, server, shutdown_signal};

/// No check waits for a replicator, so it can be more patient with Redis than a server.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
const CUTS_POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The settings file
    #[arg(long, value_name = "FILE", env = "WEIR_CONFIG")]
    config: PathBuf,
    /// Which of the settings' regions this is
    #[arg(long, value_name = "NAME", env = "WEIR_REGION")]
    region: Option<String>,
    /// Where to answer /healthz, /readyz and /metrics [default: 127.0.0.1:8090, or any free port]
    #[arg(long, value_name = "ADDRESS", value_parser = server::parse_listen)]
    listen: Option<String>,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let settings = Settings::load(Some(&self.config))?;
        logging::start(&settings, "info")?;
        let stop = shutdown_signal()?;
        let (regions, secret) = (settings.regions(self.region.as_deref())?, settings.key_secret());
        ensure!(
            regions.count() > 1,
            "{}: a replicator needs at least two `regions`",
            self.config.display()
        );

        // The rules are read only to tell whether the peers have the same.
        let sources = Sources::of(&settings).with_context(|| self.config.display().to_string())?;
        let (texts, own_regions) = (sources.read()?, regions.clone());
        let fingerprint = move |texts: &Texts| {
            anyhow::Ok(texts.parse(&own_regions, &secret)?.fingerprint(&own_regions, &secret))
        };
        let (latest, fingerprints) = watch::channel(fingerprint(&texts)?);
        let (mut registry, reloads, metrics) =
            (Registry::default(), ReloadMetrics::default(), Metrics::default());
        reloads.register(&mut registry);
        metrics.register(&mut registry);
        follow(
            move || sources.read(),
            texts,
            reloads,
            move |texts| Ok(latest.send(fingerprint(texts)?)?),
        )?;

        let listener = match &self.listen {
            Some(address) => server::listen(address, None).await?,
            // A second replicator on one machine must not fail for a port that it hardly needs.
            None => match server::listen("127.0.0.1:8090", None).await {
                Err(_) => server::listen("127.0.0.1:0", None).await?,
                listener => listener?,
            },
        };
        let mut link = kafka_link(&regions, &settings.kafka()?, |peer, end| {
            match experiment(&settings, &regions, peer) {
                Some(conditions) => wire(conditions, 0, end),
                None => end,
            }
        })?;
        let (url, options) = settings.redis(&regions)?.context("a replicator needs `redis`")?;
        tracing::info!(region = regions.name(regions.own()), redis = %url, listen = %listener, "replicating");
        let store = Store::redis(
            &url,
            &RedisOptions { timeout: options.timeout.max(STORE_TIMEOUT), ..options },
        )
        .await;
        let replicator =
            Replicator::new(store.clone(), regions.clone(), rand::random(), fingerprints, metrics);
        tokio::spawn(report(replicator.status(), regions.name(regions.own()).into(), store));

        let (status, registry) = (replicator.status(), Arc::new(registry));
        let router = probes(Router::new(), registry, move || status.borrow().ready);
        tokio::select! {
            served = server::run(vec![listener], 1, &settings, None, stop, async move || Front::only(router.clone())) => served,
            () = replicator.run(&mut link) => Ok(()),
        }
    }
}

/// Tells the admin page, in every region, how a replicator stands.
pub async fn report(mut status: watch::Receiver<Status>, region: String, store: Store) {
    loop {
        let Status { recovered, peers, .. } = status.borrow().clone();
        let reachable: Vec<_> = peers.iter().map(|peer| peer.reachable).collect();
        let health = |PeerReport { name, reachable, lag_ms, differs }| PeerHealth {
            name,
            reachable,
            lag_ms,
            differs: differs.into_iter().map(Into::into).collect(),
        };
        let report = ReplicatorReport {
            region: region.clone(),
            recovered,
            peers: peers.into_iter().map(health).collect(),
        };
        // The store reports its own outages.
        let _ = report.post(&store).await;
        // The commands warn of regions that are out of touch, so a change in that is told at once.
        let has_changed =
            |now: &Status| !now.peers.iter().map(|peer| &peer.reachable).eq(&reachable);
        tokio::select! {
            true = async { status.wait_for(has_changed).await.is_ok() } => {}
            () = tokio::time::sleep(Duration::from_secs(1)) => {}
        }
    }
}

/// The delay and the cuts that the settings put on the link from a peer, if any.
fn experiment(
    settings: &Settings,
    regions: &Regions,
    peer: usize,
) -> Option<watch::Receiver<Conditions>> {
    let ends = [regions.own(), peer].map(|index| regions.name(index).to_owned());
    let delay = settings.link_delay.map(|delay| match delay {
        LinkDelay::Demo => demo::delay(&ends[0], &ends[1]),
        LinkDelay::Fixed(span) => span.0,
    });
    let (sender, conditions) =
        watch::channel(Conditions { delay: delay.unwrap_or_default(), ..Conditions::default() });
    if let Some(path) = settings.link_cuts.clone() {
        tokio::spawn(async move {
            loop {
                let listed = tokio::fs::read_to_string(&path).await.unwrap_or_default();
                let cut = listed.lines().any(|line| ends.iter().any(|name| name == line.trim()));
                sender.send_if_modified(|conditions| {
                    std::mem::replace(&mut conditions.cut, cut) != cut
                });
                tokio::time::sleep(CUTS_POLL).await;
            }
        });
    }
    (delay.is_some() || settings.link_cuts.is_some()).then_some(conditions)
}
