use std::sync::Arc;

use weir_core::rules::RuleSet;

use crate::Refusal;
use crate::metrics::Tallies;

/// The rules in force, each with its tallies.
pub struct Policy {
    pub rules: RuleSet,
    pub tallies: Vec<Arc<Tallies>>,
}

impl Policy {
    pub fn position(&self, name: &str) -> Result<usize, Refusal> {
        self.rules
            .position(name)
            .ok_or_else(|| Refusal::Input(format!("rules: there is no rule named {name:?}")))
    }

    /// A rule that keeps its name keeps its tallies.
    pub fn new(rules: RuleSet, before: Option<&Self>) -> Self {
        let kept = |name: &str| {
            before.and_then(|before| Some(before.tallies[before.rules.position(name)?].clone()))
        };
        Self {
            tallies: rules.all().iter().map(|rule| kept(&rule.name).unwrap_or_default()).collect(),
            rules,
        }
    }
}
