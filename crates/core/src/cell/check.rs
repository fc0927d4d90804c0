use super::{Cell, MAX_TOTAL, Moment};
use crate::{Key, Meter, Sharing, Spec};

/// A change is published at once when it crosses a multiple of this part of the capacity.
const URGENT_STEP: u64 = 16;

/// What one rule asks of its counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub key: Key,
    pub spec: Spec,
    /// This region's share of the capacity, under `exact`.
    pub share: u64,
    /// At least 1.
    pub cost: u64,
    pub intent: Intent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Spend,
    /// Only asks whether the cost would fit.
    Peek,
    /// A spend that is tried again while it waits for a loan, with this much waiting in all.
    Wait(u64),
}

/// What must happen to a cell after an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    #[default]
    None,
    Store,
    /// Stored, and published when there is time.
    Publish,
    /// Stored, and published at once.
    PublishNow,
}

/// Charges each cell if all have room, and none otherwise. The cells are those of the charges, in
/// order and all different. `changed` hears what must happen to each.
pub fn check(
    cells: &mut [Cell],
    charges: &[Charge],
    moment: Moment,
    mut changed: impl FnMut(usize, &Cell, Change),
) -> bool {
    let mut rooms = smallvec::SmallVec::<[(i64, bool); 4]>::new();
    for (cell, charge) in cells.iter_mut().zip(charges) {
        // A cell that went back with the clock is stored even if it denies, or it would never age.
        let before = cell.time;
        cell.touch(moment);
        let adopted = cell.adopt(charge.spec, charge.share) || cell.time < before;
        // Only savings can pay for such a cost, and a new cell saves nothing until it is stored.
        let starts_saving = charge.spec.rollover > 0
            && charge.cost > charge.spec.capacity
            && charge.intent != Intent::Peek
            && cell.time == before;
        let closed = charge.spec.sharing == Sharing::Exact && !moment.recovered;
        rooms.push((if closed { 0 } else { cell.room() }, adopted || starts_saving));
    }
    let admitted = rooms.iter().zip(charges).all(|((room, _), charge)| *room >= charge.cost as i64);

    for (index, (cell, charge)) in cells.iter_mut().zip(charges).enumerate() {
        let (room, must_store) = rooms[index];
        let left = room - charge.cost as i64;
        let mut change = if must_store { Change::Store } else { Change::None };
        if charge.intent != Intent::Peek {
            if admitted {
                change = cell.spend(charge.cost, left, moment.incarnation);
            }
            if cell.rights.is_some() && (admitted || left < 0) {
                change = change.max(cell.note_demand(charge, left));
            }
        }
        changed(index, cell, change);
    }
    admitted
}

impl Cell {
    fn spend(&mut self, cost: u64, left: i64, incarnation: u64) -> Change {
        let counted = self.after_savings(cost);
        self.current = (self.current + counted).min(MAX_TOTAL);
        if self.spec.meter == Meter::Log && counted > 0 {
            self.log.add(self.time, counted, &self.spec);
        }
        if self.spec.sharing == Sharing::Local {
            return Change::Store;
        }
        let before = self.own.current.total;
        self.own.incarnation = incarnation;
        self.own.current.total = (before + cost).min(MAX_TOTAL);
        if self.spec.meter == Meter::Log {
            self.own.current.offset = self.time % self.spec.slot();
        }

        let step = self.spec.capacity.div_ceil(URGENT_STEP);
        let allowance = self.rights.as_ref().map_or(self.spec.capacity, |rights| rights.share);
        if left * 2 <= allowance as i64 || before % step + cost >= step {
            Change::PublishNow
        } else {
            Change::Publish
        }
    }

    fn note_demand(&mut self, charge: &Charge, left: i64) -> Change {
        let demand = &mut self.rights.get_or_insert_default().demand;
        match charge.intent {
            Intent::Wait(waiting) if left < 0 => demand.wait(waiting, self.time),
            Intent::Wait(_) => demand.waiting = demand.waiting.saturating_sub(charge.cost),
            _ => demand.ask(charge.cost, self.time, &self.spec),
        }
        if left < 0 { Change::PublishNow } else { Change::Publish }
    }
}
