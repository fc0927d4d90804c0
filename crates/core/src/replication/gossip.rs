use std::collections::BTreeMap;

use super::{Answer, Envelope, Fingerprint, View};
use crate::{MAX_SKEW, Millis, RegionSet, Regions};

/// The longest that a replicator says nothing.
pub const HEARTBEAT: Millis = 200;
/// A peer that has said nothing for this long is silent: it is not waited for, or lent to.
pub const SILENCE: Millis = 1000;
/// The most sessions remembered for each peer.
const MAX_SESSIONS: usize = 16;

/// Makes sure that every peer's state arrives whole, though frames are neither stored nor resent.
///
/// A sender numbers its frames. Whenever a receiver may have missed one (a gap, a sender that is
/// new or gone, its own start, a store that lost data), it asks that peer for everything, and goes
/// on asking until an answer has arrived without a gap.
///
/// Times called `elapsed` are on any steady clock.
pub struct Gossip {
    regions: Regions,
    session: u64,
    sequence: u64,
    view: View,
    peers: Vec<Peer>,
    requests_made: u64,
    /// Peers' requests that no sweep has begun to answer: the latest of each session.
    asked: BTreeMap<u64, u64>,
    /// The heartbeat is early when there is something to ask or to tell.
    has_news: bool,
}

#[derive(Default)]
struct Peer {
    sessions: BTreeMap<u64, Session>,
    /// Our open request.
    request: Option<u64>,
    /// Whether it has answered since the view last changed.
    answered: bool,
    status: Option<PeerStatus>,
}

/// What a peer's latest frame showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerStatus {
    pub heard_at: Millis,
    /// How old the frame was when it was merged; negative if the peer's clock is ahead.
    pub lag: i64,
    pub hears_us: bool,
    pub fingerprint: Fingerprint,
}

impl PeerStatus {
    /// Its loans would be spent before they were made.
    pub fn is_ahead(&self) -> bool {
        self.lag < -(MAX_SKEW as i64)
    }
}

struct Session {
    next: u64,
    /// Every frame from this one on has been merged whole.
    unbroken_since: u64,
    sent_at: Millis,
    gone: bool,
    last_request: Option<u64>,
}

impl Gossip {
    /// `session` must be new at every start.
    pub fn new(regions: Regions, session: u64) -> Self {
        let peers = (0..regions.count()).map(|_| Peer::default()).collect();
        let (view, asked) = Default::default();
        Self { regions, session, sequence: 0, view, peers, requests_made: 0, asked, has_news: true }
    }

    /// Notes the view that the store now holds. A new one means that some region lost data, so what
    /// the peers have said so far may lack what only that region knew.
    pub fn set_view(&mut self, view: View) {
        if view != self.view {
            self.view = view;
            for peer in self.regions.peers() {
                self.peers[peer].answered = false;
                self.ask(peer);
            }
        }
    }

    fn ask(&mut self, peer: usize) {
        self.requests_made += 1;
        self.peers[peer].request = Some(self.session.wrapping_add(self.requests_made));
        self.has_news = true;
    }

    /// Whether a frame's news of `exact` counters may be merged when the store's clock shows `now`.
    pub fn trusts(&self, envelope: &Envelope, now: Millis) -> bool {
        envelope.sent_at <= now
            && self.view.agrees_with(&envelope.view)
            && envelope.view.0.contains_key(&self.regions.own_id())
    }

