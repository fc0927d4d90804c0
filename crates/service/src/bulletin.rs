//! This server's copy of the region's notes, so that a check reads overrides and bans from memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::ban::Sentence;
use weir_core::replication::Note;
use weir_core::rules::Rule;
use weir_core::{Key, Millis};
use weir_store::{MAX_NOTES, StoreError};

use crate::Limiter;
use crate::activity::{ReplicatorReport, ServerReport};
use crate::admin::{Errand, Listed, Usage};
use crate::privacy::Customer;
use crate::stripes::{Stripes, lock};

/// Bans stop here, so that a flood of them leaves room for support's overrides.
const ROOM_FOR_BANS: usize = MAX_NOTES / 2;

/// What a note says. It is stored as JSON, and a kind that this release does not know is ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Override(Override),
    Ban(BanRecord),
    /// Stands over an override that was taken back.
    Withdrawn,
    Server(ServerReport),
    Replicator(ReplicatorReport),
    Errand(Errand),
    Usage(Usage),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Override {
    pub rule: String,
    /// `None` for the whole rule.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub customer: Option<Customer>,
    pub limit: u64,
    #[schema(value_type = u64)]
    pub set_ms: Millis,
    /// `None` if it started when it was set.
    #[schema(value_type = Option<u64>)]
    pub start_ms: Option<Millis>,
    #[schema(value_type = Option<u64>)]
    pub end_ms: Option<Millis>,
    pub reason: Option<String>,
}

impl Override {
    /// Its id from the key of its customer or rule, and that key from its id. Each start has an id
    /// of its own, so that scheduling one override cannot overwrite another.
    pub(crate) fn counterpart(&self, key: Key) -> Key {
        key.at(self.start_ms.unwrap_or(0))
    }
}

/// What a check needs of an override.
struct Spell {
    /// From 0 if it has no start, so that it also holds where the clock is behind the one that set it.
    during: Range<Millis>,
    /// Of those in force, the latest applies.
    since: Millis,
    limit: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BanRecord {
    pub rule: String,
    #[schema(value_type = BTreeMap<String, String>)]
    pub customer: Customer,
    /// `until`, in Unix milliseconds, and `offences`.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub sentence: Sentence,
    pub reason: Option<String>,
}

/// The id of a customer's ban, apart from those of their overrides.
pub fn ban_id(customer: Key) -> Key {
    Key(customer.0.map(|byte| !byte))
}

#[derive(Default)]
pub struct Bulletin {
    notes: Stripes<(Note, Notice)>,
    /// The overrides among the notes, by their customer or rule and then by id.
    overrides: Stripes<BTreeMap<Key, Spell>>,
    /// The ids of servers' reports, and when each expires.
    servers: Mutex<BTreeMap<Key, Millis>>,
    /// Until there has been one, a check looks nothing up.
    has_overrides: AtomicBool,
    has_bans: AtomicBool,
}

impl Bulletin {
    /// The limit that overrides the rule's for a customer, and how long they are banned for.
    pub fn about(
        &self,
        rule: &Rule,
        customer: Key,
        now: impl Fn() -> Millis,
    ) -> (Option<u64>, Option<Millis>) {
        let limit = |owner| {
            let overrides = self.overrides.of(owner);
            let (spells, now) = (overrides.get(&owner)?.values(), now());
            let in_force = spells.filter(|spell| spell.during.contains(&now));
            in_force.max_by_key(|spell| spell.since).map(|spell| spell.limit)
        };
        let overridden = self
            .has_overrides
            .load(Relaxed)
            .then(|| limit(customer).or_else(|| limit(rule.own_key)))
            .flatten();
        let sentence = self.has_bans.load(Relaxed).then(|| self.sentence(customer)).flatten();
        (
            overridden,
            sentence
                .and_then(|sentence| sentence.until.checked_sub(now()))
                .filter(|left| *left > 0),
        )
    }

    /// The overrides of a customer or a rule that are in force or still to come, as they start.
    pub fn overrides_of(&self, owner: Key, now: Millis) -> Vec<Listed<Override>> {
        let mut ids: Vec<_> = (self.overrides.of(owner).get(&owner).into_iter().flatten())
            .filter(|(_, spell)| spell.during.end > now)
            .map(|(id, spell)| (spell.since, *id))
            .collect();
        ids.sort();
        let listed = |(_, id)| {
            self.read(id, |notice| match notice {
                Notice::Override(entry) => Some(Listed::new(id, entry.clone())),
                _ => None,
            })
        };
        ids.into_iter().filter_map(listed).collect()
    }

    pub fn sentence(&self, customer: Key) -> Option<Sentence> {
        self.read(ban_id(customer), |notice| {
            if let Notice::Ban(ban) = notice { Some(ban.sentence) } else { None }
        })
    }

    pub fn read<T>(&self, id: Key, read: impl FnOnce(&Notice) -> Option<T>) -> Option<T> {
        read(&self.notes.of(id).get(&id)?.1)
    }

    pub fn collect<T>(&self, mut read: impl FnMut(&Note, &Notice) -> Option<T>) -> Vec<T> {
        self.notes
            .all()
            .flat_map(|notes| {
                notes.values().filter_map(|(note, notice)| read(note, notice)).collect::<Vec<_>>()
            })
            .collect()
    }

