//! Reads requests. It is written out so that each error names its field, which serde's derive does not.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Attributes, Check, MAX_AMOUNT, MAX_ATTRIBUTES, MAX_BATCH, MAX_TEXT_BYTES};

fn within<E: de::Error>(field: impl fmt::Display) -> impl FnOnce(E) -> E {
    move |error| E::custom(format_args!("{field}: {error}"))
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Text<'a> {
    fn bounded<E: de::Error>(self) -> Result<Cow<'a, str>, E> {
        if self.0.len() > MAX_TEXT_BYTES {
            return Err(E::custom(format_args!("longer than the limit of {MAX_TEXT_BYTES} bytes")));
        }
        Ok(self.0)
    }
}

fn next_text<'de, M: MapAccess<'de>>(map: &mut M) -> Result<Option<Cow<'de, str>>, M::Error> {
    map.next_value::<Option<Text>>()?.map(Text::bounded).transpose()
}

/// The value of a JSON number such as `2.0` or `1e3`, if it is whole and small enough to be exact.
fn whole(number: &str) -> Option<i64> {
    let value: f64 = number.parse().ok()?;
    (value.fract() == 0.0 && value.abs() <= MAX_AMOUNT as f64).then_some(value as i64)
}

fn next_cost<'de, M: MapAccess<'de>>(map: &mut M) -> Result<u64, M::Error> {
    let Some(raw) = map.next_value::<Option<&RawValue>>()? else { return Ok(1) };
    whole(raw.get()).and_then(|cost| u64::try_from(cost).ok()).ok_or_else(|| {
        de::Error::custom(format_args!("must be a whole number from 0 to {MAX_AMOUNT}"))
    })
}

fn next_rules<'de, M: MapAccess<'de>>(map: &mut M) -> Result<Vec<Cow<'de, str>>, M::Error> {
    match map.next_value::<Option<Vec<Text>>>()? {
        // Applying none would let everything through, and applying all might charge twice.
        Some(names) if names.is_empty() => Err(de::Error::custom("must name at least one rule")),
        names => names.into_iter().flatten().map(Text::bounded).collect(),
    }
}

/// Numbers keep their digits, so that ids too long for a float stay apart.
fn next_attribute<'de, M: MapAccess<'de>>(map: &mut M) -> Result<Cow<'de, str>, M::Error> {
    let raw = map.next_value::<&RawValue>()?.get();
    let text = match raw.as_bytes()[0] {
        b'"' if !raw.contains('\\') => Text(raw[1..raw.len() - 1].into()),
        b'"' => serde_json::from_str(raw).map_err(|_| de::Error::custom("is not valid Unicode"))?,
        b'[' | b'{' => return Err(de::Error::custom("must be a string, number, boolean or null")),
        b'n' => Text("".into()),
        _ if raw.contains('.') => Text(whole(raw).map_or(raw.into(), |n| n.to_string().into())),
        _ => Text(raw.into()),
    };
    text.bounded()
}

impl<'de: 'a, 'a> Deserialize<'de> for Check<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(CheckVisitor)
    }
}

struct CheckVisitor;

impl<'de> Visitor<'de> for CheckVisitor {
    type Value = Check<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        const FIELDS: &[&str] =
            &["endpoint", "method", "attributes", "cost", "rules", "idempotency_key"];
        let mut check = Check::default();
        let mut seen = [false; FIELDS.len()];
        while let Some(Text(name)) = map.next_key()? {
            let Some(index) = FIELDS.iter().position(|field| *field == name) else {
                return Err(de::Error::unknown_field(&name, FIELDS));
            };
            if std::mem::replace(&mut seen[index], true) {
                return Err(de::Error::duplicate_field(FIELDS[index]));
            }
            match &*name {
                "endpoint" => next_text(&mut map).map(|text| check.endpoint = text),
                "method" => next_text(&mut map).map(|text| check.method = text),
                "cost" => next_cost(&mut map).map(|cost| check.cost = cost),
                "rules" => next_rules(&mut map).map(|rules| check.rules = rules),
                "idempotency_key" => next_attribute(&mut map)
                    .map(|key| check.idempotency_key = Some(key).filter(|key| !key.is_empty())),
                _ => map.next_value_seed(AttributesVisitor(&mut check.attributes)),
            }
            .map_err(within(&name))?;
        }
        Ok(check)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Attributes<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut attributes = Attributes::default();
        deserializer
            .deserialize_any(AttributesVisitor(&mut attributes))
            .map_err(within("attributes"))?;
        Ok(attributes)
    }
}

struct AttributesVisitor<'into, 'de>(&'into mut Attributes<'de>);

impl<'de> de::DeserializeSeed<'de> for AttributesVisitor<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AttributesVisitor<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object of names and values")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let pairs = &mut self.0.0;
        while let Some(name) = map.next_key::<Text>()? {
            let name = name.bounded().map_err(within::<M::Error>("a name"))?;
            if pairs.len() == MAX_ATTRIBUTES {
                return Err(de::Error::custom(format_args!(
                    "more than the limit of {MAX_ATTRIBUTES}"
                )));
            }
            if pairs.iter().any(|(other, _)| *other == name) {
                return Err(de::Error::custom(format_args!("{name} is given twice")));
            }
            let value = next_attribute(&mut map).map_err(within(&name))?;
            pairs.push((name, value));
        }
        Ok(())
    }
}

pub fn read_checks<'de: 'a, 'a, D: Deserializer<'de>>(from: D) -> Result<Vec<Check<'a>>, D::Error> {
    struct Checks;
    impl<'de> Visitor<'de> for Checks {
        type Value = Vec<Check<'de>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list")
        }

        fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<Self::Value, S::Error> {
            let mut checks = Vec::new();
            while let Some(check) = list.next_element().map_err(within(checks.len()))? {
                if checks.len() == MAX_BATCH {
                    return Err(de::Error::custom(format_args!(
                        "more than the limit of {MAX_BATCH}"
                    )));
                }
                checks.push(check);
            }
            Ok(checks)
        }
    }
    from.deserialize_seq(Checks).map_err(within("checks"))
}
