//! The JSON Schema for rules files keeps up with the loader.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_core::rules::{Algorithm, Calendar, OnMissing, OnStoreFailure, Scope, field_names};

use crate::running::in_checkout;

fn fields() -> Value {
    let text = std::fs::read(in_checkout("schemas/rules.schema.json")).unwrap();
    serde_json::from_slice::<Value>(&text).unwrap()["items"]["properties"].take()
}

fn names<T>(choices: &[(&str, T)]) -> Value {
    json!(choices.iter().map(|(name, _)| name).collect::<Vec<_>>())
}

#[test]
fn its_fields_are_the_loaders() {
    let fields = fields();
    let listed: BTreeSet<_> = fields.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(listed, field_names().collect());
}

#[test]
fn its_choices_are_the_loaders() {
    let fields = fields();
    assert_eq!(fields["algorithm"]["enum"], names(Algorithm::NAMES));
    assert_eq!(fields["scope"]["enum"], names(Scope::NAMES));
    assert_eq!(fields["on_missing"]["enum"], names(OnMissing::NAMES));
    assert_eq!(fields["on_store_failure"]["enum"], names(OnStoreFailure::NAMES));
    assert_eq!(fields["window"]["anyOf"][0]["enum"], names(Calendar::NAMES));
}
