//! Polling, so that no test depends on how fast the machine is.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Enough for several brokers to start at once on two busy cores.
pub const PATIENCE: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(20);

/// Whether `holds` came true within `limit`.
pub fn poll(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        sleep(PAUSE);
    }
    true
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(poll(PATIENCE, holds), "waited {PATIENCE:?} in vain until {what}");
}

#[track_caller]
pub fn becomes<T: Debug + PartialEq>(what: &str, wanted: T, mut read: impl FnMut() -> T) {
    if !poll(PATIENCE, || read() == wanted) {
        assert_eq!(read(), wanted, "{what}, after {PATIENCE:?}");
    }
}
