//! Expressions, constants and SQL, with the slips that YAML and SQL would let pass in silence.

use serde_json::Value as Json;

use super::diagnostic::excerpt;
use super::field::Field;
use super::reader::{Read, Reader};
use super::sql_text::line_comments;
use super::yaml::{CUT_SHORT_HINT, Lines, Scalar, Value};
use super::{Constant, ConstantId, Diagnostic, Expression, SqlFragment, SqlId, SqlRole};

pub const COMMA_HINT: &str =
    "Inside { } or [ ], YAML ends a value at a comma. Put SQL that has a comma in double quotes.";

/// The single words that nobody writes as text. SQL's `user` is left out, since people do.
const SQL_WORDS: &[&str] = &[
    "true",
    "false",
    "null",
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
    "current_user",
    "current_role",
    "session_user",
    "current_schema",
    "current_catalog",
];

impl Reader {
    pub(super) fn expression(&mut self, field: &Field) -> Read<Expression> {
        if let Some(literal) = literal(field) {
            return Ok(Expression::Constant(self.constant(&literal, LeadingZero::IsText)?));
        }
        match &field.node.value {
            Value::Map(_) => self.object(field),
            Value::List(_) => Ok(Expression::Array(self.each(field, Self::expression))),
            Value::Scalar(scalar) => {
                check_not_meant_as_text(field, &scalar.text)?;
                let stands_for_itself =
                    field.is_null() || field.as_bool().is_some() || field.as_number().is_some();
                if stands_for_itself && !scalar.cut_short {
                    return self.constant(field, LeadingZero::IsError).map(Expression::Constant);
                }
                self.sql(field, SqlRole::Value).map(Expression::Sql)
            }
        }
    }

    pub(super) fn object(&mut self, field: &Field) -> Read<Expression> {
        let entries = field.entries("a map")?;
        let members = entries.iter().filter_map(|entry| {
            // What is left of `{total: f(a, b)}` after the comma.
            if entry.value.is_null() && entry.key.contains([')', '\'']) {
                self.report(entry.value.error("SQL is cut short by a comma").hint(COMMA_HINT));
            }
            Some((entry.key.to_string(), self.optional(Some(&entry.value), Self::expression)?))
        });
        Ok(Expression::Object(members.collect()))
    }

    /// None for `null`, which is never due.
    pub(super) fn timestamp(&mut self, field: &Field) -> Read<Option<SqlId>> {
        if field.is_null() {
            return Ok(None);
        }
        let Some(literal) = literal(field) else {
            check_not_meant_as_text(field, field.text("SQL that gives a timestamptz")?)?;
            return self.sql(field, SqlRole::Timestamp).map(Some);
        };
        let escaped = literal.text("a timestamp")?.replace('\\', "\\\\").replace('\'', "''");
        let (text, place) = (format!("E'{escaped}'"), literal.place);
        Ok(Some(self.add_sql(SqlFragment { text, role: SqlRole::Timestamp, place, lines: Lines::default() })))
    }

    pub(super) fn sql(&mut self, field: &Field, role: SqlRole) -> Read<SqlId> {
        let scalar = field.scalar().filter(|scalar| !field.is_null() && !scalar.text.trim().is_empty());
        let scalar = scalar.ok_or_else(|| {
            let fault = field.expected("SQL");
            if field.is_map() { fault.hint("Put SQL that contains \": \" in double quotes.") } else { fault }
        })?;
        if scalar.cut_short {
            return Err(field.error("SQL is cut short by a YAML comment").hint(CUT_SHORT_HINT));
        }
        if let Some(breaks) = swallowed_line(scalar) {
            let place = field.place.on_line(field.place.line + breaks);
            let fault = Diagnostic::mistake(&place, "YAML joins this line to the SQL comment before it");
            self.report(
                fault.hint(
                    "Write SQL that has a \"--\" comment as a block after \"|\", which keeps its lines.",
                ),
            );
        }
        let (text, lines) = (scalar.text.to_string(), scalar.lines.clone());
        Ok(self.add_sql(SqlFragment { text, role, place: field.place.clone(), lines }))
    }

    fn add_sql(&mut self, fragment: SqlFragment) -> SqlId {
        self.code.sql.push(fragment);
        SqlId(self.code.sql.len() - 1)
    }

    pub(super) fn constant_object(&mut self, field: &Field) -> Read<ConstantId> {
        field.entries("a map of fields to values")?;
        self.constant(field, LeadingZero::IsError)
    }

    pub(super) fn constant(&mut self, field: &Field, leading_zero: LeadingZero) -> Read<ConstantId> {
        Ok(self.add_constant(field, &to_json(field, leading_zero)?))
    }

    pub(super) fn add_constant(&mut self, field: &Field, json: &Json) -> ConstantId {
        self.code.constants.push(Constant { json: json.to_string(), place: field.place.clone() });
        ConstantId(self.code.constants.len() - 1)
    }
}