    /// The latest report of each server that is still there.
    pub fn servers(&self, now: Millis) -> Vec<(Key, ServerReport)> {
        let ids: Vec<Key> =
            lock(&self.servers).iter().filter(|(_, end)| **end > now).map(|(id, _)| *id).collect();
        let report = |id| {
            self.read(id, |notice| {
                if let Notice::Server(report) = notice { Some((id, report.clone())) } else { None }
            })
        };
        ids.into_iter().filter_map(report).collect()
    }

    /// Returns what the note says, if it is news.
    pub fn learn(&self, note: Note) -> Option<Notice> {
        let mut notes = self.notes.of(note.id);
        if notes.get(&note.id).is_some_and(|(known, _)| known.stamp >= note.stamp) {
            return None;
        }
        let notice: Notice = serde_json::from_slice(&note.body).ok()?;
        self.has_overrides.fetch_or(matches!(notice, Notice::Override(_)), Relaxed);
        self.has_bans.fetch_or(matches!(notice, Notice::Ban(_)), Relaxed);
        if matches!(notice, Notice::Server(_)) {
            lock(&self.servers).insert(note.id, note.expires_at);
        }
        self.index(note.id, notes.get(&note.id).map(|(_, old)| old), &notice);
        notes.insert(note.id, (note, notice.clone()));
        Some(notice)
    }

    fn index(&self, id: Key, old: Option<&Notice>, new: &Notice) {
        match (old, new) {
            (_, Notice::Override(new)) => {
                let spell = Spell {
                    during: new.start_ms.unwrap_or(0)..new.end_ms.unwrap_or(Millis::MAX),
                    since: new.start_ms.unwrap_or(new.set_ms),
                    limit: new.limit,
                };
                let owner = new.counterpart(id);
                self.overrides.of(owner).entry(owner).or_default().insert(id, spell);
            }
            (Some(Notice::Override(old)), _) => {
                let owner = old.counterpart(id);
                self.overrides.of(owner).entry(owner).or_default().remove(&id);
            }
            _ => {}
        }
    }

    pub fn forget_expired(&self, now: Millis) {
        lock(&self.servers).retain(|_, end| *end > now);
        self.notes.all().for_each(|mut notes| notes.retain(|_, (note, _)| note.expires_at > now));
        for mut owners in self.overrides.all() {
            owners.retain(|_, spells| {
                spells.retain(|_, spell| spell.during.end > now);
                !spells.is_empty()
            });
        }
    }
}

impl Notice {
    pub fn to_note(
        &self,
        id: Key,
        replaces: u64,
        now: Millis,
        expires_at: Millis,
        author: weir_core::RegionId,
    ) -> Note {
        Note::new(
            id,
            replaces,
            now,
            expires_at,
            author,
            serde_json::to_vec(self).expect("a notice is plain data"),
        )
    }
}

impl Limiter {
    /// Tells every server in every region. The note outlasts the one that it replaces, or a region
    /// that had been away could bring that one back.
    pub(crate) async fn post(
        &self,
        id: Key,
        notice: Notice,
        expires_at: Millis,
    ) -> Result<(), StoreError> {
        let bulletin = &self.service.bulletin;
        let (stamp, old_end) = bulletin
            .notes
            .of(id)
            .get(&id)
            .map_or((0, 0), |(note, _)| (note.stamp, note.expires_at));
        let now = self.store.now();
        let expires_at = expires_at.max(old_end.min(now + 90 * 86_400_000));
        let note = notice.to_note(id, stamp, now, expires_at, self.service.regions.own_id());
        let room = if matches!(notice, Notice::Ban(_)) { ROOM_FOR_BANS } else { MAX_NOTES };
        if note.body.len() > Note::MAX_BODY_BYTES
            || !self.store.board().post(std::slice::from_ref(&note), room).await?
        {
            return Err(StoreError::Full);
        }
        bulletin.learn(note);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use weir_core::Regions;
    use weir_core::rules::{KeySecret, RuleSet};

    use super::*;

    #[test]
    fn of_the_overrides_in_force_the_one_that_started_last_applies() {
        let (regions, bulletin, alice) =
            (Regions::alone(), Bulletin::default(), Key([7; Key::BYTES]));
        let rules =
            RuleSet::parse("- {limit: 1, window: 1}", &regions, &KeySecret::new("")).unwrap();
        let set = |limit, set_ms, start_ms, end_ms| {
            let (rule, customer, reason) = (String::new(), None, None);
            let entry = Override { rule, customer, limit, set_ms, start_ms, end_ms, reason };
            let id = entry.counterpart(alice);
            bulletin.learn(Notice::Override(entry).to_note(id, 0, set_ms, 1000, regions.own_id()));
        };
        let limit = |now| bulletin.about(&rules.all()[0], alice, || now).0.unwrap_or(1);

        set(200, 10, None, Some(90));
        set(300, 11, Some(20), Some(30));
        set(400, 12, Some(50), Some(70));
        assert_eq!(
            [9, 19, 20, 29, 30, 50, 70, 90].map(limit),
            [200, 200, 300, 300, 200, 400, 200, 1]
        );

        set(500, 55, None, Some(60));
        assert_eq!([55, 60, 70].map(limit), [500, 400, 1]);
    }
}
