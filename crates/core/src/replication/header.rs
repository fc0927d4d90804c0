use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cell::Moment;
use crate::{Millis, Origin, RegionId, Regions};

const VERSION: u8 = 1;

/// The latest known incarnation of each region.
///
/// Loans are accepted only from a sender with the same view. Once a region has told a wiped peer
/// what that peer had lent, it therefore takes no further loan that the peer cannot know of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View(pub BTreeMap<RegionId, u64>);

impl View {
    pub fn get(&self, region: RegionId) -> u64 {
        self.0.get(&region).copied().unwrap_or(0)
    }

    /// Regions that only one side lists are being added or removed, and do not count.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.0.iter().all(|(region, ours)| other.0.get(region).is_none_or(|theirs| theirs == ours))
    }
}

/// What a shard of a store knows about itself. A shard that finds none, or one from another Redis
/// process, starts a new incarnation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub incarnation: u64,
    pub recovered: bool,
    /// An encoded [`View`]. Stores never look inside.
    pub view: Vec<u8>,
}

impl Header {
    pub fn moment(&self, now: Millis) -> Moment {
        Moment { now, incarnation: self.incarnation, recovered: self.recovered }
    }

    pub fn origin(&self, regions: &Regions) -> Origin {
        Origin { region: regions.own_id(), incarnation: self.incarnation }
    }

    pub fn view(&self) -> View {
        super::decode(VERSION, &self.view).unwrap_or_default()
    }

    /// The header that all of a region's shards should have, given theirs and the peers' views.
    pub fn reconcile<'a>(
        shards: &[Self],
        heard: impl Iterator<Item = &'a View> + Clone,
        regions: &Regions,
    ) -> Self {
        let stored: Vec<View> = shards.iter().map(Self::view).collect();
        let latest = |region| {
            let heard = heard.clone().map(|view| view.get(region));
            stored.iter().map(|view| view.get(region)).chain(heard).max().unwrap_or(0)
        };
        let newest =
            shards.iter().max_by_key(|shard| shard.incarnation).expect("a store has a shard");
        let uniform = shards.iter().all(|shard| shard.incarnation == newest.incarnation);

        // Incarnations are times. One made while the clock was behind must still come last.
        let known = latest(regions.own_id());
        let outdated = known > newest.incarnation || !uniform && newest.recovered;
        let incarnation =
            if outdated { known.max(newest.incarnation) + 1 } else { newest.incarnation };

        let peers = regions.peers().map(|peer| (regions.id(peer), latest(regions.id(peer))));
        let view = View(peers.chain([(regions.own_id(), incarnation)]).collect());
        let recovered = !outdated && uniform && shards.iter().all(|shard| shard.recovered);
        Self { incarnation, recovered, view: super::encode(VERSION, &view) }
    }
}