    /// Notes a frame that has been merged.
    pub fn handle(&mut self, envelope: &Envelope, now: Millis, elapsed: Millis) {
        let Some(index) = self.regions.index_of(envelope.region) else { return };
        let (own, trusted) = (self.regions.own_id(), self.trusts(envelope, now));
        self.has_news |= !self.hears(index, elapsed);
        let peer = &mut self.peers[index];
        let &Envelope { sequence, sent_at, fingerprint, .. } = envelope;

        let mut missed = !peer.sessions.contains_key(&envelope.session);
        if missed && peer.sessions.len() == MAX_SESSIONS {
            let oldest =
                peer.sessions.iter().min_by_key(|(_, session)| session.sent_at).map(|(id, _)| *id);
            peer.sessions.retain(|id, _| Some(*id) != oldest);
        }
        let new = Session {
            next: sequence,
            unbroken_since: sequence,
            sent_at,
            gone: false,
            last_request: None,
        };
        let session = peer.sessions.entry(envelope.session).or_insert(new);
        if sequence < session.next {
            return;
        }
        if sequence > session.next || !trusted {
            session.unbroken_since = sequence + u64::from(!trusted);
            missed = true;
        }
        (session.next, session.sent_at, session.gone) = (sequence + 1, sent_at, false);

        let request = envelope
            .requests
            .iter()
            .find(|(region, _)| *region == own)
            .map(|(_, request)| *request);
        if let Some(number) = request.filter(|_| trusted && request != session.last_request) {
            session.last_request = request;
            self.asked.insert(envelope.session, number);
            if self.asked.len() > MAX_SESSIONS * self.regions.count() {
                self.asked.pop_first();
            }
        }
        if let Some(answer) =
            envelope.answers.iter().find(|answer| Some(answer.request) == peer.request)
        {
            missed = answer.since < session.unbroken_since;
            if !missed {
                (peer.request, peer.answered) = (None, true);
            }
        }
        // One of two replicators may have died with changes that it had taken and not yet sent.
        for other in peer
            .sessions
            .values_mut()
            .filter(|other| !other.gone && other.sent_at + SILENCE < sent_at)
        {
            (other.gone, missed) = (true, true);
        }
        let lag = now as i64 - sent_at as i64;
        peer.status = Some(PeerStatus {
            heard_at: elapsed,
            lag,
            hears_us: envelope.hears.contains(&own),
            fingerprint,
        });
        if missed {
            self.ask(index);
        }
    }

    /// Whether every peer has told this incarnation all that it knows.
    pub fn all_answered(&self) -> bool {
        self.regions.peers().all(|peer| self.peers[peer].answered)
    }

    pub fn status(&self, peer: usize) -> Option<PeerStatus> {
        self.peers[peer].status
    }

    pub fn hears(&self, peer: usize, elapsed: Millis) -> bool {
        self.status(peer)
            .is_some_and(|status| elapsed < status.heard_at + SILENCE && !status.is_ahead())
    }

    /// The peers that we hear and that hear us.
    pub fn reachable(&self, elapsed: Millis) -> RegionSet {
        let hears_us = |peer| self.status(peer).is_some_and(|status| status.hears_us);
        self.regions.peers().filter(|peer| self.hears(*peer, elapsed) && hears_us(*peer)).collect()
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    pub fn is_asked(&self) -> bool {
        !self.asked.is_empty()
    }

    /// Begins a sweep of all counters. Its last frame must carry the answers returned.
    pub fn begin_sweep(&mut self) -> Vec<Answer> {
        let asked = std::mem::take(&mut self.asked);
        asked.into_values().map(|request| Answer { request, since: self.sequence }).collect()
    }

    /// Leaves a gap, because changes may have been lost here. The peers will ask for everything.
    pub fn skip(&mut self) {
        self.sequence += 1;
    }

    /// The envelope of the next frame, which [`Gossip::sealed`] must follow if it is to be sent.
    pub fn envelope(&self, sent_at: Millis, elapsed: Millis, fingerprint: Fingerprint) -> Envelope {
        let id = |peer| self.regions.id(peer);
        // Nothing from a peer that is too far ahead could be trusted, so it is spared the work.
        let is_ahead = |peer| self.status(peer).is_some_and(|status| status.is_ahead());
        let requests = self.regions.peers().filter(|peer| !is_ahead(*peer));
        Envelope {
            region: self.regions.own_id(),
            session: self.session,
            sequence: self.sequence,
            sent_at,
            view: self.view.clone(),
            fingerprint,
            hears: self.regions.peers().filter(|peer| self.hears(*peer, elapsed)).map(id).collect(),
            requests: requests
                .filter_map(|peer| Some((id(peer), self.peers[peer].request?)))
                .collect(),
            answers: Vec::new(),
        }
    }

    pub fn sealed(&mut self) {
        self.sequence += 1;
        self.has_news = false;
    }
}
