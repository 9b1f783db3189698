//! Lengths of time and other values that SQL may compute, with the texts that Postgres would misread.

use std::cmp::Ordering;

use super::diagnostic::excerpt;
use super::field::Field;
use super::reader::{Read, Reader};
use super::{Diagnostic, IntervalId, IntervalText, Length, SqlRole, Term};
use crate::calendar::{BusinessLength, HOUR, MINUTE};

/// Why Postgres would read an interval as another than was meant, or could.
pub struct Misreading {
    pub cause: &'static str,
    pub hint: &'static str,
}

const NO_UNIT: Misreading =
    Misreading { cause: "has no unit", hint: "Add one, as in \"30 seconds\", \"5 minutes\" or \"2 days\"." };

pub const NOT_IN_BUSINESS_TIME: Misreading = Misreading {
    cause: "cannot be business time here",
    hint: "Only the \"delay\" of a timer or a send, \"every\" and a task's \"due\" count in a calendar.",
};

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

/// None if the text does not speak of business time.
pub fn business_length(text: &str) -> Option<Result<BusinessLength, Misreading>> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = ["business", "working"].iter().find_map(|word| text.split_once(word))?;
    let (number, unit) = (number.trim(), unit.trim());
    let is_plain = number.trim_start_matches(['-', '+']).bytes().all(|it| it.is_ascii_digit() || it == b'.');
    // The cast saturates, at far more than any calendar has.
    let of = |unit: i64, number: f64| BusinessLength::Time((number * unit as f64).round() as i64);
    let fault = |cause, hint| Err(Misreading { cause, hint });
    let amount = number.parse::<f64>().ok().filter(|_| is_plain && text.contains("business"));
    Some(match (amount, unit.strip_suffix('s').unwrap_or(unit)) {
        (Some(days), "day") if days.fract() == 0.0 => Ok(BusinessLength::Days(days as i32)),
        (Some(_), "day") => {
            fault("has part of a business day", "Days differ in length. Give it in business hours.")
        }
        (Some(hours), "hour") => Ok(of(HOUR, hours)),
        (Some(minutes), "minute") => Ok(of(MINUTE, minutes)),
        _ => Err(NOT_BUSINESS_TIME),
    })
}

pub const NOT_BUSINESS_TIME: Misreading = Misreading {
    cause: "is not an amount of business time",
    hint: "Write one amount, as in \"2 business days\", \"1.5 business hours\" or \"30 business minutes\".",
};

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
        self.any_length(field, may_be_zero, false)
    }

    pub(super) fn any_length(
        &mut self,
        field: &Field,
        may_be_zero: bool,
        may_be_business: bool,
    ) -> Read<Length> {
        let length =
            self.term(field, |reader, field| reader.interval(field, may_be_zero, may_be_business))?;
        match length {
            Term::Fixed(id) => self.code.intervals[id.0].may_be_computed = true,
            Term::Computed(id) => self.code.sql[id.0].role = SqlRole::Length,
        }
        Ok(length)
    }

    pub(super) fn interval(
        &mut self,
        field: &Field,
        may_be_zero: bool,
        may_be_business: bool,
    ) -> Read<IntervalId> {
        let text = field.text("an interval such as \"90 minutes\"")?;
        let refusal = |fault: Misreading| field.error(fault.message(text)).hint(fault.hint);
        let business = business_length(text).transpose().map_err(refusal)?;
        let wrong = |cause| field.error(format!("interval \"{}\" {cause}", excerpt(text)));
        match business.map(|length| length.sign()) {
            Some(_) if !may_be_business => return Err(refusal(NOT_IN_BUSINESS_TIME)),
            Some(Ordering::Less) => return Err(wrong("is negative")),
            Some(Ordering::Equal) if !may_be_zero => return Err(wrong("must be longer than zero")),
            _ => {}
        }
        if let Some(fault) = misreading(text).filter(|_| !text.contains("wf.")) {
            self.report(Diagnostic::mistake(&field.place, fault.message(text)).hint(fault.hint));
        }
        let (text, place) = (text.to_owned(), field.place.clone());
        self.code.intervals.push(IntervalText { text, business, may_be_zero, may_be_computed: false, place });
        Ok(IntervalId(self.code.intervals.len() - 1))
    }
}
