use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};

use crate::read::read_checks;

/// Asks whether a request may pass. It borrows from the JSON that it was read from.
///
/// ```
/// # use weir_api::Check;
/// let built = Check::new("/api/v1/messages").with("user_id", "42");
/// let read = r#"{"endpoint": "/api/v1/messages", "attributes": {"user_id": 42}}"#;
/// assert_eq!(built, serde_json::from_str(read).unwrap());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Check<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Cow<'a, str>>,
    pub attributes: Attributes<'a>,
    /// 0 asks whether one more would pass, and charges nothing.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<u64>, maximum = 999999999999999_u64))]
    pub cost: u64,
    /// Applies only these rules. Empty applies all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<String>>, min_items = 1))]
    pub rules: Vec<Cow<'a, str>>,
    /// A repeat of the call with this key, within a minute, gets the first answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::schema::scalar))]
    pub idempotency_key: Option<Cow<'a, str>>,
}

impl Default for Check<'_> {
    fn default() -> Self {
        Self {
            endpoint: None,
            method: None,
            attributes: Attributes::default(),
            cost: 1,
            rules: Vec::new(),
            idempotency_key: None,
        }
    }
}

impl<'a> Check<'a> {
    pub fn new(endpoint: impl Into<Cow<'a, str>>) -> Self {
        Self { endpoint: Some(endpoint.into()), ..Self::default() }
    }

    /// Sets an attribute.
    #[must_use]
    pub fn with(mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Self {
        let name = name.into();
        self.attributes.0.retain(|(other, _)| *other != name);
        self.attributes.0.push((name, value.into()));
        self
    }

    #[must_use]
    pub fn costing(self, cost: u64) -> Self {
        Self { cost, ..self }
    }

    pub fn to_static(&self) -> Check<'static> {
        let own = |text: &Cow<str>| Cow::Owned(text.to_string());
        Check {
            endpoint: self.endpoint.as_ref().map(own),
            method: self.method.as_ref().map(own),
            attributes: Attributes(
                self.attributes.0.iter().map(|(name, value)| (own(name), own(value))).collect(),
            ),
            cost: self.cost,
            rules: self.rules.iter().map(own).collect(),
            idempotency_key: self.idempotency_key.as_ref().map(own),
        }
    }
}

/// What is known of the caller: user, address, API key and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes<'a>(pub(crate) Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl Attributes<'_> {
    /// The names and values that are present.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (&**name, &**value))
    }

    /// An empty value counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(other, value)| other == name && !value.is_empty()).map(|(_, v)| &**v)
    }
}

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Checks to decide in order, each on its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Batch<'a> {
    #[serde(borrow, deserialize_with = "read_checks")]
    pub checks: Vec<Check<'a>>,
}

/// How a call to a backend went, for `adaptive` rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Feedback {
    pub rules: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<f64>,
    #[serde(default)]
    pub failed: bool,
}
