//! Showing whose a counter is without showing their secrets.

use std::collections::BTreeMap;

use weir_core::rules::{KeySecret, Request, Rule};

/// An attribute is secret if its name has one of these in it, or ends with the word `key`.
const SECRET_WORDS: [&str; 9] = [
    "apikey",
    "token",
    "secret",
    "password",
    "authorization",
    "bearer",
    "cookie",
    "session",
    "credential",
];
/// Longer values are cut short in events and on the admin page.
pub const MAX_SHOWN_BYTES: usize = 256;

/// A counter's attributes, as they may be shown and stored.
pub type Customer = BTreeMap<String, String>;

pub struct Privacy {
    secret: KeySecret,
    secret_attributes: Vec<String>,
}

impl Default for Privacy {
    fn default() -> Self {
        Self::new(KeySecret::new(""), Vec::new())
    }
}

fn shorten(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].into()
}

impl Privacy {
    /// `secret_attributes` are secret whatever their names look like.
    pub fn new(secret: KeySecret, secret_attributes: Vec<String>) -> Self {
        Self { secret, secret_attributes }
    }

    pub(crate) fn secret(&self) -> &KeySecret {
        &self.secret
    }

    pub(crate) fn is_secret(&self, attribute: &str) -> bool {
        let squashed = attribute.to_lowercase().replace(['_', '-', '.'], "");
        squashed.ends_with("key")
            || SECRET_WORDS.iter().any(|word| squashed.contains(word))
            || self.secret_attributes.iter().any(|secret| secret.eq_ignore_ascii_case(attribute))
    }

    /// The same in every region, so that support can search by it.
    pub(crate) fn fingerprint(&self, value: &str) -> String {
        let digest = self.secret.digest(&("fingerprint", value));
        digest[..6].iter().fold("fp:".into(), |text, byte| format!("{text}{byte:02x}"))
    }

    pub(crate) fn customer(&self, rule: &Rule, request: &Request) -> Customer {
        let shown = |(name, value): (&String, Option<std::borrow::Cow<str>>)| {
            let value = value?;
            Some((
                name.clone(),
                if self.is_secret(name) { self.fingerprint(&value) } else { shorten(&value) },
            ))
        };
        rule.definition.key.iter().zip(rule.key_values(request)).filter_map(shown).collect()
    }

    /// The path, without the query and without any segment that is a secret attribute's value.
    pub(crate) fn endpoint(&self, rule: &Rule, request: &Request) -> Option<String> {
        let names =
            request.check.attributes.iter().map(|(name, _)| name).chain(rule.captured_names());
        let secrets: Vec<&str> = names
            .filter(|name| self.is_secret(name))
            .filter_map(|name| rule.attribute(name, request))
            .collect();
        let hide = |segment: &str| match secrets
            .iter()
            .find(|secret| secret.eq_ignore_ascii_case(segment))
        {
            Some(secret) => self.fingerprint(secret),
            None => segment.into(),
        };
        Some(shorten(&request.path()?.split('/').map(hide).collect::<Vec<_>>().join("/")))
    }
}
