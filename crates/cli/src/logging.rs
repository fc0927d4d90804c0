use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

use crate::settings::{LogFormat, Settings};

/// The Kafka client reports every try to reach a broker. Weir's own logs say it once.
const QUIET: &str = "librdkafka=off,rdkafka=off";

pub fn start(settings: &Settings, default_level: &str) -> Result<()> {
    let level = settings.log.as_ref().map_or(default_level, |filter| &filter.0);
    let filter = EnvFilter::try_new(format!("{QUIET},{level}"))
        .context("the setting `log` is not a level such as debug")?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .log_internal_errors(false);
    match settings.log_format {
        LogFormat::Json => logs.json().flatten_event(true).init(),
        LogFormat::Text => logs.with_target(false).with_ansi(stderr().is_terminal()).init(),
    }
    Ok(())
}
