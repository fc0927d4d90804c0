//! The script's bytes: cells from it, and arguments for it in MessagePack, which Redis's Lua reads
//! in C. `lua/1-cell.lua` has a cell's layout.

use rmp::encode::{ByteBuf, write_array_len, write_sint, write_str_len};
use weir_core::cell::{Amendment, Cell, Deal, Piece, Retired};
use weir_core::{Meter, Sharing, Spec};

const CELL_VERSION: u8 = 1;
const IS_WIDE: usize = 32;
/// What stands for a counter that is not stored.
const ABSENT: u8 = b'-';
const METERS: [Meter; 5] =
    [Meter::Fixed, Meter::Counter, Meter::Log, Meter::Bucket, Meter::Calendar];
const SHARINGS: [Sharing; 3] = [Sharing::Local, Sharing::Global, Sharing::Exact];

// The tags of a cell's sections. No cell starts with such a byte.
const LOG: u8 = 128;
const RIGHTS: u8 = 129;
const DEALINGS: u8 = 130;
const SAVINGS: u8 = 131;
const DEBTS: u8 = 132;
const MERGED: u8 = 133;

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// A number in this many bytes.
    fn fixed<const N: usize>(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[8 - N..].copy_from_slice(self.0.split_off(..N)?);
        Some(u64::from_be_bytes(bytes))
    }

    fn time(&mut self) -> Option<u64> {
        self.fixed::<6>()
    }

    fn amount(&mut self) -> Option<u64> {
        self.fixed::<7>()
    }

    fn float(&mut self) -> Option<f64> {
        self.fixed::<8>().map(f64::from_bits)
    }

    /// A number in four bytes, or in a wide cell `N`.
    fn narrow_or<const N: usize>(&mut self, is_wide: bool) -> Option<u64> {
        if is_wide { self.fixed::<N>() } else { self.fixed::<4>() }
    }

    /// A string behind its length, which takes `N` bytes.
    fn string<const N: usize>(&mut self) -> Option<&'a [u8]> {
        let length = self.fixed::<N>()?;
        self.0.split_off(..length as usize)
    }

    fn records<const N: usize, T>(
        &mut self,
        record: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut from = Self(self.string::<N>()?);
        std::iter::from_fn(|| (!from.0.is_empty()).then(|| record(&mut from))).collect()
    }

    fn cell(&mut self) -> Option<Cell> {
        let kind = self.fixed::<1>()? as usize;
        let (is_wide, kind) = (kind >= IS_WIDE, kind % IS_WIDE);
        let (meter, sharing) = (*METERS.get(kind % 8)?, *SHARINGS.get(kind / 8)?);
        let (window, incarnation) = (self.time()?, self.time()?);
        let (limit, capacity) = (self.narrow_or::<7>(is_wide)?, self.narrow_or::<7>(is_wide)?);
        let spec = Spec { meter, sharing, window, limit, capacity, rollover: 0 };
        let mut cell = Cell::new(Some(spec).filter(Spec::is_sound)?, self.time()?);
        cell.current = self.narrow_or::<7>(is_wide)?;
        let previous = if is_wide { self.float()? } else { self.fixed::<4>()? as f64 };
        match meter {
            Meter::Bucket => cell.drained = previous,
            _ => cell.previous = previous as u64,
        }
        cell.own.incarnation = incarnation;
        cell.own.current.total = self.narrow_or::<7>(is_wide)?;
        cell.own.previous.total = self.narrow_or::<7>(is_wide)?;
        if meter == Meter::Log && self.0.first() != Some(&LOG) {
            cell.log.add(cell.time, cell.current, &spec);
            cell.own.current.offset =
                if cell.own.current.total > 0 { cell.time % window } else { 0 };
        }
        while let [tag @ LOG..=u8::MAX, rest @ ..] = self.0 {
            self.0 = rest;
            self.section(*tag, is_wide, &mut cell)?;
        }
        Some(cell)
    }

    fn section(&mut self, tag: u8, is_wide: bool, cell: &mut Cell) -> Option<()> {
        match tag {
            LOG => {
                cell.log.sum = self.narrow_or::<7>(is_wide)?;
                cell.own.current.offset = self.narrow_or::<6>(is_wide)?;
                cell.own.previous.offset = self.narrow_or::<6>(is_wide)?;
                cell.log.records = self.string::<4>()?.into();
            }
            RIGHTS => {
                let rights = cell.rights.get_or_insert_default();
                rights.share = self.amount()?;
                (rights.demand.recent, rights.demand.asked_at) = (self.float()?, self.time()?);
            }
            DEALINGS => {
                let rights = cell.rights.as_mut()?;
                (rights.demand.waiting, rights.demand.waiting_at) = (self.amount()?, self.time()?);
                rights.deal =
                    Deal { capacity: self.amount()?, share: self.amount()?, until: self.time()? };
                rights.loans = self.records::<4, _>(|from| {
                    Some(Piece { until: from.time()?, net: from.fixed::<8>()? as i64 })
                })?;
            }
            SAVINGS => (cell.spec.rollover, cell.saved) = (self.amount()?, self.amount()?),
            DEBTS => {
                let merged = cell.merged.get_or_insert_default();
                (merged.debt, merged.previous_debt, merged.excess) =
                    (self.amount()?, self.amount()?, self.amount()?);
            }
            MERGED => {
                let merged = cell.merged.get_or_insert_default();
                merged.revision = self.fixed::<6>()?;
                merged.retired = self.records::<2, _>(|from| {
                    let (incarnation, at) = (from.time()?, from.time()?);
                    Some(Retired { incarnation, at, total: from.amount()? })
                })?;
                merged.ledger = self.string::<4>()?.into();
            }
            _ => return None,
        }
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

/// Writes whole numbers, strings and arrays, which Lua unpacks into values and tables.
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

    /// Redis's Lua cannot unpack MessagePack's binary type, but takes any bytes in a string.
    fn string(&mut self, bytes: &[u8]) {
        write_str_len(&mut self.0, bytes.len() as u32).expect("memory takes any write");
        self.0.as_mut_vec().extend_from_slice(bytes);
    }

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
        self.numbers([amendment.clear, amendment.publish].map(i64::from)).string(&amendment.ledger);
        if spec.sharing == Sharing::Exact {
            let loan = |Piece { until, net }: &Piece| {
                until.to_be_bytes().into_iter().skip(2).chain(net.to_be_bytes())
            };
            self.amounts([deal.capacity, deal.share, deal.until])
                .string(&loans.iter().flat_map(loan).collect::<Vec<_>>());
        }
        for usage in usage {
            self.amounts([usage.kind as u64, usage.at, usage.amount]);
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_slice()
    }
}
