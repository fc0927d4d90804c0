use jiff::Timestamp;
use jiff::tz::TimeZone;
use weir_core::rules::Calendar::{self, Day, Month, Week};

fn period(calendar: Calendar, zone: &str, anchor: i8, at: &str) -> [String; 2] {
    let now = at.parse::<Timestamp>().unwrap().as_millisecond() as u64;
    let period = calendar.period(now, &TimeZone::get(zone).unwrap(), anchor);
    [period.start, period.end]
        .map(|time| Timestamp::from_millisecond(time as i64).unwrap().strftime("%F %R").to_string())
}

#[test]
fn a_day_follows_daylight_saving() {
    assert_eq!(
        period(Day, "Europe/Berlin", 1, "2027-03-28T12:00Z"),
        ["2027-03-27 23:00", "2027-03-28 22:00"]
    );
    assert_eq!(
        period(Day, "America/New_York", 1, "2027-11-07T12:00Z"),
        ["2027-11-07 04:00", "2027-11-08 05:00"]
    );
    // This day has no midnight, and starts at one o'clock.
    assert_eq!(
        period(Day, "America/Sao_Paulo", 1, "2018-11-04T12:00Z"),
        ["2018-11-04 03:00", "2018-11-05 02:00"]
    );
}

#[test]
fn a_week_starts_on_monday() {
    assert_eq!(
        period(Week, "UTC", 1, "2027-01-03T23:59:59.999Z"),
        ["2026-12-28 00:00", "2027-01-04 00:00"]
    );
    assert_eq!(
        period(Week, "UTC", 1, "2027-01-04T00:00Z"),
        ["2027-01-04 00:00", "2027-01-11 00:00"]
    );
}

#[test]
fn a_month_turns_on_its_anchor_or_its_last_day() {
    assert_eq!(
        period(Month, "UTC", 1, "2028-02-29T12:00Z"),
        ["2028-02-01 00:00", "2028-03-01 00:00"]
    );
    assert_eq!(
        period(Month, "UTC", 31, "2027-02-27T12:00Z"),
        ["2027-01-31 00:00", "2027-02-28 00:00"]
    );
    assert_eq!(
        period(Month, "UTC", 31, "2028-02-29T12:00Z"),
        ["2028-02-29 00:00", "2028-03-31 00:00"]
    );
    assert_eq!(
        period(Month, "Asia/Tokyo", 15, "2027-01-02T00:00Z"),
        ["2026-12-14 15:00", "2027-01-14 15:00"]
    );
}
