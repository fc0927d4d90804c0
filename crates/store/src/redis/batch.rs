//! Decides many checks in one call of the script.
//!
//! Whatever has queued while a call was in flight goes in the next, with no timer. The script
//! returns the cells as it found them, and the same checks are run on those here: so Lua only
//! updates cells, and everything that an answer says is worked out once, in Rust.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use smallvec::SmallVec;
use tokio::sync::{mpsc, oneshot};
use weir_core::cell::{self, Cell, Change, Charge};

use super::Remote;
use super::script::Found;
use super::steps::Plan;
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

#[derive(Default)]
struct Batch {
    jobs: Vec<Job>,
    charges: usize,
}

impl Batch {
    fn add(&mut self, job: Job) {
        self.charges += job.charges.len();
        self.jobs.push(job);
    }
}

/// A batch that the script has decided.
struct Answered {
    jobs: Vec<Job>,
    places: Vec<usize>,
    found: Result<Found, StoreError>,
}

pub async fn run(remote: Arc<Remote>, mut queue: mpsc::Receiver<Job>, timeout: Duration) {
    let (mut in_flight, mut answered) = (FuturesUnordered::new(), Vec::new());
    let (mut next, mut last_size) = (Batch::default(), 0);
    loop {
        // In this order a call is on its way before the checks of the last one are woken, so Redis
        // works while their answers are written.
        tokio::select! {
            biased;
            Some(batch) = in_flight.next() => answered.push(batch),
            () = ready(()), if !answered.is_empty() => answered.drain(..).for_each(reply),
            job = queue.recv(), if next.charges < MAX_BATCH => match job {
                Some(job) => next.add(job),
                None => return,
            },
        }
        next.jobs.reserve(queue.len().min(MAX_BATCH));
        while next.charges < MAX_BATCH
            && let Ok(job) = queue.try_recv()
        {
            next.add(job);
        }
        // A call costs as much as several checks. A second one in flight hides the way to a distant
        // Redis, but ever smaller ones would only use up the processor.
        let least = if in_flight.is_empty() { 1 } else { last_size };
        if in_flight.len() < MAX_IN_FLIGHT && next.charges >= least {
            last_size = next.charges.min(MAX_BATCH);
            in_flight.push(ask(&remote, std::mem::take(&mut next).jobs, timeout));
        }
    }
}

async fn ask(remote: &Remote, jobs: Vec<Job>, timeout: Duration) -> Answered {
    let Plan { keys, places, arguments } = Plan::new(&jobs);
    let found = remote.find("check", &keys, arguments.as_bytes(), timeout).await;
    Answered { jobs, places, found }
}

fn reply(Answered { jobs, places, found }: Answered) {
    let mut found = match found {
        Ok(found) => found,
        Err(error) => {
            return jobs.into_iter().for_each(|job| drop(job.reply.send(Err(error.clone()))));
        }
    };
    let moment = found.header.moment(found.now);
    let mut uses = vec![0_u32; found.cells.len()];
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