/// How many lines into a scalar the first one begins that folding has put into a `--` comment.
fn swallowed_line(scalar: &Scalar) -> Option<usize> {
    let (text, mut comments) = (&*scalar.text, line_comments(&scalar.text).into_iter().peekable());
    scalar.lines.starts(text).find_map(|(breaks, start)| {
        while comments.next_if(|comment| comment.end <= start).is_some() {}
        let is_inside = comments.peek().is_some_and(|comment| comment.start < start);
        (is_inside && !text[start..].starts_with("--")).then_some(breaks)
    })
}

/// What an unquoted `007` is. As a number it would lose its zeros.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LeadingZero {
    IsText,
    IsError,
}

pub(super) fn to_json(field: &Field, leading_zero: LeadingZero) -> Read<Json> {
    Ok(match &field.node.value {
        Value::List(_) => {
            Json::Array(field.items().iter().map(|item| to_json(item, leading_zero)).collect::<Read<_>>()?)
        }
        Value::Map(_) => {
            let entries = field.entries("")?.into_iter();
            let members =
                entries.map(|entry| Ok((entry.key.to_string(), to_json(&entry.value, leading_zero)?)));
            Json::Object(members.collect::<Read<_>>()?)
        }
        Value::Scalar(_) if field.is_null() => Json::Null,
        Value::Scalar(scalar) => match (field.as_bool(), field.as_number()) {
            (Some(truth), _) => Json::Bool(truth),
            (_, Some(number)) if !has_leading_zero(&scalar.text) => Json::Number(number),
            (_, Some(_)) if leading_zero == LeadingZero::IsError => {
                let fault = field.error(format!("number {} has a leading zero", excerpt(&scalar.text)));
                return Err(fault.hint("Put it in quotes to keep it as text, or drop the zero."));
            }
            _ => Json::String(scalar.text.to_string()),
        },
    })
}

fn literal<'a>(field: &Field<'a>) -> Option<Field<'a>> {
    let Value::Map(pairs) = &field.node.value else { return None };
    let is_literal = matches!(&pairs[..], [only] if &*only.key == "literal");
    is_literal.then(|| field.entries("").ok()?.pop()).flatten().map(|entry| entry.value)
}

fn check_not_meant_as_text(field: &Field, text: &str) -> Read<()> {
    let text = text.trim();
    if looks_like_month(text) {
        let fault = field.error(format!("\"{text}\" looks like a month, which SQL would read as arithmetic"));
        return Err(
            fault.hint(format!("{} For arithmetic, put spaces around the operator.", text_hint(text)))
        );
    }
    let problem = if is_bare_word(text) && !SQL_WORDS.contains(&&*text.to_lowercase()) {
        "is a bare word, which SQL would read as a column's name"
    } else if looks_like_date(text) {
        "looks like a date, which SQL would read as arithmetic"
    } else if is_digit_groups(text) && text.split(['-', '/']).any(has_leading_zero) {
        "has a leading zero, which SQL would drop"
    } else {
        return Ok(());
    };
    Err(field.error(format!("\"{}\" {problem}", excerpt(text))).hint(text_hint(text)))
}

/// How to write `text` as text in an expression.
pub fn text_hint(text: &str) -> String {
    let text = excerpt(text.trim());
    format!(
        "Text in an expression is SQL. To mean the text itself, write {{literal: \"{text}\"}} or \"'{text}'\"."
    )
}

pub fn is_bare_word(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|it| it.is_alphanumeric() || it == '_')
}

fn is_digit_groups(text: &str) -> bool {
    text.chars().all(|it| it.is_ascii_digit() || "-/.+".contains(it))
}

fn has_leading_zero(number: &str) -> bool {
    matches!(number.trim_start_matches(['-', '+']).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// `2026-01-31` or `31/1/2026`, perhaps with a time after it.
fn looks_like_date(text: &str) -> bool {
    let date = text.split([' ', 'T']).next().unwrap_or(text);
    ['-', '/'].iter().any(|&separator| {
        let parts: Vec<_> = date.splitn(4, separator).collect();
        let digits =
            |part: &&str| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        parts.len() == 3 && parts.iter().all(digits)
    })
}

/// `2026-12` or `12/2026`. Only years near ours count, so that `1024/8` stays arithmetic.
fn looks_like_month(text: &str) -> bool {
    let Some((first, second)) = text.split_once(['-', '/']) else { return false };
    let number = |part: &str| part.parse::<u16>().ok().filter(|_| part.len() <= 4 && !part.starts_with('+'));
    matches!(
        (number(first), number(second)),
        (Some(1900..=2099), Some(1..=12)) | (Some(1..=12), Some(1900..=2099))
    )
}
