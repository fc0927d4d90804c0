use serde::{Deserialize, Serialize};

/// The most regions in one deployment.
pub const MAX_REGIONS: usize = 32;

/// A region as frames and stored cells name it: a hash of its name, so that adding one renames none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RegionId(pub [u8; 4]);

impl RegionId {
    pub fn of(name: &str) -> Self {
        Self(crate::digest(&name))
    }
}

/// The one writer of a G-Counter entry. The incarnation changes whenever the region's store may
/// have gone backwards, so that new counts never hide under an old maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub region: RegionId,
    pub incarnation: u64,
}

/// Some of a deployment's regions, by index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegionSet(pub u32);

impl RegionSet {
    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }
}

impl FromIterator<usize> for RegionSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indexes: I) -> Self {
        Self(indexes.into_iter().fold(0, |bits, index| bits | 1 << index))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegionsError {
    #[error("there are {0} regions, and the limit is {MAX_REGIONS}")]
    TooMany(usize),
    #[error("the share of region {0} must be at least 1")]
    NoShare(String),
    #[error("regions {0} and {1} cannot be told apart: rename one")]
    Alike(String, String),
    #[error("there is no region {name}; the regions are {known}")]
    Unknown { name: String, known: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Region {
    name: String,
    id: RegionId,
    weight: u32,
}

/// A deployment's regions, in order of name, as one of them sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions {
    all: Vec<Region>,
    own: usize,
}

impl Regions {
    /// Takes each region's name and share, and the name of this one.
    pub fn new<'a>(
        shares: impl IntoIterator<Item = (&'a str, u32)>,
        own: &str,
    ) -> Result<Self, RegionsError> {
        let region = |(name, weight): (&str, u32)| Region {
            name: name.into(),
            id: RegionId::of(name),
            weight,
        };
        let mut all: Vec<Region> = shares.into_iter().map(region).collect();
        if all.len() > MAX_REGIONS {
            return Err(RegionsError::TooMany(all.len()));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        for (index, region) in all.iter().enumerate() {
            if region.weight == 0 {
                return Err(RegionsError::NoShare(region.name.clone()));
            }
            if let Some(twin) = all[..index].iter().find(|other| other.id == region.id) {
                return Err(RegionsError::Alike(twin.name.clone(), region.name.clone()));
            }
        }
        match all.iter().position(|region| region.name == own) {
            Some(own) => Ok(Self { all, own }),
            None => {
                let known: Vec<&str> = all.iter().map(|region| &*region.name).collect();
                Err(RegionsError::Unknown { name: own.into(), known: known.join(", ") })
            }
        }
    }

    /// A deployment of one region.
    pub fn alone() -> Self {
        Self {
            all: vec![Region { name: "local".into(), id: RegionId::of("local"), weight: 1 }],
            own: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn own(&self) -> usize {
        self.own
    }

    pub fn own_id(&self) -> RegionId {
        self.id(self.own)
    }

    pub fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.own;
        (0..self.count()).filter(move |index| *index != own)
    }

    pub fn name(&self, index: usize) -> &str {
        &self.all[index].name
    }

    pub fn id(&self, index: usize) -> RegionId {
        self.all[index].id
    }

    pub fn weight(&self, index: usize) -> u32 {
        self.all[index].weight
    }

    pub fn index_of(&self, id: RegionId) -> Option<usize> {
        self.all.iter().position(|region| region.id == id)
    }

    /// Splits `amount` into whole shares that add up to it. Every region gets 1 before any gets 2.
    ///
    /// This is Sainte-Laguë's method, because under it no share falls when the amount rises. Regions
    /// that disagree on a limit therefore hold no more between them than the higher one.
    pub fn split(&self, amount: u64) -> Vec<u64> {
        let total: u128 = self.all.iter().map(|region| u128::from(region.weight)).sum();
        let sure = u128::from(amount.saturating_sub(self.count() as u64));
        let mut shares: Vec<u64> = self
            .all
            .iter()
            .map(|region| (sure * u128::from(region.weight) / total) as u64)
            .collect();
        for _ in shares.iter().sum::<u64>()..amount {
            let claim = |of: usize, against: usize| {
                let divisor = 2 * u128::from(shares[against]) + 1;
                (shares[of] == 0, u128::from(self.weight(of)) * divisor)
            };
            let next = (1..self.count()).fold(0, |best, other| {
                if claim(other, best) > claim(best, other) { other } else { best }
            });
            shares[next] += 1;
        }
        shares
    }

    pub fn own_share(&self, amount: u64) -> u64 {
        self.split(amount)[self.own]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn shares_follow_the_weights() {
        let regions = Regions::new([("a", 50), ("b", 30), ("c", 20)], "c").unwrap();
        assert_eq!(regions.split(100), [50, 30, 20]);
        assert_eq!(regions.split(5), [3, 1, 1]);
        assert_eq!(regions.split(3), [1, 1, 1]);
        assert_eq!(regions.split(1), [1, 0, 0]);
        assert_eq!(regions.own_share(1000), 200);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn shares_add_up_and_never_fall_as_the_amount_rises(
            weights in prop::collection::vec(prop_oneof![1..4u32, 1..1000u32], 1..20),
            amount in prop_oneof![0..200u64, 0..weir_api::MAX_AMOUNT],
        ) {
            let names: Vec<String> = (0..weights.len()).map(|n| n.to_string()).collect();
            let regions = Regions::new(names.iter().map(|name| &**name).zip(weights), "0").unwrap();
            let (shares, more) = (regions.split(amount), regions.split(amount + 1));
            prop_assert_eq!(shares.iter().sum::<u64>(), amount);
            prop_assert!(shares.iter().zip(&more).all(|(share, more)| share <= more));
            prop_assert!(amount < names.len() as u64 || !shares.contains(&0));
        }
    }
}
