//! Lengths of time and other values that SQL may compute, with the texts that Postgres would misread.

use super::diagnostic::excerpt;
use super::field::Field;
use super::reader::{Read, Reader};
use super::{Diagnostic, IntervalId, IntervalText, Length, SqlRole, Term};

/// Why Postgres would read an interval as another than was meant, or could.
pub struct Misreading {
    pub cause: &'static str,
    pub hint: &'static str,
}

const NO_UNIT: Misreading =
    Misreading { cause: "has no unit", hint: "Add one, as in \"30 seconds\", \"5 minutes\" or \"2 days\"." };

fn is_part_of_number(character: char) -> bool {
    character.is_ascii_digit() || character == '.' || character == ':'
}

fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|it| !belongs(it)).unwrap_or(text.len())]
}

/// Postgres passes over punctuation, and gives a number without a unit one of its own choice.
pub fn misreading(text: &str) -> Option<Misreading> {
    let text = text.trim();
    match text.parse::<f64>() {
        Ok(number) => return (number != 0.0 && number.is_finite()).then_some(NO_UNIT),
        // ISO 8601 and the SQL standard give each field its place.
        Err(_) if text.starts_with('P') => {
            let is_bare =
                |part: &str| part.ends_with(|it: char| it.is_ascii_digit()) && !part.contains(['-', ':']);
            return text.split('T').any(is_bare).then_some(NO_UNIT);
        }
        Err(_) if text.contains(':') && !text.contains(|it: char| it.is_alphabetic() || it == ',') => {
            return None;
        }
        Err(_) => {}
    }
    let mut rest = text;
    while let Some(start) = rest.find(|it: char| it.is_ascii_digit()) {
        let number = leading(&rest[start..], is_part_of_number);
        rest = &rest[start + number.len()..];
        if let Some(misreading) = misread_number(number, rest) {
            return Some(misreading);
        }
    }
    None
}

fn misread_number(number: &str, rest: &str) -> Option<Misreading> {
    let unit = leading(rest.trim_start(), char::is_alphabetic);
    let is_before_time = leading(rest.trim_start_matches([' ', '+', '-']), is_part_of_number).contains(':');
    let (cause, hint) = match rest.as_bytes() {
        [b',', b'0'..=b'9', ..] => (
            "has a comma in a number",
            "Write a fraction with a point, as in \"1.5 hours\", and thousands without a separator.",
        ),
        [b'-', b'0'..=b'9', ..] => {
            ("has a range, which would be read as years and months", "Give one length, as in \"2 days\".")
        }
        _ if number.contains(':') && (unit.is_empty() || unit.starts_with(['h', 'H']) || unit == "ago") => {
            return None;
        }
        _ if number.contains(':') => (
            "has a colon, which stands between hours and minutes whatever unit follows",
            "Give each number its unit, as in \"1 minute 30 seconds\".",
        ),
        _ if unit == "M" => ("has the unit \"M\", which may be minutes or months", "Write the unit out."),
        _ if unit.is_empty() && !is_before_time => {
            ("has a number without a unit", "Give each number its unit, as in \"1 hour 30 minutes\".")
        }
        _ => return None,
    };
    Some(Misreading { cause, hint })
}

impl Misreading {
    pub fn message(&self, text: &str) -> String {
        format!("interval \"{}\" {}", excerpt(text), self.cause)
    }
}

/// Whether text that is not an interval may have been meant as SQL.
fn is_like_sql(text: &str) -> bool {
    ["wf.", "(", "'", "::"].iter().any(|mark| text.contains(mark))
}

impl IntervalText {
    /// For a text that Postgres cannot read.
    pub fn hint(&self) -> String {
        match self.may_be_computed && is_like_sql(&self.text) {
            true => computed_hint(&self.text),
            false => "Write it like \"90 minutes\", \"2 days\" or \"PT5M\".".to_owned(),
        }
    }
}

pub(super) fn computed_hint(text: &str) -> String {
    format!("To compute it, write {{sql: {}}}.", serde_json::Value::from(excerpt(text.trim())))
}

impl Reader {
    /// `{sql: expression}`, or else what `fixed` reads.
    pub(super) fn term<T>(
        &mut self,
        field: &Field,
        fixed: impl FnOnce(&mut Self, &Field) -> Read<T>,
    ) -> Read<Term<T>> {
        if field.is_map() {
            let keys = self.keys(field, "a computed value", &["sql"])?;
            let expression = keys.required("sql", field, "computed value")?;
            return self.sql(expression, SqlRole::Number).map(Term::Computed);
        }
        fixed(self, field).map(Term::Fixed).map_err(|fault| match field.scalar() {
            Some(scalar) if is_like_sql(&scalar.text) => fault.hint(computed_hint(&scalar.text)),
            _ => fault,
        })
    }

    pub(super) fn length(&mut self, field: &Field, may_be_zero: bool) -> Read<Length> {
        let length = self.term(field, |reader, field| reader.interval(field, may_be_zero))?;
        match length {
            Term::Fixed(id) => self.code.intervals[id.0].may_be_computed = true,
            Term::Computed(id) => self.code.sql[id.0].role = SqlRole::Length,
        }
        Ok(length)
    }

    pub(super) fn interval(&mut self, field: &Field, may_be_zero: bool) -> Read<IntervalId> {
        let text = field.text("an interval such as \"90 minutes\"")?;
        if let Some(fault) = misreading(text).filter(|_| !text.contains("wf.")) {
            self.report(Diagnostic::mistake(&field.place, fault.message(text)).hint(fault.hint));
        }
        let (text, place) = (text.to_owned(), field.place.clone());
        self.code.intervals.push(IntervalText { text, may_be_zero, may_be_computed: false, place });
        Ok(IntervalId(self.code.intervals.len() - 1))
    }
}
