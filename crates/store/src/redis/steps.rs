//! From a batch of checks to the steps that the script takes.

use indexmap::IndexMap;
use weir_core::cell::{Charge, Intent};
use weir_core::{Key, KeyHasher, Meter, Sharing, Spec};

use super::batch::Job;
use super::codec::Writer;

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
pub struct Plan {
    pub keys: Vec<Key>,
    /// For each charge in turn, the place of its key.
    pub places: Vec<usize>,
    pub arguments: Writer,
}

impl Plan {
    pub fn new(jobs: &[Job]) -> Self {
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
