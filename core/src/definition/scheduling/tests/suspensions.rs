use super::*;
use crate::calendar::{DAY, HOUR, Moment, SECOND, WEEK, Window};

fn window(from: &str, to: &str) -> Result<Window, Vec<Diagnostic>> {
    read_suspension(&format!("name: s\ngroups: g\nwindows: {{from: {from}, to: {to}}}"))
        .map(|(it, _)| it.windows[0])
}

#[test]
fn a_suspension_is_read_with_its_places() {
    let source = "name: weekend
workflows:
  - collect
  - {workflow: rate, row: main}
groups: billing
windows:
  - {from: friday 22:00, to: monday 06:00}";
    let (suspension, _) = read_suspension(source).unwrap();
    let workflows: Vec<_> =
        suspension.workflows.iter().map(|(name, row, at)| (&**name, row.as_deref(), at.line)).collect();
    assert_eq!(workflows, [("collect", None, 3), ("rate", Some("main"), 4)]);
    assert_eq!((&*suspension.groups[0].0, suspension.groups[0].1.line), ("billing", 5));
    assert_eq!((&*suspension.name, &*suspension.time_zone.name), ("weekend", "UTC"));
    assert_eq!(suspension.windows, [Window::Weekly { from: 4 * DAY + 22 * HOUR, to: 6 * HOUR }]);
}

#[test]
fn a_weekday_alone_is_its_midnight_and_24_00_is_its_end() {
    assert_eq!(window("Sat", "mon").unwrap(), Window::Weekly { from: 5 * DAY, to: 0 });
    assert_eq!(window("monday", "sunday 24:00").unwrap(), Window::Weekly { from: 0, to: WEEK });
}

#[test]
fn a_timestamp_is_wall_time_unless_it_has_an_offset() {
    let noon = micros("2024-12-24 12:00");
    for (text, from) in [
        ("2024-12-24", Moment::Wall(noon - 12 * HOUR)),
        ("2024-12-24 24:00", Moment::Wall(noon + 12 * HOUR)),
        ("2024-12-24 12:00", Moment::Wall(noon)),
        ("2024-12-24T12:00:00Z", Moment::Instant(noon)),
        ("2024-12-24 12:00 UTC", Moment::Instant(noon)),
        ("2024-12-24 14:00:00.25+02", Moment::Instant(noon + SECOND / 4)),
        ("2024-12-24 17:30 +0530", Moment::Instant(noon)),
        ("2024-12-24 6:00-06:00", Moment::Instant(noon)),
    ] {
        let to = Moment::Wall(micros("2025-01-01 00:00"));
        assert_eq!(window(text, "2025-01-01").unwrap(), Window::Absolute { from, to }, "{text}");
    }
}

#[test]
fn faulty_windows_are_refused() {
    for (from, to, part) in [
        ("fridy 22:00", "monday", "mean \"friday\""),
        ("friday 25:00", "monday", "invalid time of day \"25:00\""),
        ("friday", "null", "window has no \"to\""),
        ("friday", "friday", "does not end after it begins"),
        ("sunday 24:00", "sunday 24:00", "does not end after it begins"),
        ("2024-12-24", "2024-12-24", "\"to\" is exclusive"),
        ("2024-12-24", "2024-12-01 00:00Z", "does not end after it begins"),
        ("2024-12-24", "monday", "both a weekday and a timestamp"),
        ("2024-02-30", "2024-12-24", "invalid timestamp \"2024-02-30\""),
        ("2024-02-01 6:00 CET", "2024-12-24", "invalid timestamp"),
        ("22:00", "monday", "friday 22:00"),
    ] {
        assert_one(&window(from, to).unwrap_err(), part);
    }
}

#[test]
fn a_suspension_needs_windows_and_something_to_suspend() {
    assert_one(&read_suspension("{name: s, groups: g}").unwrap_err(), "has no \"windows\"");
    let idle = read_suspension("{name: s, groups: [], windows: {from: sat, to: mon}}");
    assert_one(&idle.unwrap_err(), "has no \"workflows\" or \"groups\"");
}
