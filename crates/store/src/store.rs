use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use weir_core::cell::{Charge, Intent};
use weir_core::replication::Draft;
use weir_core::{Key, Millis, Regions, Spec};

use crate::{
    Board, Charges, Checked, Health, RedisOptions, RedisShard, RedisUrl, Shard, StoreError,
};

/// How often an adjustment is worked out anew because another changed its counter first.
const MAX_TRIES: usize = 32;

/// A region's counters.
#[derive(Clone)]
pub struct Store {
    shards: Arc<[Arc<dyn Shard>]>,
}

impl Store {
    pub fn new(shard: Arc<dyn Shard>) -> Self {
        Self { shards: [shard].into() }
    }

    /// Returns after a first try to connect, and goes on trying in the background. The connections
    /// are served by the runtime that this is called on.
    pub async fn redis(url: &RedisUrl, options: &RedisOptions) -> Self {
        let shard = async |index| {
            Arc::new(RedisShard::connect(url, index, options).await) as Arc<dyn Shard>
        };
        Self { shards: futures_util::future::join_all((0..url.shards()).map(shard)).await.into() }
    }

    pub fn shards(&self) -> &[Arc<dyn Shard>] {
        &self.shards
    }

    pub fn shard_index(&self, key: Key) -> usize {
        if self.shards.len() == 1 { 0 } else { usize::from(key.0[0]) % self.shards.len() }
    }

    pub fn shard(&self, key: Key) -> &dyn Shard {
        &*self.shards[self.shard_index(key)]
    }

    /// The region's board, which the first shard holds.
    pub fn board(&self) -> &dyn Board {
        self.shards[0].board()
    }

    pub fn now(&self) -> Millis {
        self.shards[0].now()
    }

    pub fn health(&self) -> Health {
        let all = || self.shards.iter().map(|shard| shard.health());
        Health {
            available: all().all(|health| health.available),
            evicts: all().any(|health| health.evicts),
        }
    }

    /// Charges every counter, or none. There must be at least one.
    pub async fn check(&self, charges: Charges, regions: &Regions) -> Result<Checked, StoreError> {
        let first = self.shard_index(charges[0].key);
        if charges.iter().all(|charge| self.shard_index(charge.key) == first) {
            return self.shards[first].check(charges).await;
        }
        Box::pin(self.check_across_shards(charges, regions)).await
    }

    /// No script spans shards, so each is charged in turn and a denial refunds the ones before. That
    /// never admits too much. A look at all of them first keeps a flood of denials from charging any.
    async fn check_across_shards(
        &self,
        charges: Charges,
        regions: &Regions,
    ) -> Result<Checked, StoreError> {
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for (index, charge) in charges.iter().enumerate() {
            groups.entry(self.shard_index(charge.key)).or_default().push(index);
        }
        let look = |(shard, group): (&usize, &Vec<usize>)| {
            self.shards[*shard].check(
                group
                    .iter()
                    .map(|index| Charge { intent: Intent::Peek, ..charges[*index] })
                    .collect(),
            )
        };
        let looks = try_join_all(groups.iter().map(look)).await?;
        let mut parts: Vec<_> = groups.iter().zip(looks).collect();
        parts.sort_by_key(|(_, look)| look.admitted);

        let (mut spent, mut outcome) = (Vec::new(), Ok(true));
        for ((shard, group), checked) in &mut parts {
            let own: Charges = group.iter().map(|index| charges[*index]).collect();
            outcome = self.shards[**shard].check(own.clone()).await.map(|result| {
                *checked = result;
                checked.admitted
            });
            if outcome != Ok(true) {
                break;
            }
            spent.extend(own.into_iter().filter(|charge| charge.intent != Intent::Peek));
        }
        if outcome != Ok(true) {
            for Charge { key, spec, cost, .. } in spent {
                self.adjust(key, spec, regions, |draft| draft.refund(cost)).await?;
            }
        }
        let (recovered, reachable) =
            (parts.iter().all(|(_, part)| part.recovered), parts[0].1.reachable);
        let cells = parts.into_iter().flat_map(|((_, group), part)| group.iter().zip(part.cells));
        Ok(Checked {
            admitted: outcome?,
            recovered,
            reachable,
            cells: cells.collect::<BTreeMap<_, _>>().into_values().collect(),
        })
    }

    /// Refunds, charges or resets a counter through `change`, which may be called more than once.
    pub async fn adjust<T>(
        &self,
        key: Key,
        spec: Spec,
        regions: &Regions,
        change: impl Fn(&mut Draft) -> T,
    ) -> Result<T, StoreError> {
        let shard = self.shard(key);
        for _ in 0..MAX_TRIES {
            let mut read = shard.read(&[key]).await.map_err(StoreError::harmless)?;
            let mut draft = Draft::new(
                key,
                read.cells.pop().flatten(),
                spec,
                read.header.moment(read.now),
                regions,
            );
            let result = change(&mut draft);
            match draft.finish() {
                Some(amendment)
                    if shard.amend(&read.header, std::slice::from_ref(&amendment)).await?
                        != [true] => {}
                _ => return Ok(result),
            }
        }
        Err(StoreError::Busy)
    }
}

impl StoreError {
    /// For an operation that changes nothing, whether it ran or not.
    fn harmless(self) -> Self {
        if let Self::Unanswered(cause) = self { Self::Unavailable(cause) } else { self }
    }
}
