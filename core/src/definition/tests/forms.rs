//! What a form accepts, and the forms that are refused.

use super::{first_error, valid, with_states};
use crate::definition::{Work, form_faults};
use crate::statechart::StateId;

fn source(field: &str) -> String {
    with_states(&format!("a: {{task: {{queue: q, form: {{f: {field}}}}}}}"))
}

fn faults(field: &str, result: &str) -> String {
    let definition = valid(&source(field));
    let Some(Work::Task(task)) = &definition.extras(StateId(1)).work else { panic!("it has no task") };
    form_faults(&definition.code.constants[task.form.unwrap().0].json, result).join("; ")
}

#[test]
fn each_field_takes_what_fits_and_names_what_does_not() {
    for (field, good, bad, fault) in [
        ("{}", r#""x""#, "1", "must be text"),
        ("{}", r#""""#, "null", "is required"),
        ("{required: false}", "null", "[]", "must be text"),
        ("{options: [yes, no]}", r#""no""#, r#""No""#, r#"must be one of "yes", "no""#),
        ("{type: int, options: [1, 2]}", "2.0", "3", "must be one of 1, 2"),
        ("{type: integer}", "7", "7.5", "must be a whole number"),
        ("{type: number, min: 0, max: 10}", "10", "10.01", "must be at most 10"),
        ("{type: number, min: 0}", "1e400", "-0.5", "must be at least 0"),
        ("{type: number}", "1", r#""1""#, "must be a number"),
        ("{type: boolean}", "false", r#""true""#, "must be true or false"),
        ("{type: text, max: 2}", r#""\u00e5\u00e4""#, r#""abc""#, "must have at most 2 characters"),
        ("{type: date}", r#""2030-02-28""#, r#""2030-02-30""#, "must be a date such as 2030-12-24"),
        (
            "{type: date, min: 2030-01-01}",
            r#""2030-01-01""#,
            r#""2029-12-31""#,
            r#"must be at least "2030-01-01""#,
        ),
        ("{type: time}", r#""14:30""#, r#""25:00""#, "must be a time such as 14:30"),
        (
            "{type: timestamptz}",
            r#""2030-01-02T03:04:05.678+01:00""#,
            r#""now""#,
            "must be a timestamp such as 2030-12-24T14:30Z",
        ),
        ("{type: interval}", r#""PT5M""#, r#""5""#, "must be an interval such as 90 minutes"),
        ("{type: uuid}", r#""123e4567-e89b-12d3-a456-426614174000""#, r#""123""#, "must be a uuid"),
        (
            "{type: array, options: [a, b]}",
            r#"["a"]"#,
            r#"["c"]"#,
            r#"has an item that must be one of "a", "b""#,
        ),
        ("{type: array, min: 1}", "[1]", "[]", "must have at least 1 items"),
        ("{type: object}", "{}", "1", "must be an object"),
    ] {
        assert_eq!(faults(field, &format!(r#"{{"f": {good}}}"#)), "", "{field}");
        assert_eq!(faults(field, &format!(r#"{{"f": {bad}}}"#)), format!("\"f\" {fault}"), "{field}");
    }
    assert_eq!(faults("{type: json}", r#"{"other": 1}"#), r#""f" is required; "other" is not a field"#);
    assert_eq!(faults("{}", "[]"), "it must be an object");
}

#[test]
fn a_field_that_could_not_work_is_refused() {
    for (field, part) in [
        ("number", "as a map"),
        ("{options: []}", "a list of options"),
        ("{options: [1, 2]}", "not text"),
        ("{type: number, options: [one]}", "must be a number"),
        ("{min: 0}", "needs a \"type\""),
        ("{type: number, min: 5, max: 1}", "less than"),
        ("{type: boolean, max: 1}", "only a number"),
    ] {
        assert!(first_error(&source(field)).message.contains(part), "{field}");
    }
}
