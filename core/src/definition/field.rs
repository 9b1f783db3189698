//! A value in the document together with its place, and what YAML's core schema makes of it.

use std::rc::Rc;

use super::diagnostic::excerpt;
use super::yaml::{Node, Scalar, Value, false_space};
use super::{Diagnostic, MAX_NAME_BYTES, Place, Severity};

#[derive(Clone)]
pub struct Field<'a> {
    pub node: &'a Node,
    pub place: Place,
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub key: &'a Rc<str>,
    pub key_place: Place,
    pub value: Field<'a>,
}

/// The entries of a map whose keys are fixed.
#[derive(Clone, Default)]
pub struct Keys<'a>(pub Vec<Entry<'a>>);

impl<'a> Keys<'a> {
    /// A key that is left empty counts as left out.
    pub fn get(&self, key: &str) -> Option<&Field<'a>> {
        self.even_if_null(key).filter(|field| !field.is_null())
    }

    pub fn even_if_null(&self, key: &str) -> Option<&Field<'a>> {
        self.0.iter().find(|entry| &**entry.key == key).map(|entry| &entry.value)
    }

    pub fn required(&self, key: &str, owner: &Field, what: &str) -> Result<&Field<'a>, Diagnostic> {
        self.get(key).ok_or_else(|| owner.error(format!("{what} has no \"{key}\"")))
    }
}

impl<'a> Field<'a> {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.place, message)
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        if let Some(cause) = self.false_space() {
            return cause;
        }
        let found = match &self.node.value {
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a map".to_owned(),
            Value::Scalar(_) if self.is_null() => "nothing".to_owned(),
            Value::Scalar(scalar) => format!("\"{}\"", excerpt(&scalar.text)),
        };
        self.error(format!("expected {what}, but found {found}"))
    }

    pub fn scalar(&self) -> Option<&'a Scalar> {
        match &self.node.value {
            Value::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    fn plain(&self) -> Option<&'a str> {
        self.scalar().filter(|scalar| scalar.plain).map(|scalar| &*scalar.text)
    }

    pub fn false_space(&self) -> Option<Diagnostic> {
        false_space(&self.place, self.plain()?)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.plain()? {
            "true" | "True" | "TRUE" => Some(true),
            "false" | "False" | "FALSE" => Some(false),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<serde_json::Number> {
        number(self.plain()?)
    }

    pub fn boolean(&self) -> Result<bool, Diagnostic> {
        self.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub fn integer(&self) -> Result<i32, Diagnostic> {
        let number = self.as_number().and_then(|number| number.as_i64()?.try_into().ok());
        number.ok_or_else(|| self.expected("a whole number"))
    }

    pub fn at_least(&self, least: i32) -> Result<i32, Diagnostic> {
        let number = self.integer().ok().filter(|&number| number >= least);
        number.ok_or_else(|| self.expected(&format!("a whole number of {least} or more")))
    }

    pub fn text(&self, what: &str) -> Result<&'a str, Diagnostic> {
        let scalar = self.scalar().filter(|_| !self.is_null());
        scalar.map(|scalar| &*scalar.text).ok_or_else(|| self.expected(what))
    }

    pub fn name(&self, what: &str) -> Result<&'a str, Diagnostic> {
        let name = self.text(what)?;
        check_name(name, &self.place).map(|()| name)
    }

    /// A single item stands for a list of one, and nothing for an empty list.
    pub fn items(&self) -> Vec<Field<'a>> {
        match &self.node.value {
            Value::List(items) => {
                let field = |(index, node): (usize, &'a Rc<Node>)| Field {
                    node,
                    place: self.place.index(index, node.line).in_column(node.column),
                };
                items.iter().enumerate().map(field).collect()
            }
            _ if self.is_null() => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Nothing stands for an empty map.
    pub fn entries(&self, what: &str) -> Result<Vec<Entry<'a>>, Diagnostic> {
        match &self.node.value {
            Value::Map(pairs) => {
                let entries = pairs.iter().map(|pair| {
                    let key_place = self.place.key(&pair.key, pair.line).in_column(pair.column);
                    let mut value = Field {
                        node: &pair.value,
                        place: key_place.on_line(pair.value.line).in_column(pair.value.column),
                    };
                    if value.is_null() {
                        value.place = key_place.clone();
                    }
                    Entry { key: &pair.key, key_place, value }
                });
                Ok(entries.collect())
            }
            _ if self.is_null() => Ok(Vec::new()),
            _ => Err(self.expected(what)),
        }
    }
}

/// In JSON's spelling, with every digit.
pub fn number(text: &str) -> Option<serde_json::Number> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return serde_json::Number::from_u128(u128::from_str_radix(digits, radix).ok()?);
        }
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let whole = Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{whole}{point}{fraction}{exponent}").parse().ok()
}

pub fn check_name(name: &str, place: &Place) -> Result<(), Diagnostic> {
    if name.is_empty() {
        return Err(Diagnostic::error(place, "a name cannot be empty"));
    }
    if name.len() > MAX_NAME_BYTES {
        let message = format!("name \"{}\" is longer than {MAX_NAME_BYTES} bytes", excerpt(name));
        return Err(Diagnostic::new(Severity::Limit, place, message));
    }
    Ok(())
}
