//! The rule under test.

use serde::Serialize;
pub use weir_core::rules::{Algorithm, Scope};

/// Applies to each key on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    pub limit: u64,
    pub window_ms: u64,
    pub algorithm: Algorithm,
    /// A bucket's capacity. Without one it follows the limit, also when that changes.
    pub burst: Option<u64>,
    pub max_wait_ms: u64,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            limit: 100,
            window_ms: 1000,
            algorithm: Algorithm::SlidingCounter,
            burst: None,
            max_wait_ms: 500,
        }
    }
}
