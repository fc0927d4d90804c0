//! Recorded traffic, as CSV with the columns `time` (or `time_ms`), `region`, `key` and `cost`.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::source::Source;
use super::{LoadError, MAX_ARRIVALS, values};
use crate::{Arrival, Region};

/// Keys are numbered as they first appear. Other columns are ignored, and rows may be in any order.
pub fn read(source: &Source, text: &str, regions: &[Region]) -> Result<Vec<Arrival>, LoadError> {
    let mut reader = ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).trim(Trim::All);
    let (mut columns, mut keys, mut arrivals) = (None, HashMap::new(), Vec::new());
    for row in reader.from_reader(text.as_bytes()).into_records() {
        let row = row.expect("text in memory, with rows of any length, is always CSV");
        let mistake = |cause| source.mistake(line_of(&row, text), cause);
        match &columns {
            _ if row.iter().all(str::is_empty) => {}
            _ if arrivals.len() == MAX_ARRIVALS => {
                return Err(mistake(format!("more than the limit of {MAX_ARRIVALS} rows")));
            }
            None => columns = Some(Columns::find(&row).map_err(mistake)?),
            Some(at) => arrivals.push(at.arrival(&row, regions, &mut keys).map_err(mistake)?),
        }
    }
    if arrivals.is_empty() {
        return Err(source.mistake(1, "the trace has no rows"));
    }
    Ok(arrivals)
}

/// The reader's own position is where the row before ended, ahead of any blank lines.
fn line_of(row: &StringRecord, text: &str) -> u64 {
    row.position().map_or(1, |position| {
        let breaks = text.as_bytes()[position.byte() as usize..].iter();
        let skipped = breaks.take_while(|byte| b"\r\n".contains(byte));
        position.line() + skipped.filter(|&&byte| byte == b'\n').count() as u64
    })
}

struct Columns {
    count: usize,
    time: usize,
    time_is_ms: bool,
    region: usize,
    key: Option<usize>,
    cost: Option<usize>,
}

impl Columns {
    fn find(header: &StringRecord) -> Result<Self, String> {
        let find = |name| header.iter().position(|column| column.eq_ignore_ascii_case(name));
        let (Some(time), Some(region)) = (find("time_ms").or(find("time")), find("region")) else {
            return Err(format!(
                "the first row must name the columns time (or time_ms) and region, separated by \
                 commas, but it has {:?}",
                header.iter().collect::<Vec<_>>()
            ));
        };
        let (time_is_ms, key, cost) = (find("time_ms").is_some(), find("key"), find("cost"));
        Ok(Self { count: header.len(), time, time_is_ms, region, key, cost })
    }

    fn arrival(
        &self,
        row: &StringRecord,
        regions: &[Region],
        keys: &mut HashMap<String, u32>,
    ) -> Result<Arrival, String> {
        if row.iter().skip(self.count).any(|cell| !cell.is_empty()) {
            return Err(format!("the row has {} cells for {} columns", row.len(), self.count));
        }
        let cell = |column: Option<usize>| column.and_then(|at| row.get(at)).unwrap_or_default();
        let time = cell(Some(self.time));
        let at_ms = if self.time_is_ms {
            values::number(time).and_then(|ms| values::time(&format!("{}", ms / 1000.0)))
        } else {
            values::time(time)
        };
        let next_key = keys.len() as u32;
        Ok(Arrival {
            at_ms: at_ms.map_err(|cause| format!("{cause}; times count from the trace's start"))?,
            region: values::region(cell(Some(self.region)), regions)?,
            key: *keys.entry(cell(self.key).to_owned()).or_insert(next_key),
            cost: match cell(self.cost) {
                "" => 1,
                cost => values::amount(cost)?,
            },
        })
    }
}
