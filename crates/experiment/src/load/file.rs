//! A scenario file as it is written. Values stay text until they are read in context, and each one
//! remembers its line.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

pub type Text = Spanned<String>;
pub type List<T> = Spanned<Vec<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: Option<String>,
    pub description: Option<String>,
    pub regions: Option<List<Region>>,
    pub delays: Option<Delays>,
    pub rule: Option<Rule>,
    pub scopes: Option<List<Text>>,
    pub duration: Option<Text>,
    pub seed: Option<Text>,
    pub traffic: List<Spanned<Traffic>>,
    pub faults: Option<List<Spanned<Fault>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub name: Text,
    pub share: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delays {
    pub default: Option<Text>,
    #[serde(default)]
    pub pairs: Vec<Pair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub between: List<Text>,
    pub delay: Text,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub limit: Option<Text>,
    pub window: Option<Text>,
    pub algorithm: Option<Text>,
    pub burst: Option<Text>,
    pub max_wait: Option<Text>,
}

/// Exactly one of the shapes is given.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traffic {
    pub steady: Option<Steady>,
    pub burst: Option<Burst>,
    pub moving: Option<Moving>,
    pub zipf: Option<Zipf>,
    pub trace: Option<Text>,
    pub cost: Option<Text>,
    #[serde(alias = "at")]
    pub from: Option<Text>,
    pub until: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steady {
    pub rate: Text,
    pub mix: Option<Spanned<Mix>>,
    pub spacing: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    pub size: Text,
    pub mix: Option<Spanned<Mix>>,
    pub every: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Moving {
    pub rate: Text,
    pub every: Text,
    pub through: Option<List<Text>>,
    pub spacing: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Zipf {
    pub rate: Text,
    pub keys: Text,
    pub exponent: Option<Text>,
    pub mix: Option<Spanned<Mix>>,
    pub spacing: Option<Text>,
}

/// Exactly one of the kinds is given.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub cut: Option<Text>,
    pub one_way_cut: Option<OneWayCut>,
    pub loss: Option<Text>,
    pub duplication: Option<Text>,
    pub reordering: Option<Text>,
    pub clock_skew: Option<RegionBy>,
    pub wiped_store: Option<Text>,
    pub rolled_back_store: Option<RegionBy>,
    pub crashed_replicator: Option<Text>,
    pub changed_limit: Option<ChangedLimit>,
    #[serde(alias = "at")]
    pub from: Option<Text>,
    pub until: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OneWayCut {
    pub from: Text,
    pub to: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegionBy {
    pub region: Text,
    pub by: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangedLimit {
    pub limit: Text,
    pub region: Option<Text>,
}

/// A mix as `--mix` spells it. A list or a mapping is brought to that form.
pub struct Mix(pub String);

impl<'de> Deserialize<'de> for Mix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MixVisitor).map(Self)
    }
}

struct MixVisitor;

impl<'de> Visitor<'de> for MixVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a mix such as 80/15/5")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<String, S::Error> {
        let mut weights: Vec<String> = Vec::new();
        while let Some(weight) = list.next_element()? {
            weights.push(weight);
        }
        Ok(weights.join("/"))
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<String, M::Error> {
        let mut weights = Vec::new();
        while let Some((region, weight)) = map.next_entry::<String, String>()? {
            weights.push(format!("{region}={weight}"));
        }
        Ok(weights.join("/"))
    }
}
