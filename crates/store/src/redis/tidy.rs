//! Watches Redis's clock, and deletes the counters that were kept past their time in case it was
//! stepped.

use std::sync::Weak;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::keys::Names;
use super::{Remote, typed};
use crate::StoreError;

const PAUSE: Duration = Duration::from_secs(1);
/// Counters for each call, during which Redis answers no check. When that has not been enough for a
/// whole pause, more go in each than this connection's checks can add meanwhile.
const FEW: usize = 100;
const MANY: usize = 1000;

/// Returns when the shard has been dropped.
pub async fn run(remote: Weak<Remote>, timeout: Duration) {
    loop {
        sleep(PAUSE).await;
        let Some(remote) = remote.upgrade() else { return };
        // A failure is the link's to report.
        let _ = remote.find("read", &[], &[], timeout).await;
        let _ = release(&remote, timeout).await;
    }
}

async fn release(remote: &Remote, timeout: Duration) -> Result<(), StoreError> {
    let (started, mut due) = (Instant::now(), Vec::new());
    loop {
        let most = if started.elapsed() < PAUSE { FEW } else { MANY };
        let command = |server: &_| {
            let mut call = remote.script.call("release", server, remote.drift.expected(), &due, 0);
            call.arg(most);
            call
        };
        let names: Vec<_> = typed(remote.link.call_even_if_full(timeout, command).await?)?;
        due = Names::keys_of(&names);
        if due.is_empty() {
            return Ok(());
        }
    }
}
