//! From a file to a domain's tree and its rules.

use serde_saphyr::Spanned;

use super::file::{Descriptor, File, RateLimit};
use super::{Branch, Levels, Limit, Unit};
use crate::Regions;
use crate::rules::values::parse_switch;
use crate::rules::{Definition, KeySecret, MAX_RULES, Mistake, Rule, RuleSet};

impl RuleSet {
    /// Adds one of envoyproxy/ratelimit's files. With `merge`, its domain may be there already.
    pub fn with_envoy_file(
        mut self,
        text: &str,
        merge: bool,
        regions: &Regions,
        secret: &KeySecret,
    ) -> Result<Self, Mistake> {
        let File { domain, descriptors } = File::parse(text)?;
        let domain = domain.filter(|domain| !domain.value.is_empty());
        let domain = domain.ok_or(Mistake { line: 1, cause: "`domain` is required".into() })?;
        let (line, domain) = (domain.referenced.line(), domain.value);
        if self.domains.has(&domain) && !merge {
            let cause = format!(
                "another file has the domain {domain:?} too; to join them, set `envoy_merge_domains`"
            );
            return Err(Mistake { line, cause });
        }
        let mut root = self.domains.0.remove(&domain).unwrap_or_default();
        let mut loader = Loader { set: &mut self, regions, secret };
        loader.grow(&mut root, descriptors, &domain, &Levels::default())?;
        self.domains.0.insert(domain, root);
        Ok(self)
    }
}

struct Loader<'a> {
    set: &'a mut RuleSet,
    regions: &'a Regions,
    secret: &'a KeySecret,
}

fn switch(name: &str, text: Option<&str>) -> Result<bool, String> {
    text.map_or(Ok(false), parse_switch).map_err(|cause| format!("`{name}` {cause}"))
}

/// What a descriptor is found by, and its key if it has a counter for each value.
fn label(descriptor: &Descriptor) -> Result<(String, Option<&str>), String> {
    let key = descriptor.key.as_deref().filter(|key| !key.is_empty()).ok_or("`key` is required")?;
    let value = descriptor.value.as_deref().filter(|value| !value.is_empty());
    let label = value.map_or_else(|| key.into(), |value| format!("{key}_{value}"));
    let shared = switch("share_threshold", descriptor.share_threshold.as_deref())?;
    if shared && !label.contains('*') {
        return Err("`share_threshold` needs a value with a * in it".into());
    }
    let by_value = !shared && (value.is_none() || label.contains('*'));
    Ok((label, by_value.then_some(key)))
}

impl Loader<'_> {
    fn grow(
        &mut self,
        parent: &mut Branch,
        descriptors: Option<Vec<Spanned<Descriptor>>>,
        path: &str,
        levels: &Levels,
    ) -> Result<(), Mistake> {
        for Spanned { value: mut descriptor, referenced, .. } in descriptors.unwrap_or_default() {
            let here = |cause| Mistake { line: referenced.line(), cause };
            let (label, key) = label(&descriptor).map_err(here)?;
            let (path, levels) = (format!("{path}.{label}"), levels.clone().and(key));
            if parent.children.contains_key(&label) {
                return Err(here(format!("the descriptor {path} is there twice")));
            }
            let mut branch = Branch::default();
            if let Some(written) = descriptor.rate_limit.take() {
                let limit = self.limit(written, &descriptor, &path, levels.clone());
                branch.limit = Some(limit.map_err(here)?);
            }
            self.grow(&mut branch, descriptor.descriptors, &path, &levels)?;
            if label.contains('*') {
                parent.wildcards.push(label.clone());
            }
            parent.children.insert(label, branch);
        }
        Ok(())
    }

    fn limit(
        &mut self,
        written: RateLimit,
        descriptor: &Descriptor,
        path: &str,
        levels: Levels,
    ) -> Result<Limit, String> {
        let name = written.name.unwrap_or_default();
        let replaces = written.replaces.into_iter().flatten();
        let replaces: Vec<String> = replaces.map(|other| other.name.unwrap_or_default()).collect();
        if replaces.iter().any(|other| other.is_empty() || *other == name) {
            return Err("each of `replaces` must have the `name` of another limit".into());
        }
        let unit = written.unit.as_deref().and_then(Unit::named);
        let position = match (switch("unlimited", written.unlimited.as_deref())?, unit) {
            (true, None) => None,
            (true, Some(_)) => return Err("a limit that is `unlimited` takes no `unit`".into()),
            (false, None) => {
                return Err("`unit` must be second, minute, hour, day, week, month or year".into());
            }
            (false, Some(unit)) => {
                let amount = written.requests_per_unit.unwrap_or(0);
                Some(self.add(Definition {
                    shadow: switch("shadow_mode", descriptor.shadow_mode.as_deref())?,
                    ..unit.rule(self.free_name(path), levels.names(), amount)
                })?)
            }
        };
        let quota_mode = switch("quota_mode", descriptor.quota_mode.as_deref())?;
        let metadata = descriptor.metadata.clone().unwrap_or_default();
        Ok(Limit { position, levels, name, replaces, quota_mode, metadata })
    }

    /// A dot in a key or a value can give two descriptors one path.
    fn free_name(&self, path: &str) -> String {
        let mut name = path.to_owned();
        while self.set.position(&name).is_some() {
            name.push('\'');
        }
        name
    }

    fn add(&mut self, definition: Definition) -> Result<usize, String> {
        if self.set.all().len() >= MAX_RULES {
            return Err(format!("there are more than the limit of {MAX_RULES} rules"));
        }
        let rule = Rule::new(definition, self.regions, self.secret);
        Ok(self.set.push_unmatched(rule.map_err(|(field, cause)| format!("`{field}` {cause}"))?))
    }
}
