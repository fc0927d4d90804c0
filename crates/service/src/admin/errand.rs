//! Asking the other regions to read or reset counters that they never send.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_core::{Key, Millis};
use weir_store::StoreError;

use crate::Limiter;
use crate::bulletin::Notice;

/// A region that is away for longer misses a reset.
const RESET_LASTS: Millis = 86_400_000;
const READ_LASTS: Millis = 10_000;
const POLL: Duration = Duration::from_millis(50);
const MAX_POLLS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Errand {
    pub reset: bool,
    pub keys: Vec<Key>,
}

/// One region's answer: its load on each counter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage(pub Vec<u64>);

impl Errand {
    fn lasts(&self) -> Millis {
        if self.reset { RESET_LASTS } else { READ_LASTS }
    }
}

impl Limiter {
    /// Runs the errand here and has every other region run it. Returns its id.
    pub(super) async fn send_errand(&self, errand: Errand) -> Result<Key, StoreError> {
        let now = self.store.now();
        let id = Key::default().derive(("errand", &errand, now, self.service.regions.own_id()));
        self.post(id, Notice::Errand(errand.clone()), now + errand.lasts()).await?;
        self.run_errand(id, errand).await?;
        Ok(id)
    }

    /// Of a region's servers, the first to get here does it.
    pub(crate) async fn run_errand(&self, id: Key, errand: Errand) -> Result<(), StoreError> {
        let (service, mut loads) = (&*self.service, Vec::new());
        errand.keys.iter().for_each(|key| service.denials.forget(*key));
        if self.store.board().remember(id, b"", errand.lasts(), false).await?.is_some() {
            return Ok(());
        }
        for key in errand.keys {
            let read = self.store.shard(key).read(&[key]).await?;
            let cell = read.cells[0].as_ref().map(|cell| cell.at(read.now));
            loads.push(cell.as_ref().map_or(0, |cell| cell.load(cell.spec.capacity as i64)));
            if let Some(cell) = cell.filter(|_| errand.reset) {
                self.store.adjust(key, cell.spec, &service.regions, |draft| draft.reset()).await?;
            }
        }
        self.post(
            id.derive(service.regions.own_id()),
            Notice::Usage(Usage(loads)),
            self.store.now() + READ_LASTS,
        )
        .await
    }

    /// Each region's answer, by its index, or `None` if it has not come within two seconds.
    pub(super) async fn await_errand(&self, id: Key) -> Vec<Option<Usage>> {
        let service = &*self.service;
        let answer = |region| {
            service.bulletin.read(id.derive(service.regions.id(region)), |notice| {
                if let Notice::Usage(usage) = notice { Some(usage.clone()) } else { None }
            })
        };
        let answers = || (0..service.regions.count()).map(answer).collect::<Vec<_>>();
        for _ in 0..MAX_POLLS {
            if !answers().contains(&None) {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        answers()
    }
}
