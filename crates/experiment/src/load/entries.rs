//! The entries of a scenario's `traffic` and `faults` lists.

use serde_saphyr::Spanned;

use super::file::{self, Text};
use super::source::Source;
use super::{LoadError, MAX_KEYS, MAX_TRACE_MIB, Span, trace, values};
use crate::{Fault, FaultKind, Region, Shape, Spacing, Traffic};

/// Reads entries, whose values name the scenario's regions and may be measured in its windows.
pub struct Entries<'a> {
    pub source: &'a Source,
    pub regions: &'a [Region],
    pub window_ms: u64,
}

type Read<T> = Result<T, LoadError>;

impl Entries<'_> {
    pub fn time(&self, text: &str) -> Result<u64, String> {
        text.parse::<Span>()?.ms(self.window_ms)
    }

    pub fn period(&self, text: &str) -> Result<u64, String> {
        self.time(text).and_then(values::positive)
    }

    pub fn region(&self, text: &Text) -> Read<usize> {
        self.source.read(text, |text| values::region(text, self.regions))
    }

    fn mix(&self, mix: &Option<Spanned<file::Mix>>) -> Read<Vec<f64>> {
        let Some(mix) = mix else { return Ok(vec![1.0; self.regions.len()]) };
        values::mix(&mix.value.0, self.regions).map_err(|cause| self.source.mistake_at(mix, cause))
    }

    fn spacing(&self, text: &Option<Text>) -> Read<Spacing> {
        Ok(self.source.optional(text, values::spacing)?.unwrap_or_default())
    }

    fn span(&self, from: &Option<Text>, until: &Option<Text>) -> Read<(u64, Option<u64>)> {
        let from_ms = self.source.optional(from, |text| self.time(text))?.unwrap_or(0);
        let until_ms = self.source.optional(until, |text| match self.time(text)? {
            until_ms if until_ms > from_ms => Ok(until_ms),
            _ => Err("`until` must be later than `from`".into()),
        })?;
        Ok((from_ms, until_ms))
    }

    /// The one choice that the entry makes.
    fn one_of<T, E>(
        &self,
        entry: &Spanned<E>,
        choices: impl IntoIterator<Item = (&'static str, Option<Read<T>>)>,
    ) -> Read<T> {
        let (names, choices): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
        let mut given = choices.into_iter().flatten();
        let (Some(choice), None) = (given.next(), given.next()) else {
            let cause = format!("each entry needs exactly one of {}", names.join(", "));
            return Err(self.source.mistake_at(entry, cause));
        };
        choice
    }

    pub fn traffic(&self, entry: &Spanned<file::Traffic>) -> Read<Traffic> {
        let written = &entry.value;
        let shapes = [
            ("steady", written.steady.as_ref().map(|steady| self.steady(steady))),
            ("burst", written.burst.as_ref().map(|burst| self.burst(burst))),
            ("moving", written.moving.as_ref().map(|moving| self.moving(moving))),
            ("zipf", written.zipf.as_ref().map(|zipf| self.zipf(zipf))),
            ("trace", written.trace.as_ref().map(|path| self.trace(path))),
        ];
        let (from_ms, until_ms) = self.span(&written.from, &written.until)?;
        let cost = self.source.optional(&written.cost, values::amount)?.unwrap_or(1);
        Ok(Traffic { shape: self.one_of(entry, shapes)?, cost, from_ms, until_ms })
    }

    fn steady(&self, steady: &file::Steady) -> Read<Shape> {
        Ok(Shape::Steady {
            rate: self.source.read(&steady.rate, values::rate)?,
            mix: self.mix(&steady.mix)?,
            spacing: self.spacing(&steady.spacing)?,
        })
    }

    fn burst(&self, burst: &file::Burst) -> Read<Shape> {
        Ok(Shape::Burst {
            size: self.source.read(&burst.size, values::burst_size)?,
            mix: self.mix(&burst.mix)?,
            every_ms: self.source.optional(&burst.every, |text| self.period(text))?,
        })
    }

    fn moving(&self, moving: &file::Moving) -> Read<Shape> {
        let through = match &moving.through {
            None => (0..self.regions.len()).collect(),
            Some(names) if names.value.is_empty() => {
                return Err(self.source.mistake_at(names, "`through` names no region"));
            }
            Some(names) => names.value.iter().map(|name| self.region(name)).collect::<Read<_>>()?,
        };
        Ok(Shape::Moving {
            rate: self.source.read(&moving.rate, values::rate)?,
            every_ms: self.source.read(&moving.every, |text| self.period(text))?,
            through,
            spacing: self.spacing(&moving.spacing)?,
        })
    }

    fn zipf(&self, zipf: &file::Zipf) -> Read<Shape> {
        let exponent = |text: &str| match values::number(text) {
            Ok(exponent) if exponent <= 10.0 => Ok(exponent),
            _ => Err(format!("{text:?} is not an exponent from 0 to 10")),
        };
        Ok(Shape::Zipf {
            rate: self.source.read(&zipf.rate, values::rate)?,
            mix: self.mix(&zipf.mix)?,
            keys: self.source.read(&zipf.keys, |text| values::whole(text, 1..=MAX_KEYS))? as u32,
            exponent: self.source.optional(&zipf.exponent, exponent)?.unwrap_or(1.0),
            spacing: self.spacing(&zipf.spacing)?,
        })
    }

    fn trace(&self, path: &Text) -> Read<Shape> {
        let csv = self.source.beside(&path.value);
        let text = csv.text(MAX_TRACE_MIB).map_err(|error| {
            self.source.mistake_at(path, format!("cannot read {}: {error}", csv.path.display()))
        })?;
        trace::read(&csv, &text, self.regions).map(Shape::Trace)
    }

    pub fn fault(&self, entry: &Spanned<file::Fault>) -> Read<Fault> {
        let kind = self.fault_kind(entry)?;
        if let (true, Some(until)) = (kind.is_instant(), &entry.value.until) {
            return Err(self.source.mistake_at(until, "this fault is instant: give it only `at`"));
        }
        let (from_ms, until_ms) = self.span(&entry.value.from, &entry.value.until)?;
        Ok(Fault { kind, from_ms, until_ms })
    }

    fn fault_kind(&self, entry: &Spanned<file::Fault>) -> Read<FaultKind> {
        use FaultKind::*;
        let source = self.source;
        let chance = |text| source.read(text, values::probability);
        let period = |text| source.read(text, |text| self.period(text));

        let cut = |name| Ok(Cut { region: self.region(name)? });
        let one_way = |cut: &file::OneWayCut| match (self.region(&cut.from)?, self.region(&cut.to)?)
        {
            (from, to) if from != to => Ok(OneWayCut { from, to }),
            _ => Err(source.mistake_at(&cut.to, "`from` and `to` are the same region")),
        };
        let loss = |text| Ok(Loss { probability: chance(text)? });
        let duplication = |text| Ok(Duplication { probability: chance(text)? });
        let reordering = |text| Ok(Reordering { up_to_ms: period(text)? });
        let skew = |skew: &file::RegionBy| {
            let offset_ms = source.read(&skew.by, values::signed_time)?;
            Ok(ClockSkew { region: self.region(&skew.region)?, offset_ms })
        };
        let wiped = |name| Ok(WipedStore { region: self.region(name)? });
        let rolled_back = |back: &file::RegionBy| {
            let by_ms = source.read(&back.by, |text| self.period(text))?;
            Ok(RolledBackStore { region: self.region(&back.region)?, by_ms })
        };
        let crashed = |name| Ok(CrashedReplicator { region: self.region(name)? });
        let changed = |change: &file::ChangedLimit| {
            let region = change.region.as_ref().map(|name| self.region(name)).transpose()?;
            Ok(ChangedLimit { region, limit: source.read(&change.limit, values::amount)? })
        };

        let fault = &entry.value;
        let kinds = [
            ("cut", fault.cut.as_ref().map(cut)),
            ("one_way_cut", fault.one_way_cut.as_ref().map(one_way)),
            ("loss", fault.loss.as_ref().map(loss)),
            ("duplication", fault.duplication.as_ref().map(duplication)),
            ("reordering", fault.reordering.as_ref().map(reordering)),
            ("clock_skew", fault.clock_skew.as_ref().map(skew)),
            ("wiped_store", fault.wiped_store.as_ref().map(wiped)),
            ("rolled_back_store", fault.rolled_back_store.as_ref().map(rolled_back)),
            ("crashed_replicator", fault.crashed_replicator.as_ref().map(crashed)),
            ("changed_limit", fault.changed_limit.as_ref().map(changed)),
        ];
        self.one_of(entry, kinds)
    }
}
