//! Decides many checks in one call of the script.
//!
//! Whatever has queued while a call was in flight goes in the next, with no timer. The script
//! returns the cells as it found them, and the same checks are run on those here: so Lua only
//! updates cells, and everything that an answer says is worked out once, in Rust.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use indexmap::IndexMap;
use smallvec::SmallVec;
use tokio::sync::{mpsc, oneshot};
use weir_core::cell::{self, Cell, Change, Charge, Intent};
use weir_core::{Key, KeyHasher, Meter, Sharing, Spec};

use super::Remote;
use super::codec::Writer;
use crate::{Charges, Checked, StoreError};

/// A script blocks Redis's other clients, so a call stays around a millisecond.
const MAX_BATCH: usize = 400;
/// Lua's `unpack` fails near 8,000 values.
pub const MAX_CHARGES: usize = 1000;
const MAX_IN_FLIGHT: usize = 2;

pub struct Job {
    pub charges: Charges,
    pub reply: oneshot::Sender<Result<Checked, StoreError>>,
}

pub async fn run(remote: Arc<Remote>, mut queue: mpsc::Receiver<Job>, timeout: Duration) {
    let mut in_flight = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            Some(()) = in_flight.next() => {}
            job = queue.recv(), if in_flight.len() < MAX_IN_FLIGHT => {
                let Some(job) = job else { return };
                let (mut size, mut jobs) = (job.charges.len(), vec![job]);
                jobs.reserve(queue.len().min(MAX_BATCH));
                while size < MAX_BATCH && let Ok(job) = queue.try_recv() {
                    size += job.charges.len();
                    jobs.push(job);
                }
                in_flight.push(decide(&remote, jobs, timeout));
            }
        }
    }
}

/// All of a charge but its key, and how many checks make it. Most in a batch have the same few.
type Shape = (Spec, u64, u64, Intent, u32);

/// A charge that the script makes.
struct Step<'a> {
    place: usize,
    charge: &'a Charge,
    times: u32,
    /// Whether it is its check's only charge, or the last.
    is_alone: bool,
    is_last: bool,
}

/// Whether making the charge n times, as far as it fits, is the same as making it once at that
/// multiple of its cost. A log's records, and the demand for an `exact` counter, would differ.
fn adds_up(Charge { spec, intent, .. }: &Charge) -> bool {
    *intent == Intent::Spend && spec.meter != Meter::Log && spec.sharing != Sharing::Exact
}

/// A batch as the script takes it.
struct Plan {
    keys: Vec<Key>,
    /// For each charge in turn, the place of its key.
    places: Vec<usize>,
    arguments: Writer,
}

impl Plan {
    fn new(jobs: &[Job]) -> Self {
        let count = jobs.iter().map(|job| job.charges.len()).sum();
        // Each key has the number of its latest step.
        let mut keys = IndexMap::with_capacity_and_hasher(count, KeyHasher::default());
        let (mut places, mut steps) =
            (Vec::with_capacity(count), Vec::<Step>::with_capacity(count));
        for Job { charges, .. } in jobs {
            for (index, charge) in charges.iter().enumerate() {
                let (is_alone, is_last) = (charges.len() == 1, index + 1 == charges.len());
                let entry = keys.entry(charge.key);
                let place = entry.index();
                let latest = entry.or_insert(steps.len());
                match steps.get_mut(*latest) {
                    Some(step)
                        if is_alone
                            && step.is_alone
                            && step.charge == charge
                            && adds_up(charge) =>
                    {
                        step.times += 1;
                    }
                    _ => {
                        *latest = steps.len();
                        steps.push(Step { place, charge, times: 1, is_alone, is_last });
                    }
                }
                places.push(place);
            }
        }
        Self { keys: keys.into_keys().collect(), places, arguments: encode(&steps) }
    }
}

fn encode(steps: &[Step]) -> Writer {
    let (mut shapes, mut numbers) = (Vec::<Shape>::new(), Vec::with_capacity(2 * steps.len()));
    for &Step { place, charge, times, is_last, .. } in steps {
        let shape = (charge.spec, charge.share, charge.cost, charge.intent, times);
        let known = shapes.iter().rev().take(8).position(|known| *known == shape);
        let number = known.map(|back| shapes.len() - back).unwrap_or_else(|| {
            shapes.push(shape);
            shapes.len()
        }) as i64;
        numbers.extend([place as i64 + 1, if is_last { number } else { -number }]);
    }
    let mut arguments = Writer::with_capacity(64 * shapes.len() + 3 * numbers.len());
    arguments.array(shapes.len());
    for (spec, share, cost, intent, times) in shapes {
        let intent = match intent {
            Intent::Peek => -2,
            Intent::Spend => -1,
            Intent::Wait(waiting) => waiting as i64,
        };
        arguments.array(9).terms(&spec, share).numbers([cost as i64, times.into(), intent]);
    }
    arguments.numbers(numbers);
    arguments
}

async fn decide(remote: &Remote, jobs: Vec<Job>, timeout: Duration) {
    let Plan { keys, places, arguments } = Plan::new(&jobs);
    let mut found = match remote.find("check", &keys, arguments.as_bytes(), timeout).await {
        Ok(found) => found,
        Err(error) => {
            return jobs.into_iter().for_each(|job| drop(job.reply.send(Err(error.clone()))));
        }
    };
    let moment = found.header.moment(found.now);
    let mut uses = vec![0_u32; keys.len()];
    places.iter().for_each(|place| uses[*place] += 1);
    let mut places = places.as_slice();
    for Job { charges, reply } in jobs {
        let own = places.split_off(..charges.len()).expect("every charge has a place");
        let cell = |(place, charge): (&usize, &Charge)| {
            uses[*place] -= 1;
            let stored = &mut found.cells[*place];
            if uses[*place] == 0 { stored.take() } else { stored.clone() }
                .unwrap_or_else(|| Cell::new(charge.spec, moment.now))
        };
        let mut cells: SmallVec<_> = own.iter().zip(&charges).map(cell).collect();
        let admitted = cell::check(&mut cells, &charges, moment, |index, cell, change| {
            if change != Change::None && uses[own[index]] > 0 {
                found.cells[own[index]] = Some(cell.clone());
            }
        });
        // The caller may have gone.
        let _ = reply.send(Ok(Checked {
            admitted,
            recovered: moment.recovered,
            reachable: found.reachable,
            cells,
        }));
    }
}
