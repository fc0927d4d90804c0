//! The settings file and the `WEIR_*` variables over it. `docs/settings.md` describes each.

mod mistakes;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use config::{Config, Environment, File, FileFormat};
use serde::{Deserialize, Deserializer};
use weir_core::Regions;
use weir_core::rules::{KeySecret, parse_amount, parse_choice, parse_latency};
use weir_replicator::KafkaSettings;
use weir_service::Privacy;
use weir_store::{RedisOptions, RedisUrl};

use crate::files::{located, read_text};
use crate::gateway::{HeaderAttributes, Ranges};
use crate::server::parse_listen;
use mistakes::Field;

/// Declares a value that is read from its text, because `config` would round 1.6 and take `true` for 1.
macro_rules! from_text {
    ($($type:ty: $parse:expr;)*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let parse: fn(&str) -> Result<Self, String> = $parse;
                parse(String::deserialize(from)?.trim()).map_err(serde::de::Error::custom)
            }
        }
    )*};
}

#[derive(Clone, Copy, Debug)]
pub struct Count(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Span(pub std::time::Duration);

#[derive(Clone, Debug)]
pub struct Redis(pub RedisUrl);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Auth {
    #[default]
    Token,
    None,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug)]
pub enum LinkDelay {
    Demo,
    Fixed(Span),
}

/// Never blank: that would let in anyone who sends a blank one.
#[derive(Clone)]
pub struct Token(pub String);

impl Deref for Token {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug)]
pub struct LogFilter(pub String);

fn log_filter(text: &str) -> Result<LogFilter, String> {
    // The filter would take any other bare word for a module's name, and log nothing.
    let is_typo = |part: &&str| {
        !part.contains('=') && part.trim().parse::<tracing::level_filters::LevelFilter>().is_err()
    };
    if let Some(word) = text.split(',').find(is_typo) {
        return Err(format!("must be off, error, warn, info, debug or trace, not {word:?}"));
    }
    tracing_subscriber::EnvFilter::try_new(text).map_err(|error| error.to_string())?;
    Ok(LogFilter(text.into()))
}

fn span(text: &str) -> Result<Span, String> {
    parse_latency(text).map(|ms| Span(std::time::Duration::from_millis(ms)))
}

from_text! {
    Count: |text| {
        let count = parse_amount(text).ok().and_then(|count| count.try_into().ok()).filter(|count| *count > 0);
        count.map(Count).ok_or_else(|| format!("must be a whole number from 1 to {}, not {text:?}", u32::MAX))
    };
    Span: |text| span(text).and_then(|span| if span.0.is_zero() { Err("must be above 0".into()) } else { Ok(span) });
    Token: |text| if text.is_empty() { Err("is empty; give it a value, or leave it out".into()) } else { Ok(Token(text.into())) };
    LogFilter: log_filter;
    Redis: |text| text.parse().map(Redis).map_err(|error| error.to_string());
    Auth: |text| parse_choice(text, &[("token", Auth::Token), ("none", Auth::None)]);
    LogFormat: |text| parse_choice(text, &[("text", LogFormat::Text), ("json", LogFormat::Json)]);
    LinkDelay: |text| if text.eq_ignore_ascii_case("demo") { Ok(LinkDelay::Demo) } else { span(text).map(LinkDelay::Fixed) };
}

/// A list, or its items with commas between, which is all that a variable can hold.
#[derive(Clone, Debug, Default)]
pub struct List(pub Vec<String>);

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = config::Value::deserialize(from)?;
        let items = value.clone().into_array().unwrap_or_else(|_| vec![value]);
        let texts: Result<Vec<String>, _> =
            items.into_iter().map(config::Value::into_string).collect();
        let texts =
            texts.map_err(|_| serde::de::Error::custom("must be a value or a list of values"))?;
        Ok(Self(
            texts
                .iter()
                .flat_map(|text| text.split(','))
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(Into::into)
                .collect(),
        ))
    }
}

/// Where to listen.
#[derive(Clone, Debug, Default)]
pub struct Addresses(pub Vec<String>);

impl<'de> Deserialize<'de> for Addresses {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let all: Result<_, _> =
            List::deserialize(from)?.0.iter().map(|text| parse_listen(text)).collect();
        all.map(Self).map_err(serde::de::Error::custom)
    }
}

