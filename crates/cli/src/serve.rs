use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use futures_util::future::try_join_all;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;
use weir_service::http::{Front, Gateway, Listener, Options, Token};
use weir_service::{Limiter, Service};
use weir_store::{DEFAULT_MAX_COUNTERS, MemoryShard, RedisOptions, RedisUrl, Store, steady_clock};

use crate::reload::{ReloadMetrics, follow};
use crate::settings::{Redis, Settings};
use crate::sources::Sources;
use crate::{logging, server, shutdown_signal};

#[derive(clap::Args)]
pub struct Args {
    /// The rules file; with no --config, this is one region alone
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// A folder of envoyproxy/ratelimit's files, beside the rules or in their place
    #[arg(long, value_name = "DIR")]
    envoy_config: Option<PathBuf>,
    /// The Redis to count in [default: the region's, or else memory]
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// The settings file
    #[arg(long, value_name = "FILE", env = "WEIR_CONFIG")]
    config: Option<PathBuf>,
    /// Which of the settings' regions this is
    #[arg(long, value_name = "NAME", env = "WEIR_REGION")]
    region: Option<String>,
    /// HOST:PORT or unix:PATH; may be repeated [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS", value_parser = server::parse_listen)]
    listen: Vec<String>,
}

/// Where a server counts.
#[derive(Clone)]
pub enum Counters {
    Memory(Store),
    Redis(RedisUrl, RedisOptions),
}

impl Counters {
    pub fn in_memory(settings: &Settings) -> Store {
        let most = settings.max_counters.map_or(DEFAULT_MAX_COUNTERS, |count| count.0 as usize);
        Store::new(Arc::new(MemoryShard::new(steady_clock(), most)))
    }

    /// With connections of its own, on the calling runtime.
    async fn limiter(&self, service: Arc<Service>) -> Limiter {
        match self {
            Self::Memory(store) => Limiter::new(service, store.clone()),
            Self::Redis(url, options) => {
                Limiter::new(service, Store::redis(url, options).await).remembering_denials()
            }
        }
    }
}

/// A check server, ready to run.
pub struct Server {
    pub service: Arc<Service>,
    pub counters: Counters,
    pub listeners: Vec<Listener>,
    pub workers: usize,
    pub registry: Registry,
    pub is_ready: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Server {
    pub async fn run(self, settings: &Settings, stop: CancellationToken) -> Result<()> {
        let Self { service, counters, listeners, workers, mut registry, is_ready } = self;
        service.register(&mut registry);
        let draining = stop.clone();
        let options = Options {
            api_token: settings.api_token.as_deref().map(Token::new),
            admin_token: settings.admin_token.as_deref().map(Token::new),
            gateway: Gateway {
                trusted_proxies: settings.trusted_proxies.0.clone(),
                header_attributes: settings.header_attributes.0.clone(),
            },
            registry: Arc::new(registry),
            is_ready: Arc::new(move || is_ready() && !draining.is_cancelled()),
        };
        let limiter = counters.limiter(service.clone()).await;
        // A store that is down now is caught up with when it is back.
        let _ = limiter.catch_up().await;
        let (shared, own_counters) = (service.clone(), counters.clone());
        let front = async move || Front::new(own_counters.limiter(shared.clone()).await, &options);
        tokio::select! {
            served = server::run(listeners, workers, settings, Some(&service), stop, front) => served,
            () = limiter.upkeep(rand::random()) => Ok(()),
        }
    }
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut settings = Settings::load(self.config.as_deref())?;
        if let Some(url) = self.redis {
            settings.redis = Some(Redis(url.parse().map_err(|error| anyhow!("--redis: {error}"))?));
        }
        logging::start(&settings, "info")?;
        let stop = shutdown_signal()?;
        let (regions, secret) = (settings.regions(self.region.as_deref())?, settings.key_secret());

        settings.rules = self.rules.or(settings.rules);
        settings.envoy_config = self.envoy_config.or(settings.envoy_config);
        let sources = Sources::of(&settings).ok().context("there are no rules: give --rules FILE, --envoy-config DIR, or --config FILE and --region NAME")?;
        let texts = sources.read()?;
        let service = Service::new(
            regions.clone(),
            texts.parse(&regions, &secret)?,
            steady_clock(),
            settings.privacy(),
        );
        let (mut registry, reloads, reloaded) =
            (Registry::default(), ReloadMetrics::default(), service.clone());
        reloads.register(&mut registry);
        follow(
            move || sources.read(),
            texts,
            reloads,
            move |texts| {
                reloaded.set_rules(texts.parse(reloaded.regions(), &secret)?);
                Ok(())
            },
        )?;

        let addresses = [self.listen, settings.listen.0.clone()]
            .into_iter()
            .find(|addresses| !addresses.is_empty());
        let addresses = addresses.unwrap_or_else(|| vec!["127.0.0.1:8080".into()]);
        let listeners =
            try_join_all(addresses.iter().map(|address| server::listen(address, Some(&settings))))
                .await?;
        let (counters, store) = match settings.redis(&regions)? {
            Some((url, options)) => {
                (Counters::Redis(url.clone(), options), format!("Redis at {url}"))
            }
            None => (Counters::Memory(Counters::in_memory(&settings)), "memory".into()),
        };
        let workers = settings.workers.map_or_else(default_workers, |count| count.0 as usize);
        tracing::info!(
            listen = addresses.join(","),
            region = regions.name(regions.own()),
            store,
            workers,
            "serving"
        );
        Server {
            service,
            counters,
            listeners,
            workers: workers.min(256),
            registry,
            is_ready: Arc::new(|| true),
        }
        .run(&settings, stop)
        .await
    }
}

/// One core is left for the kernel's networking and for whatever shares the machine. A worker that
/// has to compete for its core makes smaller batches and answers later.
fn default_workers() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1))
}
