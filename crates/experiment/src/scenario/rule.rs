//! The rule under test, and the names that rules files use for its parts.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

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

macro_rules! named {
    ($kind:ident, $noun:literal, { $($variant:ident => $name:literal),+ $(,)? }) => {
        /// Displays as a rules file spells it, and parses in any letter case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum $kind {
            $(#[serde(rename = $name)] $variant),+
        }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl FromStr for $kind {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(format!("{text:?} is not {}: use {}", $noun, [$($name),+].join(", "))),
                }
            }
        }
    };
}

named!(Algorithm, "an algorithm", {
    SlidingCounter => "sliding_counter",
    FixedWindow => "fixed_window",
    SlidingLog => "sliding_log",
    TokenBucket => "token_bucket",
    LeakyBucket => "leaky_bucket",
});

named!(Scope, "a scope", {
    Global => "global",
    Exact => "exact",
    RegionalShare => "regional_share",
    PerRegion => "per_region",
});

impl Algorithm {
    pub fn is_bucket(self) -> bool {
        matches!(self, Self::TokenBucket | Self::LeakyBucket)
    }
}
