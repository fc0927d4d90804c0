//! A server's work between checks.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use weir_core::adaptive::Adaptive;
use weir_core::replication::Note;
use weir_core::rules::{Definition, Scope};
use weir_core::{Key, Millis};
use weir_store::{MAX_NOTES, StoreError};

use crate::Limiter;
use crate::activity::{REPORT_LASTS, ServerReport};
use crate::bulletin::Notice;
use crate::metrics::Outcome;
use crate::throttles::Event;

const TICK: Millis = 200;
/// What one report holds, so that it stays a small note.
const REPORTED_RULES: usize = 40;
const REPORTED_EVENTS: usize = 10;

struct Upkeep<'a> {
    limiter: &'a Limiter,
    id: Key,
    started_ms: Millis,
    reported_ms: Millis,
    cursor: u64,
    incarnation: u64,
    /// The tallies as last reported, and the events since.
    reported: HashMap<Arc<str>, [u64; 3]>,
    events: Vec<Event>,
}

impl Limiter {
    /// One limiter of each service must run this, with a number that no other server has. It never
    /// returns.
    pub async fn upkeep(&self, server: u64) {
        let (service, id) = (&*self.service, Key::default().derive(("server", server)));
        let (reported, events) = Default::default();
        let mut upkeep = Upkeep {
            limiter: self,
            id,
            started_ms: self.store.now(),
            reported_ms: self.store.now(),
            cursor: 0,
            incarnation: 0,
            reported,
            events,
        };
        let mut ticks = tokio::time::interval(Duration::from_millis(TICK));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        for tick in 0_u64.. {
            ticks.tick().await;
            // Whatever fails is tried again at the next tick, and the store reports its own outages.
            let _ = upkeep.read_notes().await;
            let _ = upkeep.publish_events().await;
            if tick.is_multiple_of(Adaptive::STEP / TICK) {
                let _ = upkeep.report().await;
                service.denials.forget_old();
                service.bulletin.forget_expired(self.store.now());
            }
            let health = self.store.health();
            service.metrics.store_up.set(health.available.into());
            service.metrics.store_evicts.set(health.evicts.into());
            if health.available {
                service
                    .metrics
                    .written_back
                    .inc_by(service.fallback.write_back(&self.store, &service.regions).await);
            }
        }
    }

    /// Learns the overrides and bans in force, which a server must before its first check.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        let mut cursor = 0;
        while let Some(notes) = self.read_page(&mut cursor).await? {
            // An errand must still be news when upkeep comes to it.
            let is_errand =
                |note: &Note| matches!(serde_json::from_slice(&note.body), Ok(Notice::Errand(_)));
            notes
                .into_iter()
                .filter(|note| !is_errand(note))
                .for_each(|note| drop(self.service.bulletin.learn(note)));
        }
        Ok(())
    }

    /// The next page of notes, if there is one.
    async fn read_page(&self, cursor: &mut u64) -> Result<Option<Vec<Note>>, StoreError> {
        let (notes, next) = self.store.board().notes_after(*cursor).await?;
        Ok((std::mem::replace(cursor, next) != next).then_some(notes))
    }
}