/// Declares a mapping together with its `FIELDS`, by which each can be checked on its own.
macro_rules! mapping {
    ($(#[$whole:meta])* $mapping:ident { $($(#[$own:meta])* $name:ident: $type:ty,)* }) => {
        $(#[$whole])*
        #[serde(deny_unknown_fields)]
        pub struct $mapping {
            $($(#[$own])* pub $name: $type,)*
        }

        impl $mapping {
            const FIELDS: &[Field] =
                &[$((stringify!($name), |value| <$type>::deserialize(value).map(drop))),*];
        }
    };
}

mapping! {
    #[derive(Clone, Deserialize)]
    Region {
        share: Count,
        redis: Option<Redis>,
        #[serde(default)]
        kafka: List,
        #[serde(default)]
        kafka_options: BTreeMap<String, String>,
    }
}

mapping! {
    /// It has no `Debug`, so that its secrets cannot reach a log.
    #[derive(Clone, Default, Deserialize)]
    #[serde(default)]
    Settings {
        rules: Option<PathBuf>,
        envoy_config: Option<PathBuf>,
        envoy_merge_domains: bool,
        trusted_proxies: Ranges,
        header_attributes: HeaderAttributes,
        regions: BTreeMap<String, Region>,
        redis: Option<Redis>,
        kafka_options: BTreeMap<String, String>,
        listen: Addresses,
        auth: Auth,
        workers: Option<Count>,
        max_connections: Option<Count>,
        max_counters: Option<Count>,
        store_timeout: Option<Span>,
        log: Option<LogFilter>,
        log_format: LogFormat,
        link_delay: Option<LinkDelay>,
        link_cuts: Option<PathBuf>,
        api_token: Option<Token>,
        admin_token: Option<Token>,
        secret_attributes: List,
        key_secret: Option<String>,
        redis_password: Option<String>,
        kafka_password: Option<String>,
    }
}

impl Settings {
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let variables = variables();
        let file = file.map(|path| read_text(path).map(|text| (path, text))).transpose()?;
        let in_file = file.iter().filter_map(|(path, text)| {
            let found = mistakes::in_file(text);
            (!found.is_empty()).then(|| located(path, &found).to_string())
        });
        let found: Vec<_> = in_file.chain(mistakes::in_variables(&variables)).collect();
        ensure!(found.is_empty(), found.join("\n"));

        let mut sources = Config::builder();
        if let Some((path, text)) = file {
            sources = sources.add_source(File::from_str(&text, FileFormat::Yaml));
            let alone: Self = sources.build_cloned()?.try_deserialize()?;

            // A path in the file is relative to the file; one in a variable is not.
            let folder = path.parent().unwrap_or(Path::new(""));
            for (name, relative) in [
                ("rules", alone.rules),
                ("envoy_config", alone.envoy_config),
                ("link_cuts", alone.link_cuts),
            ] {
                let Some(relative) = relative else { continue };
                let absolute = Config::builder()
                    .set_override(name, folder.join(relative).to_str())?
                    .build()?;
                sources = sources.add_source(absolute);
            }
        }
        let variables =
            Environment::with_prefix("WEIR").source(Some(variables.into_iter().collect()));
        Ok(sources.add_source(variables).build()?.try_deserialize()?)
    }

    /// The regions as `own` sees them. Settings that name none describe one region alone.
    pub fn regions(&self, own: Option<&str>) -> Result<Regions> {
        let names = || self.regions.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        match own {
            None if self.regions.is_empty() => Ok(Regions::alone()),
            None => bail!("say which region this is with --region: {}", names()),
            Some(own) if self.regions.is_empty() => {
                bail!("--region {own} needs a settings file that has `regions`: give --config")
            }
            Some(own) => Ok(Regions::new(
                self.regions.iter().map(|(name, region)| (&**name, region.share.0)),
                own,
            )?),
        }
    }

    pub fn key_secret(&self) -> KeySecret {
        KeySecret::new(self.key_secret.as_deref().unwrap_or_default().trim())
    }

    pub fn privacy(&self) -> Privacy {
        Privacy::new(self.key_secret(), self.secret_attributes.0.clone())
    }

    /// `None` for a region alone that counts in memory.
    pub fn redis(&self, regions: &Regions) -> Result<Option<(RedisUrl, RedisOptions)>> {
        let name = regions.name(regions.own());
        let url = match (&self.redis, self.regions.get(name)) {
            (Some(redis), _) => redis,
            (None, Some(region)) => region
                .redis
                .as_ref()
                .with_context(|| format!("the region {name} has no `redis`"))?,
            (None, None) => return Ok(None),
        };
        let url = self.redis_password.iter().fold(url.0.clone(), |url, password| {
            url.with_password(password.trim_end_matches(['\r', '\n']))
        });
        let timeout = self.store_timeout.map_or(weir_store::DEFAULT_TIMEOUT, |timeout| timeout.0);
        Ok(Some((url, RedisOptions { timeout, clock: None })))
    }

    /// In the order of the regions' indexes.
    pub fn kafka(&self) -> Result<Vec<KafkaSettings>> {
        let lacking = self.regions.iter().filter(|(_, region)| region.kafka.0.is_empty());
        let lacking: Vec<_> =
            lacking.map(|(name, _)| format!("the region {name} has no `kafka`")).collect();
        ensure!(lacking.is_empty(), lacking.join("; "));
        let of_region = |region: &Region| {
            let password = self.kafka_password.iter().map(|password| {
                ("sasl.password".into(), password.trim_end_matches(['\r', '\n']).into())
            });
            let options = self
                .kafka_options
                .clone()
                .into_iter()
                .chain(password)
                .chain(region.kafka_options.clone())
                .collect();
            KafkaSettings { brokers: region.kafka.0.join(","), options }
        };
        Ok(self.regions.values().map(of_region).collect())
    }
}

fn setting_of(variable: &str) -> Option<&'static Field> {
    let name = variable.strip_prefix("WEIR_")?;
    Settings::FIELDS.iter().find(|(field, _)| field.eq_ignore_ascii_case(name))
}

/// Those that are settings. An empty one counts as unset, except a token: that is more likely a
/// secret that failed to arrive.
fn variables() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, value)| {
            setting_of(name)
                .is_some_and(|(field, _)| !value.is_empty() || field.ends_with("_token"))
        })
        .collect()
}
