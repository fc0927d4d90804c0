use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::str::FromStr;

use serde::Serialize;

use super::Calendar;
use super::condition::Condition;
use super::path::Pattern;
use super::values::{parse_choice, show_duration};
use crate::adaptive::Adaptive;
use crate::ban::Ban;
use crate::{Meter, Millis};

/// Declares an enum together with the words that a rules file uses for it. The first is the default.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $first:ident: $first_word:literal, $($variant:ident: $word:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum $name {
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $variant),*
        }

        impl $name {
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];
            pub const NAMES: &[(&str, Self)] = &[($first_word, Self::$first), $(($word, Self::$variant)),*];
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(Self::NAMES[*self as usize].0)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                parse_choice(text.trim(), Self::NAMES)
            }
        }
    };
}

choices!(Algorithm {
    SlidingCounter: "sliding_counter",
    FixedWindow: "fixed_window",
    SlidingLog: "sliding_log",
    TokenBucket: "token_bucket",
    LeakyBucket: "leaky_bucket"
});
choices!(Scope {
    Global: "global",
    Exact: "exact",
    RegionalShare: "regional_share",
    PerRegion: "per_region"
});
choices!(
    /// What a rule does with a request that lacks an attribute which it counts by.
    OnMissing { Skip: "skip", Deny: "deny" }
);
choices!(OnStoreFailure { Local: "local", Open: "open", Closed: "closed" });

impl Algorithm {
    pub fn is_bucket(self) -> bool {
        matches!(self, Self::TokenBucket | Self::LeakyBucket)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Window {
    Every(Millis),
    Calendar(Calendar),
}

impl Default for Window {
    fn default() -> Self {
        Self::Every(1000)
    }
}

impl fmt::Display for Window {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Every(ms) => formatter.write_str(&show_duration(*ms)),
            Self::Calendar(calendar) => formatter.write_str(Calendar::NAMES[*calendar as usize].0),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tiers {
    pub by: String,
    pub limits: BTreeMap<String, u64>,
}

/// A rule as it was written. `docs/rules.md` says what each field means.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Definition {
    pub name: Option<String>,
    pub id: Option<String>,
    pub endpoint: BTreeSet<Pattern>,
    pub method: BTreeSet<String>,
    pub key: BTreeSet<String>,
    pub on_missing: OnMissing,
    pub limit: u64,
    pub window: Window,
    pub timezone: Option<String>,
    pub anchor: Option<String>,
    pub algorithm: Option<Algorithm>,
    pub burst: Option<u64>,
    pub scope: Scope,
    pub max_wait: Option<Millis>,
    pub cost_from: Option<String>,
    pub when: Option<Condition>,
    pub unless: Option<Condition>,
    pub tiers: Option<Tiers>,
    pub scale_by: Option<String>,
    pub rollover: u64,
    pub ban: Option<Ban>,
    pub adaptive: Option<Adaptive>,
    pub shadow: bool,
    pub on_store_failure: Option<OnStoreFailure>,
}

impl Definition {
    pub fn algorithm(&self) -> Algorithm {
        match self.window {
            Window::Calendar(_) => Algorithm::FixedWindow,
            Window::Every(_) => self.algorithm.unwrap_or_default(),
        }
    }

    pub fn meter(&self) -> Meter {
        match (self.window, self.algorithm()) {
            (Window::Calendar(_), _) => Meter::Calendar,
            (_, Algorithm::FixedWindow) => Meter::Fixed,
            (_, Algorithm::SlidingCounter) => Meter::Counter,
            (_, Algorithm::SlidingLog) => Meter::Log,
            (_, Algorithm::TokenBucket | Algorithm::LeakyBucket) => Meter::Bucket,
        }
    }

    pub fn max_wait(&self) -> Millis {
        if self.shadow { 0 } else { self.max_wait.unwrap_or(500) }
    }

    pub fn on_store_failure(&self) -> OnStoreFailure {
        let default =
            if self.scope == Scope::Exact { OnStoreFailure::Closed } else { OnStoreFailure::Local };
        self.on_store_failure.unwrap_or(default)
    }

    /// The given name, or one such as `POST /messages by user_id per 1m`. It leaves `unless` out,
    /// so that adding to an allowlist keeps everyone else's counts.
    pub fn name(&self) -> String {
        fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
            items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
        }
        if let Some(name) = &self.name {
            return name.clone();
        }
        let mut name = if self.endpoint.is_empty() { "all".into() } else { list(&self.endpoint) };
        if !self.method.is_empty() {
            name = format!("{} {name}", list(&self.method));
        }
        let mut add =
            |part: fmt::Arguments| write!(name, " {part}").expect("a String takes any text");
        if let Some(when) = &self.when {
            add(format_args!("when {}", when.digest()));
        }
        if let Some(attribute) = &self.cost_from {
            add(format_args!("{attribute}"));
        }
        if !self.key.is_empty() {
            add(format_args!("by {}", list(&self.key)));
        }
        add(format_args!("per {}", self.window));
        if !matches!(self.meter(), Meter::Counter | Meter::Calendar) {
            add(format_args!("{}", self.algorithm()));
        }
        name
    }

    pub fn id(&self) -> String {
        self.id.clone().unwrap_or_else(|| self.name())
    }

    /// Everything that the counts follow. An edit that changes it starts new counts.
    pub fn identity(&self) -> impl Serialize {
        (self.id(), &self.key, self.window, self.algorithm(), &self.cost_from)
    }
}