impl Upkeep<'_> {
    async fn read_notes(&mut self) -> Result<(), StoreError> {
        let Limiter { service, store, .. } = self.limiter;
        // A store that has lost its data gets the notes back, from a region alone too.
        let incarnation = store.shards()[0].read(&[]).await?.header.incarnation;
        if incarnation != self.incarnation {
            let lasting = |notice: &Notice| {
                matches!(notice, Notice::Override(_) | Notice::Ban(_) | Notice::Withdrawn)
            };
            store
                .board()
                .post(
                    &service.bulletin.collect(|note, notice| lasting(notice).then(|| note.clone())),
                    MAX_NOTES,
                )
                .await?;
            (self.incarnation, self.cursor) = (incarnation, 0);
        }
        while let Some(notes) = self.limiter.read_page(&mut self.cursor).await? {
            let news: Vec<_> = notes
                .into_iter()
                .filter_map(|note| Some((note.id, service.bulletin.learn(note)?)))
                .collect();
            for (id, notice) in news {
                match notice {
                    Notice::Server(report) => self.hear(id, &report),
                    Notice::Errand(errand) => self.limiter.run_errand(id, errand).await?,
                    Notice::Override(_) | Notice::Withdrawn => {
                        tracing::info!(%id, change = %serde_json::json!(notice), "took up a change to an override")
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn hear(&self, server: Key, report: &ServerReport) {
        let service = &*self.limiter.service;
        service.activity.add(report, self.limiter.store.now());
        let policy = service.policy.load();
        for (name, (sample, controller)) in &report.adaptive {
            let Some(position) = policy.rules.position(name) else { continue };
            let (definition, state) =
                (&policy.rules.all()[position].definition, &policy.tallies[position].adaptive);
            if self.shares_limit(definition, report) {
                state.hear(*sample);
                if self.leader(definition) == server {
                    state.follow(*controller);
                }
            }
        }
    }

    fn shares_limit(&self, rule: &Definition, other: &ServerReport) -> bool {
        let regions = &self.limiter.service.regions;
        rule.scope != Scope::PerRegion || other.region == regions.name(regions.own())
    }

    fn leader(&self, rule: &Definition) -> Key {
        let servers = self.limiter.service.bulletin.servers(self.limiter.store.now());
        let others = servers
            .iter()
            .filter(|(_, report)| self.shares_limit(rule, report))
            .map(|(id, report)| (report.started_ms, *id));
        others.fold((self.started_ms, self.id), Ord::min).1
    }

    async fn publish_events(&mut self) -> Result<(), StoreError> {
        let events = self.limiter.service.throttles.take(self.limiter.store.now());
        events.iter().for_each(Event::log);
        let encoded: Vec<Vec<u8>> =
            events.iter().filter_map(|event| serde_json::to_vec(event).ok()).collect();
        self.events.extend(events);
        self.events.sort_by_key(|event| Reverse(event.denials));
        self.events.truncate(REPORTED_EVENTS);
        self.limiter.store.board().add_events(&encoded).await
    }

    async fn report(&mut self) -> Result<(), StoreError> {
        let Limiter { service, store, .. } = self.limiter;
        let (policy, now) = (service.policy.load_full(), store.now());
        let (mut checks, mut adaptive, mut totals) = (Vec::new(), Vec::new(), HashMap::new());
        for (rule, tallies) in policy.rules.all().iter().zip(&policy.tallies) {
            let sum =
                |outcomes: [Outcome; 2]| outcomes.map(|outcome| tallies.get(outcome)).iter().sum();
            let now = [
                sum([Outcome::Allowed, Outcome::ShadowAllowed]),
                sum([Outcome::Denied, Outcome::ShadowDenied]),
                tallies.get(Outcome::Degraded),
            ];
            if now != [0; 3] {
                let before = self.reported.get(&rule.name).copied().unwrap_or_default();
                checks.push((
                    rule.name.clone(),
                    [0, 1, 2].map(|index| now[index].saturating_sub(before[index])),
                ));
                totals.insert(rule.name.clone(), now);
            }
            if let Some(settings) = rule.definition.adaptive {
                let leads = self.leader(&rule.definition) == self.id;
                adaptive.push((
                    rule.name.clone(),
                    tallies.adaptive.step(settings, rule.definition.limit, leads),
                ));
            }
        }
        self.reported = totals;
        checks.retain(|(_, counts)| *counts != [0; 3]);
        checks.sort_by_key(|(_, [allowed, denied, _])| Reverse(allowed + denied));
        let report = ServerReport {
            region: service.regions.name(service.regions.own()).into(),
            started_ms: self.started_ms,
            time_ms: now,
            covers_ms: now.saturating_sub(std::mem::replace(&mut self.reported_ms, now)),
            store_evicts: store.health().evicts,
            checks: checks.into_iter().take(REPORTED_RULES).collect(),
            events: std::mem::take(&mut self.events),
            adaptive: adaptive.into_iter().collect(),
        };
        service.activity.add(&report, now);
        self.limiter.post(self.id, Notice::Server(report), now + REPORT_LASTS).await
    }
}
