//! MessagePack, which Redis's Lua reads and writes in C: cells from it, and arguments for it.
//! `lua/1-cell.lua` has a cell's layout.

use rmp::Marker;
use rmp::decode::{read_array_len, read_f32, read_f64, read_int, read_str_len};
use rmp::encode::{ByteBuf, write_array_len, write_sint};
use weir_core::cell::{
    Amendment, Cell, Deal, Demand, Log, Merged, Own, Piece, Retired, Rights, Tally,
};
use weir_core::{Meter, Sharing, Spec};

const CELL_VERSION: u64 = 1;
const METERS: [Meter; 5] =
    [Meter::Fixed, Meter::Counter, Meter::Log, Meter::Bucket, Meter::Calendar];
const SHARINGS: [Sharing; 3] = [Sharing::Local, Sharing::Global, Sharing::Exact];

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn marker(&self) -> Option<Marker> {
        self.0.first().copied().map(Marker::from_u8)
    }

    fn number(&mut self) -> Option<u64> {
        read_int(&mut self.0).ok()
    }

    /// Lua writes a number in the shortest form that keeps its value.
    fn float(&mut self) -> Option<f64> {
        match self.marker()? {
            Marker::F32 => read_f32(&mut self.0).ok().map(f64::from),
            Marker::F64 => read_f64(&mut self.0).ok(),
            _ => self.number().map(|number| number as f64),
        }
    }

    fn bytes(&mut self) -> Option<Vec<u8>> {
        let length = read_str_len(&mut self.0).ok()?;
        self.0.split_off(..length as usize).map(Vec::from)
    }

    fn list<T>(
        &mut self,
        numbers_each: u32,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..read_array_len(&mut self.0).ok()? / numbers_each).map(|_| item(self)).collect()
    }

    /// A group of fields that a cell may lack: it is then `false`, or past the end.
    fn group<T>(&mut self, fields: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.marker().is_none_or(|marker| marker == Marker::False) {
            self.0.split_off_first();
            return Some(None);
        }
        read_array_len(&mut self.0).ok()?;
        fields(self).map(Some)
    }

    fn tally(&mut self) -> Option<Tally> {
        Some(Tally { total: self.number()?, offset: self.number()? })
    }

    fn merged(&mut self) -> Option<Box<Merged>> {
        let retired = |from: &mut Self| {
            Some(Retired { incarnation: from.number()?, at: from.number()?, total: from.number()? })
        };
        Some(Box::new(Merged {
            debt: self.number()?,
            previous_debt: self.number()?,
            excess: self.number()?,
            revision: self.number()?,
            ledger: self.bytes()?,
            retired: self.list(3, retired)?,
        }))
    }

    fn rights(&mut self) -> Option<Box<Rights>> {
        Some(Box::new(Rights {
            share: self.number()?,
            demand: Demand {
                recent: self.float()?,
                asked_at: self.number()?,
                waiting: self.number()?,
                waiting_at: self.number()?,
            },
            deal: Deal { capacity: self.number()?, share: self.number()?, until: self.number()? },
            loans: self.list(2, |from| {
                Some(Piece { until: from.number()?, net: read_int(&mut from.0).ok()? })
            })?,
        }))
    }
}

pub fn decode_cell(bytes: &[u8]) -> Option<Cell> {
    let from = &mut Reader(bytes);
    read_array_len(&mut from.0).ok()?;
    from.number().filter(|version| *version == CELL_VERSION)?;
    let kind = from.number()? as usize;
    let (meter, sharing) = (*METERS.get(kind % 8)?, *SHARINGS.get(kind / 8)?);
    let (window, limit, capacity) = (from.number()?, from.number()?, from.number()?);
    let spec = Spec {
        meter,
        sharing,
        window,
        limit,
        capacity: if capacity == 0 { limit } else { capacity },
        rollover: 0,
    };
    let mut cell = Cell::new(Some(spec).filter(Spec::is_sound)?, from.number()?);
    cell.current = from.number()?;
    match meter {
        Meter::Bucket => cell.drained = from.float()?,
        _ => cell.previous = from.number()?,
    }
    if !from.0.is_empty() {
        cell.own =
            Own { incarnation: from.number()?, current: from.tally()?, previous: from.tally()? };
    }
    cell.log = from
        .group(|from| Some(Log { sum: from.number()?, records: from.bytes()? }))?
        .unwrap_or_default();
    cell.merged = from.group(Reader::merged)?;
    cell.rights = from.group(Reader::rights)?;
    (cell.spec.rollover, cell.saved) =
        from.group(|from| Some((from.number()?, from.number()?)))?.unwrap_or_default();
    Some(cell)
}

/// Writes whole numbers and arrays of them, which Lua unpacks into values and tables.
#[derive(Default)]
pub struct Writer(ByteBuf);

impl Writer {
    /// Starts an array. Its items must follow.
    pub fn array(&mut self, length: usize) -> &mut Self {
        write_array_len(&mut self.0, length as u32).expect("memory takes any write");
        self
    }

    pub fn numbers(&mut self, numbers: impl IntoIterator<Item = i64>) -> &mut Self {
        for number in numbers {
            write_sint(&mut self.0, number).expect("memory takes any write");
        }
        self
    }

    fn amounts<const N: usize>(&mut self, amounts: [u64; N]) -> &mut Self {
        self.numbers(amounts.map(|amount| amount as i64))
    }

    /// Six numbers.
    pub fn terms(&mut self, spec: &Spec, share: u64) -> &mut Self {
        let kind = spec.meter as u64 + 8 * spec.sharing as u64;
        self.amounts([kind, spec.window, spec.limit, spec.capacity, spec.rollover, share])
    }

    /// All but the ledger: Lua cannot unpack binary data, so that is an argument of its own.
    pub fn amendment(&mut self, amendment: &Amendment) {
        let Amendment {
            spec,
            share,
            revision,
            ceiling,
            usage,
            max_debt,
            min_level,
            deal,
            loans,
            ..
        } = amendment;
        self.terms(spec, *share).amounts([
            *revision,
            *max_debt,
            *min_level,
            deal.capacity,
            deal.share,
            deal.until,
        ]);
        self.numbers(
            ceiling.map_or([-1, 0], |ceiling| [ceiling.slot as i64, ceiling.total as i64]),
        );
        self.numbers([amendment.clear, amendment.publish].map(i64::from));
        self.array(3 * usage.len());
        for usage in usage {
            self.amounts([usage.kind as u64, usage.at, usage.amount]);
        }
        self.array(2 * loans.len())
            .numbers(loans.iter().flat_map(|piece| [piece.until as i64, piece.net]));
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_slice()
    }
}
