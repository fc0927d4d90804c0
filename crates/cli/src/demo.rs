use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use weir_core::Regions;
use weir_experiment::Scenario;
use weir_replicator::{Conditions, Metrics, Replicator, local_links};
use weir_service::Service;
use weir_store::steady_clock;

use crate::files::{parse_rules, read_text};
use crate::reload::{ReloadMetrics, follow};
use crate::serve::{Counters, Server};
use crate::settings::{Settings, Token};
use crate::{logging, replicate, server, shutdown_signal, traffic};

const EXAMPLE_RULES: &str = include_str!("../../../regions/rules.yaml");

#[derive(clap::Args)]
pub struct Args {
    /// The rules file [default: the example rules]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The first of three ports in a row
    #[arg(long, default_value_t = 8081, value_parser = clap::value_parser!(u16).range(1..=65533))]
    port: u16,
    /// Send made-up traffic, to watch on the admin page
    #[arg(long)]
    traffic: bool,
}

/// The demo's regions, as the one at `index` sees them. They are every scenario's default.
pub fn regions(index: usize) -> Regions {
    let all = Scenario::default().regions;
    Regions::new(all.iter().map(|region| (&*region.name, region.share)), &all[index].name)
        .expect("the demo's regions are valid")
}

/// The one-way delay between two of the demo's regions.
pub fn delay(a: &str, b: &str) -> Duration {
    let Scenario { regions, delays, .. } = Scenario::default();
    let index =
        |name| regions.iter().position(|region| region.name == name).unwrap_or(regions.len());
    Duration::from_millis(delays.between_ms(index(a), index(b)))
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut settings = Settings::load(None)?;
        let made_up =
            settings.admin_token.is_none().then(|| format!("{:032x}", rand::random::<u128>()));
        settings.admin_token = settings.admin_token.or(made_up.clone().map(Token));
        logging::start(&settings, "warn,weir::reload=info")?;
        let (stop, secret) = (shutdown_signal()?, settings.key_secret());
        let path = self.rules.clone().unwrap_or_else(|| "the example rules".into());
        let text = self.rules.as_deref().map_or_else(|| Ok(EXAMPLE_RULES.into()), read_text)?;

        let names =
            Scenario::default().regions.into_iter().map(|region| region.name).collect::<Vec<_>>();
        let links = local_links(names.len(), 0, |from, to| {
            watch::channel(Conditions {
                delay: delay(&names[from], &names[to]),
                ..Conditions::default()
            })
            .1
        });
        let reloads = ReloadMetrics::default();
        let (mut services, mut statuses, mut servers) = (Vec::new(), Vec::new(), Vec::new());
        for (index, mut link) in links.into_iter().enumerate() {
            let regions = regions(index);
            let service = Service::new(
                regions.clone(),
                parse_rules(&path, &text, &regions, &secret)?,
                steady_clock(),
                settings.privacy(),
            );
            let address = format!("127.0.0.1:{}", self.port + index as u16);
            let listener =
                server::listen(&address, None).await.context("choose other ports with --port")?;

            let (store, metrics, mut registry) =
                (Counters::in_memory(&settings), Metrics::default(), Registry::default());
            metrics.register(&mut registry);
            reloads.register(&mut registry);
            let replicator = Replicator::new(
                store.clone(),
                regions,
                rand::random(),
                watch::channel(Default::default()).1,
                metrics,
            );
            let status = replicator.status();
            tokio::spawn(replicate::report(status.clone(), names[index].clone(), store.clone()));
            tokio::spawn(async move { replicator.run(&mut link).await });

            services.push(service.clone());
            statuses.push(status.clone());
            let is_ready = Arc::new(move || status.borrow().ready);
            let server = Server {
                service,
                counters: Counters::Memory(store),
                listeners: vec![listener],
                workers: 1,
                registry,
                is_ready,
            };
            servers.push(server.run(&settings, stop.clone()));
        }
        let urls: Vec<_> = (0..names.len()).map(|index| self.url(index)).collect();
        let rules = parse_rules(&path, &text, &regions(0), &secret)?;
        let traffic = self
            .traffic
            .then(|| traffic::Traffic::new(&rules, &urls, settings.api_token.as_deref()))
            .transpose()?;
        if self.rules.is_some() {
            let file = path.clone();
            follow(
                move || read_text(&file),
                text,
                reloads,
                move |text| {
                    services.iter().try_for_each(|service| {
                        parse_rules(&path, text, service.regions(), &secret)
                            .map(|rules| service.set_rules(rules))
                    })
                },
            )?;
        }
        let greeting = self.greeting(&names, settings.api_token.is_some(), made_up.as_deref());
        tokio::spawn(async move {
            for mut status in statuses {
                let _ = status.wait_for(|status| status.ready).await;
            }
            println!("{greeting}");
            if let Some(traffic) = traffic {
                traffic.run().await;
            }
        });
        try_join_all(servers).await.map(drop)
    }

    fn url(&self, index: usize) -> String {
        format!("http://127.0.0.1:{}", self.port + index as u16)
    }

    /// Only a token that was made up is printed: the user's own may guard something real.
    fn admin_hint(&self, made_up: Option<&str>) -> String {
        let url = self.url(0);
        let (link, variable) = match made_up {
            Some(token) => (format!("#token={token}"), format!(" WEIR_ADMIN_TOKEN={token}")),
            None => (" (sign in with WEIR_ADMIN_TOKEN)".into(), String::new()),
        };
        let traffic = if self.traffic { "" } else { " (--traffic gives it something to show)" };
        format!(
            "\nThe admin page{traffic}, and the same in a terminal:\n\n  {url}/admin{link}\n  \
             export WEIR_URL={url}{variable}; weir status\n"
        )
    }

    fn greeting(&self, names: &[String], has_token: bool, made_up: Option<&str>) -> String {
        let url = |index| self.url(index);
        let mut text = "Weir is ready: three regions, 35 to 70 ms apart.\n\n".to_owned();
        for (index, name) in names.iter().enumerate() {
            text += &format!("  {name}  {}\n", url(index));
        }
        text += &self.admin_hint(made_up);
        let token = if has_token { " -H \"X-Weir-Token: $WEIR_API_TOKEN\"" } else { "" };
        let curl = |index, more| {
            let body = format!(
                r#"{{"endpoint": "/api/v1/messages", "attributes": {{"user_id": "alice"}}{more}}}"#
            );
            format!("  curl -i {}/v1/check{token} -d '{body}'", url(index))
        };
        if self.rules.is_some() {
            return text
                + &format!(
                    "\nAsk whether a request may pass, with an endpoint and attributes from your rules:\n\n{}\n\nCtrl-C stops it.",
                    curl(0, "")
                );
        }
        let port = if self.port == 8081 { String::new() } else { format!(" --port {}", self.port) };
        text + &format!(
            "\nAlice may send 100 messages a minute, in all regions together. Spend them in {}:\n\n{}\n\n\
             A moment later, {} answers 429:\n\n{}\n\nTo compare the scopes under skewed traffic, run `weir skew{port}`. Ctrl-C stops the demo.",
            names[0],
            curl(0, r#", "cost": 100"#),
            names[2],
            curl(2, ""),
        )
    }
}
