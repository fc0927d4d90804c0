use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::packed::Packed;
use super::{Ledger, Note, Report, View};
use crate::cell::{Cell, MAX_TOTAL, UsageKind};
use crate::{Key, Meter, Millis, Origin, RegionId, Sharing, Spec};

const VERSION: u8 = 1;

/// The largest frame: half of what a Kafka broker takes by default.
pub const MAX_FRAME_BYTES: usize = 512 * 1024;

/// Times fit the 6 bytes of a log's record.
const MAX_TIME: Millis = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("it has format version {0}, and this release reads {VERSION}")]
    Version(u8),
    #[error("it is larger than the limit of {MAX_FRAME_BYTES} bytes")]
    Oversized,
    #[error("it is corrupt")]
    Corrupt,
}

/// Digests of what all regions must agree on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub rules: [u8; 4],
    pub shares: [u8; 4],
    pub key_secret: [u8; 4],
}

/// Says that the frames from `since` to this one hold everything that the sender knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub request: u64,
    pub since: u64,
}

/// What every frame says about its sender. A frame with nothing more is a heartbeat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub region: RegionId,
    /// One run of one replicator, which numbers its frames without gaps.
    pub session: u64,
    pub sequence: u64,
    /// No earlier than anything in the frame, by the sender's clock.
    pub sent_at: Millis,
    pub view: View,
    pub fingerprint: Fingerprint,
    pub hears: Vec<RegionId>,
    /// The regions whose whole state the sender asks for, each with a number for the request.
    pub requests: Vec<(RegionId, u64)>,
    pub answers: Vec<Answer>,
}

impl Envelope {
    pub fn origin(&self) -> Origin {
        Origin { region: self.region, incarnation: self.view.get(self.region) }
    }
}

/// News of one counter. It holds running totals, never increments.
#[derive(Clone, Debug, PartialEq)]
pub struct Delta {
    pub key: Key,
    pub spec: Spec,
    /// A `global` bucket's level, as the sender sees it.
    pub level: u64,
    pub ledger: Ledger,
    /// Whether the ledger has all that the sender knows, and so all that is in `level`.
    pub whole: bool,
    /// The capacity and the end of an `exact` counter's [`Deal`](crate::cell::Deal).
    pub deal: (u64, Millis),
}

impl Delta {
    /// What `origin` has to say of a cell that is up to date: its own totals, or with `relay`, all
    /// that it knows. News of loans, refunds and resets is always whole, so that nothing arrives
    /// ahead of what it rests on.
    pub fn of(key: Key, cell: &Cell, origin: Origin, relay: bool) -> Option<Self> {
        let spec = cell.spec;
        if spec.sharing == Sharing::Local {
            return None;
        }
        let known = Ledger {
            logs: BTreeMap::new(),
            counts_own_only: false,
            ..Ledger::of(cell, origin.region)
        };
        let adjusted =
            known.reset_at > 0 || known.totals().any(|(_, total)| total.kind != UsageKind::Checked);
        let whole = relay || adjusted || spec.sharing == Sharing::Exact;
        let mut ledger =
            if whole { known } else { Ledger::default() }.with_own(cell, origin.region);
        let level = if spec.meter == Meter::Bucket { cell.current } else { 0 };
        let Some(rights) = &cell.rights else {
            return Some(Self { key, spec, level, ledger, whole, deal: (0, 0) });
        };
        ledger.reports.insert(origin, Report { at: cell.time, level, demand: rights.demand });
        Some(Self {
            key,
            spec,
            level: 0,
            ledger,
            whole,
            deal: (rights.deal.capacity, rights.deal.until),
        })
    }

    fn is_sound(&self, sent_at: Millis) -> bool {
        let Self { spec, level, ledger, deal, .. } = self;
        let far = sent_at + 16 * Spec::MAX_PERIOD;
        let sound_report = |Report { at, level, demand }: &Report| {
            *at <= MAX_TIME
                && demand.asked_at.max(demand.waiting_at) <= MAX_TIME
                && demand.waiting.max(*level) <= MAX_TOTAL
                && (0.0..1e30).contains(&demand.recent)
        };
        spec.is_sound()
            && spec.sharing != Sharing::Local
            && (*level).max(deal.0) <= MAX_TOTAL
            && deal.1 <= far
            && ledger.reset_at <= MAX_TIME
            && ledger.totals().all(|(_, total)| total.at <= MAX_TIME && total.amount <= MAX_TOTAL)
            && ledger.lent.iter().all(|dot| dot.actor.start < dot.actor.end && dot.actor.end <= far)
            && ledger.reports.values().all(sound_report)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub envelope: Envelope,
    pub deltas: Vec<Delta>,
    pub notes: Vec<Note>,
}

type Groups = BTreeMap<Spec, Vec<Packed>>;

impl Frame {
    pub fn encode(
        envelope: &Envelope,
        deltas: &[Delta],
        notes: &[Note],
    ) -> Result<Vec<u8>, FrameError> {
        let mut groups = Groups::new();
        for delta in deltas {
            groups.entry(delta.spec).or_default().push(Packed::new(delta, envelope));
        }
        let bytes = super::encode(VERSION, &(envelope, groups, notes));
        if bytes.len() > MAX_FRAME_BYTES { Err(FrameError::Oversized) } else { Ok(bytes) }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FrameError> {
        if bytes.len() > MAX_FRAME_BYTES {
            return Err(FrameError::Oversized);
        }
        let (envelope, groups, notes): (Envelope, Groups, Vec<Note>) =
            super::decode(VERSION, bytes)?;
        let latest = envelope
            .view
            .0
            .values()
            .fold(envelope.sent_at.max(envelope.sequence), |a, b| a.max(*b));
        if latest > MAX_TIME
            || !groups.keys().all(Spec::is_sound)
            || !notes.iter().all(Note::is_sound)
        {
            return Err(FrameError::Corrupt);
        }
        let sender = &envelope;
        let deltas: Vec<Delta> = groups
            .into_iter()
            .flat_map(|(spec, group)| {
                group.into_iter().map(move |packed| packed.unpack(spec, sender))
            })
            .collect();
        if !deltas.iter().all(|delta| delta.is_sound(envelope.sent_at)) {
            return Err(FrameError::Corrupt);
        }
        Ok(Self { envelope, deltas, notes })
    }
}
