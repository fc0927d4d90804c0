//! The settings file and the `WEIR_*` variables over it. `docs/settings.md` describes each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use config::{Config, ConfigError, Environment, File, FileFormat};
use serde::{Deserialize, Deserializer};
use weir_core::Regions;
use weir_core::rules::{
    KeySecret, Mistake, Node, Value, parse_amount, parse_choice, parse_duration,
};
use weir_replicator::KafkaSettings;
use weir_service::Privacy;
use weir_store::{RedisOptions, RedisUrl};

use crate::files::{located, read_text};
use crate::gateway::{HeaderAttributes, Ranges};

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

fn span(text: &str) -> Result<Span, String> {
    parse_duration(text).map(|ms| Span(std::time::Duration::from_millis(ms)))
}

from_text! {
    Count: |text| {
        let count = parse_amount(text).ok().and_then(|count| count.try_into().ok()).filter(|count| *count > 0);
        count.map(Count).ok_or_else(|| format!("must be a whole number from 1 to {}, not {text:?}", u32::MAX))
    };
    Span: span;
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

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub share: Count,
    pub redis: Option<Redis>,
    #[serde(default)]
    pub kafka: List,
    #[serde(default)]
    pub kafka_options: BTreeMap<String, String>,
}

/// Declares the settings together with their names, so that other variables can be ignored.
macro_rules! settings {
    ($($name:ident: $type:ty,)*) => {
        /// It has no `Debug`, so that its secrets cannot reach a log.
        #[derive(Clone, Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Settings {
            $(pub $name: $type,)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

settings! {
    rules: Option<PathBuf>,
    envoy_config: Option<PathBuf>,
    envoy_merge_domains: bool,
    trusted_proxies: Ranges,
    header_attributes: HeaderAttributes,
    regions: BTreeMap<String, Region>,
    redis: Option<Redis>,
    kafka_options: BTreeMap<String, String>,
    listen: List,
    auth: Auth,
    workers: Option<Count>,
    max_connections: Option<Count>,
    max_counters: Option<Count>,
    store_timeout: Option<Span>,
    log: Option<String>,
    log_format: LogFormat,
    link_delay: Option<LinkDelay>,
    link_cuts: Option<PathBuf>,
    api_token: Option<String>,
    admin_token: Option<String>,
    secret_attributes: List,
    key_secret: Option<String>,
    redis_password: Option<String>,
    kafka_password: Option<String>,
}

impl Settings {
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let mut sources = Config::builder();
        if let Some(path) = file {
            let text = read_text(path)?;
            let tree = Node::parse(&text).map_err(|mistake| located(path, &[mistake]))?;
            tree.entries("{rules: rules.yaml}").map_err(|mistake| located(path, &[mistake]))?;
            sources = sources.add_source(File::from_str(&text, FileFormat::Yaml));
            let alone = sources.build_cloned().and_then(Config::try_deserialize::<Self>);
            let alone = alone.map_err(|error| located(path, &[locate(&error, &tree)]))?;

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
        let is_setting = |name: &str| {
            name.strip_prefix("WEIR_").is_some_and(|name| NAMES.contains(&&*name.to_lowercase()))
        };
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let variables = variables.filter(|(name, _)| is_setting(name)).collect();
        let all = sources
            .add_source(Environment::with_prefix("WEIR").ignore_empty(true).source(Some(variables)))
            .build()?;
        let settings: Self = all.try_deserialize().map_err(|error| {
            let (name, cause) = explain(&error);
            anyhow!("WEIR_{}: {cause}", name.to_uppercase())
        })?;
        // A blank token would let in anyone who sends a blank one.
        for (name, token) in
            [("api_token", &settings.api_token), ("admin_token", &settings.admin_token)]
        {
            if token.as_ref().is_some_and(|token| token.trim().is_empty()) {
                bail!("WEIR_{} (the setting `{name}`) is blank", name.to_uppercase());
            }
        }
        // The filter would take any other bare word for a module's name, and log nothing.
        let is_typo = |part: &&str| {
            !part.contains('=')
                && part.trim().parse::<tracing::level_filters::LevelFilter>().is_err()
        };
        if let Some(word) = settings.log.iter().flat_map(|filter| filter.split(',')).find(is_typo) {
            bail!("the setting `log` must be off, error, warn, info, debug or trace, not {word:?}");
        }
        Ok(settings)
    }

    /// The regions as `own` sees them. Settings that name none describe one region alone.
    pub fn regions(&self, own: Option<&str>) -> Result<Regions> {
        let names = || self.regions.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        if let Some(name) = self.regions.keys().find(|name| !is_region_name(name)) {
            bail!(
                "the region name {name:?} must be up to 100 letters, digits, dots, hyphens and underscores, to fit in a topic's name"
            );
        }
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
        let of_region = |(name, region): (&String, &Region)| {
            if region.kafka.0.is_empty() {
                bail!("the region {name} has no `kafka`");
            }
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
            Ok(KafkaSettings { brokers: region.kafka.0.join(","), options })
        };
        self.regions.iter().map(of_region).collect()
    }
}

fn is_region_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// The path of the setting, and what is wrong with it. The value is left out: it may be a secret.
fn explain(error: &ConfigError) -> (String, String) {
    match error {
        ConfigError::At { error, key, .. } => (key.clone().unwrap_or_default(), explain(error).1),
        ConfigError::Type { key, expected, .. } => {
            (key.clone().unwrap_or_default(), format!("must be {expected}"))
        }
        other => (String::new(), other.to_string()),
    }
}

/// `config` knows a mistake's path but not its line.
fn locate(error: &ConfigError, tree: &Node) -> Mistake {
    let (path, cause) = explain(error);
    let unknown = cause.strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
    let (mut node, mut line) = (tree, tree.line);
    for step in path.split('.').chain(unknown) {
        let Value::Map(entries) = &node.value else { break };
        if let Some((key, value)) = entries.iter().find(|(key, _)| key.text() == Ok(step)) {
            (node, line) = (value, key.line);
        }
    }
    Mistake { line, cause: if path.is_empty() { cause } else { format!("`{path}`: {cause}") } }
}
