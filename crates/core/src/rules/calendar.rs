use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use crate::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Calendar {
    Day,
    /// From Monday.
    Week,
    Month,
}

impl Calendar {
    pub const NAMES: &[(&str, Self)] =
        &[("day", Self::Day), ("week", Self::Week), ("month", Self::Month)];

    /// Through how many idle periods saved allowance is remembered.
    pub fn periods_remembered(self) -> usize {
        [36, 6, 3][self as usize]
    }

    pub fn usual_length(self) -> Millis {
        86_400_000 * [1, 7, 30][self as usize]
    }

    /// The day, week or month in `zone` that holds `now`. A month turns on day `anchor`, or on its
    /// last day if it is too short for that.
    pub fn period(self, now: Millis, zone: &TimeZone, anchor: i8) -> Range<Millis> {
        let instant = Timestamp::from_millisecond(now as i64)
            .expect("a clock is within the years 1970 to 9999");
        let today = zone.to_datetime(instant).date();
        let turn = |month: Date| month + (anchor.min(month.days_in_month()) - 1).days();
        let (first, next) = match self {
            Self::Day => (today, today + 1.day()),
            Self::Week => {
                let monday = today - today.weekday().to_monday_zero_offset().days();
                (monday, monday + 7.days())
            }
            Self::Month => {
                let month = today.first_of_month();
                let month = if today < turn(month) { month - 1.month() } else { month };
                (turn(month), turn(month + 1.month()))
            }
        };
        let midnight = |date: Date| {
            let start =
                zone.to_timestamp(date.at(0, 0, 0, 0)).expect("a date near now has a start");
            start.as_millisecond().max(0) as Millis
        };
        midnight(first)..midnight(next).max(now + 1)
    }
}

/// The day of the month in `31`, `2026-01-31` or `2026-01-31T09:30:00Z`, as it is written.
pub fn anchor_day(text: &str) -> Option<i8> {
    let day = text.parse().ok().or_else(|| Some(text.get(..10)?.parse::<Date>().ok()?.day()))?;
    (1..=31).contains(&day).then_some(day)
}
