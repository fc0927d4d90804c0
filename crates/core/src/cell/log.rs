use serde::{Deserialize, Serialize};

use super::MAX_TOTAL;
use crate::{Millis, Spec};

/// A record is a time in 6 bytes and an amount in 7, big-endian, as Lua's `struct` writes them.
const RECORD: usize = 13;
const TIME: usize = 6;

/// Neighbours share a record while they are within this part of the window and, together, of the
/// limit. That bounds a log's length, and leaves it exact for limits below twice this.
const GRAIN: u64 = 64;

/// Admissions that still count, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    pub sum: u64,
    pub records: Vec<u8>,
}

fn encode(at: Millis, amount: u64) -> [u8; RECORD] {
    let [_, _, _, record @ ..] =
        (u128::from(at) << (8 * (RECORD - TIME)) | u128::from(amount)).to_be_bytes();
    record
}

fn decode(record: &[u8; RECORD]) -> (Millis, u64) {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
    (number(&record[..TIME]), number(&record[TIME..]))
}

impl Log {
    /// Each record's time and amount.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (Millis, u64)> + ExactSizeIterator {
        self.records.as_chunks().0.iter().map(decode)
    }

    /// A shared record has the later time, so sharing never admits more.
    pub fn add(&mut self, at: Millis, amount: u64, spec: &Spec) {
        let amount = amount.min(MAX_TOTAL - self.sum);
        self.sum += amount;
        let after = self.end_of(at);
        let grain = spec.window.div_ceil(GRAIN);
        let (records, _) = self.records.as_chunks_mut::<RECORD>();
        if let Some(record) = records[..after].last_mut() {
            let (time, held) = decode(record);
            if time == at || time / grain == at / grain && held + amount <= spec.limit / GRAIN {
                *record = encode(at, held + amount);
                return;
            }
        }
        self.records.splice(after * RECORD..after * RECORD, encode(at, amount));
    }

    /// Takes `amount` out of the latest records that are no later than `at`.
    pub fn remove(&mut self, at: Millis, mut amount: u64) {
        let end = self.end_of(at);
        let mut start = end;
        while amount > 0 && start > 0 {
            let record = &mut self.records.as_chunks_mut().0[start - 1];
            let (time, held) = decode(record);
            let taken = held.min(amount);
            *record = encode(time, held - taken);
            (self.sum, amount) = (self.sum - taken, amount - taken);
            start -= usize::from(taken == held);
        }
        self.records.drain(start * RECORD..end * RECORD);
    }

    /// How many records are no later than `at`.
    fn end_of(&self, at: Millis) -> usize {
        self.entries().rposition(|(time, _)| time <= at).map_or(0, |index| index + 1)
    }

    pub fn expire(&mut self, now: Millis, window: Millis) {
        let old = self.entries().take_while(|(at, _)| at + window <= now);
        let (count, sum) = old.fold((0, 0), |(count, sum), (_, amount)| (count + 1, sum + amount));
        self.sum -= sum;
        self.records.drain(..count * RECORD);
    }

    pub(super) fn rewind(&mut self, by: Millis) {
        for record in self.records.as_chunks_mut().0 {
            let (at, amount) = decode(record);
            *record = encode(at.saturating_sub(by), amount);
        }
    }

    /// What still counts at `time`.
    pub fn sum_at(&self, time: Millis, window: Millis) -> u64 {
        self.sum
            - self
                .entries()
                .take_while(|(at, _)| at + window <= time)
                .map(|(_, amount)| amount)
                .sum::<u64>()
    }
}
