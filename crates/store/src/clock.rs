use std::sync::Arc;
use std::time::{Instant, SystemTime};

use weir_core::Millis;

/// Tells the time since the Unix epoch.
pub type Clock = Arc<dyn Fn() -> Millis + Send + Sync>;

/// Starts from the system's clock and then runs evenly, whatever that one is set to.
pub fn steady_clock() -> Clock {
    let (started, since_epoch) =
        (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    Arc::new(move || (since_epoch + started.elapsed()).as_millis() as Millis)
}
