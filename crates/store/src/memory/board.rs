use std::collections::{BTreeMap, BTreeSet, VecDeque};

use async_trait::async_trait;
use weir_core::replication::Note;
use weir_core::{Key, Millis};

use super::MemoryShard;
use crate::board::NOTES_PAGE;
use crate::{Board, MAX_EVENTS, Shard, StoreError};

#[derive(Clone, Default)]
pub(super) struct Posts {
    /// Each note's place in `order`.
    places: Expiring<u64>,
    order: BTreeMap<u64, Note>,
    last_place: u64,
    events: VecDeque<Vec<u8>>,
    memos: Expiring<Vec<u8>>,
}

#[derive(Clone, Default)]
struct Expiring<T> {
    values: BTreeMap<Key, (Millis, T)>,
    ends: BTreeSet<(Millis, Key)>,
}

impl<T> Expiring<T> {
    fn get(&self, key: &Key) -> Option<&T> {
        self.values.get(key).map(|(_, value)| value)
    }

    fn insert(&mut self, key: Key, value: T, ends: Millis) -> Option<T> {
        let old = self.values.insert(key, (ends, value));
        if let Some((old_end, _)) = old {
            self.ends.remove(&(old_end, key));
        }
        self.ends.insert((ends, key));
        old.map(|(_, value)| value)
    }

    fn pop_expired(&mut self, now: Millis) -> Option<T> {
        self.ends.first().filter(|(ends, _)| *ends <= now)?;
        self.values.remove(&self.ends.pop_first()?.1).map(|(_, value)| value)
    }
}

#[async_trait]
impl Board for MemoryShard {
    async fn post(&self, notes: &[Note], room: usize) -> Result<bool, StoreError> {
        let (Posts { places, order, last_place, .. }, now) = (&mut self.lock().board, self.now());
        while let Some(place) = places.pop_expired(now) {
            order.remove(&place);
        }
        let mut all_fit = true;
        for note in notes.iter().filter(|note| note.expires_at > now) {
            match places.get(&note.id) {
                Some(place) if order[place].stamp >= note.stamp => {}
                None if order.len() >= room => all_fit = false,
                _ => {
                    *last_place = (now * 1000).max(*last_place + 1);
                    if let Some(old) = places.insert(note.id, *last_place, note.expires_at) {
                        order.remove(&old);
                    }
                    order.insert(*last_place, note.clone());
                }
            }
        }
        Ok(all_fit)
    }

    async fn notes_after(&self, cursor: u64) -> Result<(Vec<Note>, u64), StoreError> {
        let Posts { order, last_place, .. } = &self.lock().board;
        let cursor = if cursor > *last_place { 0 } else { cursor };
        let page: Vec<_> = order.range(cursor + 1..).take(NOTES_PAGE).collect();
        Ok((
            page.iter().map(|(_, note)| Note::clone(note)).collect(),
            page.last().map_or(cursor, |(place, _)| **place),
        ))
    }

    async fn add_events(&self, new: &[Vec<u8>]) -> Result<(), StoreError> {
        let events = &mut self.lock().board.events;
        new.iter().for_each(|event| events.push_front(event.clone()));
        events.truncate(MAX_EVENTS);
        Ok(())
    }

    async fn events(&self) -> Result<Vec<Vec<u8>>, StoreError> {
        Ok(self.lock().board.events.iter().cloned().collect())
    }

    async fn remember(
        &self,
        key: Key,
        value: &[u8],
        lasts: Millis,
        replace: bool,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let (memos, now) = (&mut self.lock().board.memos, self.now());
        while memos.pop_expired(now).is_some() {}
        match memos.get(&key) {
            Some(old) if !replace => Ok(Some(old.clone())),
            None if memos.values.len() >= self.max_counters => Err(StoreError::Full),
            _ => Ok(memos.insert(key, value.into(), now + lasts)),
        }
    }
}
