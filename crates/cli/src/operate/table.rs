//! Tables, and the cells that several of them have.

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use weir_experiment::text::{plain, time};
use weir_service::admin::Customer;

/// A heading that starts with `>` is over numbers. Cells hold customers' text, so they are made safe
/// for a terminal.
pub fn table(
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    if_empty: &str,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>').to_uppercase()));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| plain(&cell))));
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if table.is_empty() { if_empty.into() } else { table.trim_fmt() }
}

/// As the commands take it.
pub fn customer(customer: &Customer) -> String {
    let pairs: Vec<_> = customer.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if pairs.is_empty() { "everyone".into() } else { pairs.join(" ") }
}

/// To the second, as `--start` and `--end` take it.
pub fn moment(ms: u64) -> String {
    jiff::Timestamp::from_second((ms / 1000) as i64).map_or("never".into(), |time| time.to_string())
}

/// Rounded up to seconds, unless it is less than one.
pub fn wait(ms: u64) -> String {
    time(if ms < 1000 { ms } else { ms.next_multiple_of(1000) })
}

/// A choice such as `over_limit`, in words.
pub fn words(choice: impl Serialize) -> String {
    serde_json::json!(choice).as_str().unwrap_or_default().replace('_', " ")
}
