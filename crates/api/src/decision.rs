use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The answer to a check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Decision {
    pub allowed: bool,
    /// Absent when no rule applied.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(value_type = Quota))]
    pub quota: Option<Quota>,
    /// A lone client that waits this long passes. Absent when waiting cannot help.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// A leaky bucket has queued the request: go on after this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u64>,
    /// How long the check waited to borrow from other regions, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// The region's store could not be asked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// Rules that matched but lacked an attribute of their key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Arc<str>>,
}

/// The rule that denied, or else the one with the smallest fraction left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Quota {
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub rule: Arc<str>,
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub limit: u64,
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub remaining: u64,
    /// Until the window ends, or a bucket or log frees its next unit.
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub reset_ms: u64,
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub window_ms: u64,
}

/// Why a check was denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    OverLimit,
    CostExceedsLimit,
    MissingAttribute,
    StoreUnavailable,
    RegionUnreachable,
    Banned,
}

/// The answer to a refund or a charge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Adjustment {
    /// The most that any one rule got back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refunded: Option<u64>,
    /// The most that any one rule was charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged: Option<u64>,
    /// The amount for each rule that applied.
    pub rules: BTreeMap<Arc<str>, u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Arc<str>>,
}

/// An `application/problem+json` body (RFC 9457).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub detail: String,
}
