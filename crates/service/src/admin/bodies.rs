//! The admin API's small bodies, shared by its routes, its description and the commands.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{BanRecord, Event, Listed, Override};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Any one value that a rule counts by: as it was sent, or its fingerprint.
    pub customer: Option<String>,
    pub rule: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Events {
    pub events: Vec<Event>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Reset {
    /// The rules under which the customer's usage was forgiven.
    pub reset: Vec<Arc<str>>,
    /// The rules under which they had none.
    pub unused: Vec<Arc<str>>,
    /// The rules under which they are still banned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub banned: Vec<Arc<str>>,
    /// The regions that will hear of this only when they are in touch again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_touch: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OverrideSet {
    pub id: String,
    #[serde(flatten)]
    pub entry: Override,
    /// The override with the same start that this one took the place of.
    pub replaced: Option<Override>,
    /// The regions that will hear of this only when they are in touch again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_touch: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BanSet {
    pub id: String,
    #[serde(flatten)]
    pub entry: BanRecord,
    /// The regions that will hear of this only when they are in touch again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_touch: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Overrides {
    pub overrides: Vec<Listed<Override>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Bans {
    pub bans: Vec<Listed<BanRecord>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Removed {
    /// The id of what was taken back.
    pub removed: String,
    /// The regions that will hear of this only when they are in touch again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_touch: Vec<String>,
}
