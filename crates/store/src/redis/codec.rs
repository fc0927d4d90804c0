//! The script's bytes: cells from it, and arguments for it in MessagePack, which Redis's Lua reads
//! in C. `lua/1-cell.lua` has a cell's layout.

use rmp::Marker;
use rmp::decode::{read_array_len, read_f32, read_f64, read_int, read_str_len};
use rmp::encode::{ByteBuf, write_array_len, write_sint};
use weir_core::cell::{Amendment, Cell, Deal, Demand, Log, Merged, Piece, Retired, Rights};
use weir_core::{Meter, Sharing, Spec};

const CELL_VERSION: u8 = 1;
const IS_WIDE: usize = 32;
/// What stands for a counter that is not stored.
const ABSENT: u8 = b'-';
const METERS: [Meter; 5] =
    [Meter::Fixed, Meter::Counter, Meter::Log, Meter::Bucket, Meter::Calendar];
const SHARINGS: [Sharing; 3] = [Sharing::Local, Sharing::Global, Sharing::Exact];

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn marker(&self) -> Option<Marker> {
        self.0.first().copied().map(Marker::from_u8)
    }

    /// A number in this many bytes.
    fn fixed<const N: usize>(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[8 - N..].copy_from_slice(self.0.split_off(..N)?);
        Some(u64::from_be_bytes(bytes))
    }

    fn amount(&mut self, is_wide: bool) -> Option<u64> {
        if is_wide { self.fixed::<7>() } else { self.fixed::<4>() }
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

    /// A group of fields that a cell may lack: it is then `false`.
    fn group<T>(&mut self, fields: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.marker()? == Marker::False {
            self.0.split_off_first();
            return Some(None);
        }
        read_array_len(&mut self.0).ok()?;
        fields(self).map(Some)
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

    fn cell(&mut self) -> Option<Cell> {
        let kind = self.fixed::<1>()? as usize;
        let (is_wide, kind) = (kind >= IS_WIDE, kind % IS_WIDE);
        let (meter, sharing) = (*METERS.get(kind % 8)?, *SHARINGS.get(kind / 8)?);
        let (window, time) = (self.fixed::<6>()?, self.fixed::<6>()?);
        let incarnation = self.fixed::<6>()?;
        let (limit, capacity) = (self.amount(is_wide)?, self.amount(is_wide)?);
        let spec = Spec { meter, sharing, window, limit, capacity, rollover: 0 };
        let mut cell = Cell::new(Some(spec).filter(Spec::is_sound)?, time);
        cell.current = self.amount(is_wide)?;
        let previous =
            if is_wide { f64::from_bits(self.fixed::<8>()?) } else { self.fixed::<4>()? as f64 };
        match meter {
            Meter::Bucket => cell.drained = previous,
            _ => cell.previous = previous as u64,
        }
        cell.own.incarnation = incarnation;
        cell.own.current.total = self.amount(is_wide)?;
        cell.own.previous.total = self.amount(is_wide)?;
        if self.marker() == Some(Marker::FixArray(4)) {
            self.0.split_off_first();
            self.groups(&mut cell)?;
        }
        Some(cell)
    }

    fn groups(&mut self, cell: &mut Cell) -> Option<()> {
        let log = |from: &mut Self| {
            let log = Log { sum: from.number()?, records: from.bytes()? };
            Some((log, from.number()?, from.number()?))
        };
        (cell.log, cell.own.current.offset, cell.own.previous.offset) =
            self.group(log)?.unwrap_or_default();
        cell.merged = self.group(Self::merged)?;
        cell.rights = self.group(Self::rights)?;
        (cell.spec.rollover, cell.saved) =
            self.group(|from| Some((from.number()?, from.number()?)))?.unwrap_or_default();
        Some(())
    }
}

/// Reads `count` cells that stand one after the other.
pub fn decode_cells(bytes: &[u8], count: usize) -> Option<Vec<Option<Cell>>> {
    let (mut from, mut cells) = (Reader(bytes), Vec::with_capacity(count));
    for _ in 0..count {
        cells.push(match *from.0.split_off_first()? {
            ABSENT => None,
            CELL_VERSION => Some(from.cell()?),
            _ => return None,
        });
    }
    from.0.is_empty().then_some(cells)
}

/// Writes whole numbers and arrays of them, which Lua unpacks into values and tables.
#[derive(Default)]
pub struct Writer(ByteBuf);

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(ByteBuf::with_capacity(bytes))
    }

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
        self.terms(spec, *share).amounts([*revision, *max_debt, *min_level]);
        self.numbers(
            ceiling.map_or([-1, 0], |ceiling| [ceiling.slot as i64, ceiling.total as i64]),
        );
        self.numbers([amendment.clear, amendment.publish].map(i64::from));
        if spec.sharing == Sharing::Exact {
            self.array(4).amounts([deal.capacity, deal.share, deal.until]).array(2 * loans.len());
            self.numbers(loans.iter().flat_map(|piece| [piece.until as i64, piece.net]));
        } else {
            self.numbers([0]);
        }
        for usage in usage {
            self.amounts([usage.kind as u64, usage.at, usage.amount]);
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_slice()
    }
}
