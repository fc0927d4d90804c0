//! Follows the rules as they are edited.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;

/// The file is read, not watched, which also sees a swapped symbolic link. A change counts once two
/// readings agree, so that a file is not taken while it is being written.
const POLL: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub struct ReloadMetrics {
    reloads: Counter,
    failures: Counter,
    broken: Gauge,
}

impl ReloadMetrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "weir_rules_reloads",
            "Edits of the rules that were taken up",
            self.reloads.clone(),
        );
        registry.register(
            "weir_rules_reload_failures",
            "Edits of the rules that were refused",
            self.failures.clone(),
        );
        registry.register(
            "weir_rules_broken",
            "1 while the rules file is broken and older rules are in force",
            self.broken.clone(),
        );
    }
}

/// Gives `apply` each new result of `read`, which is `current` now; on SIGHUP, at once.
pub fn follow<T: Clone + PartialEq + Send + Sync + 'static>(
    read: impl Fn() -> Result<T> + Send + Sync + 'static,
    current: T,
    metrics: ReloadMetrics,
    apply: impl Fn(&T) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let (read, apply) = (Arc::new(read), Arc::new(apply));
    tokio::spawn(async move {
        let (mut handled, mut last_read) = (Ok(current), None);
        loop {
            let asked = tokio::time::timeout(POLL, hangup.recv()).await.is_ok();
            let read = read.clone();
            let Ok(read) =
                spawn_blocking(move || read().map_err(|error| format!("{error:#}"))).await
            else {
                return;
            };
            if !asked
                && (read == handled || last_read.replace(read.clone()).as_ref() != Some(&read))
            {
                continue;
            }
            (handled, last_read) = (read.clone(), None);
            let apply = apply.clone();
            let Ok(applied) =
                spawn_blocking(move || apply(&read?).map_err(|error| format!("{error:#}"))).await
            else {
                return;
            };
            metrics.broken.set(applied.is_err().into());
            match applied {
                Ok(()) => {
                    metrics.reloads.inc();
                    tracing::info!("reloaded the rules");
                }
                Err(mistakes) => {
                    metrics.failures.inc();
                    tracing::error!(
                        mistakes,
                        "the rules file is broken; the rules from before stay in force"
                    );
                }
            }
        }
    });
    Ok(())
}
