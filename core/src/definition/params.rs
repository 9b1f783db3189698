//! `params`, which make a definition a template, and the masking of its secrets.

use std::ops::Range;

use super::expressions::LeadingZero;
use super::field::{Entry, Field, check_name};
use super::reader::{Read, Reader};
use super::yaml::{Node, Value};
use super::{ConstantId, Definition};

pub const MASK: &str = "********";

#[derive(Debug)]
pub struct Param {
    pub name: String,
    pub mode: Mode,
    pub value: Option<ConstantId>,
    pub value_type: ParamType,
    pub secret: bool,
    written: Written,
}

/// The scalars of a value in the source, and whether each is a block.
pub type Written = Vec<(Range<usize>, bool)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Final,
    Default,
    PerWorkflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ParamType {
    #[strum(to_string = "text", serialize = "string", serialize = "varchar")]
    Text,
    #[strum(to_string = "integer", serialize = "int", serialize = "bigint", serialize = "smallint")]
    Integer,
    #[strum(to_string = "number", serialize = "numeric", serialize = "decimal", serialize = "float")]
    Number,
    #[strum(to_string = "boolean", serialize = "bool")]
    Boolean,
    Date,
    Time,
    #[strum(to_string = "timestamptz", serialize = "timestamp")]
    Timestamptz,
    Interval,
    Uuid,
    Object,
    Array,
    #[strum(to_string = "json", serialize = "jsonb")]
    Json,
}

impl Reader {
    pub(super) fn params(&mut self, field: &Field) -> Read<Vec<Param>> {
        let entries = field.entries("a map of names to parameters")?;
        let params = entries.iter().filter_map(|entry| {
            let param = self.param(entry);
            self.keep(param)
        });
        Ok(params.collect())
    }

    fn param(&mut self, entry: &Entry) -> Read<Param> {
        check_name(entry.key, &entry.key_place)?;
        let keys =
            self.keys(&entry.value, "a parameter", &["mode", "value", "type", "secret", "description"])?;
        let value = keys.even_if_null("value");
        let usual = if value.is_some() { Mode::Default } else { Mode::PerWorkflow };
        let mode = self.choice(&keys, "mode").unwrap_or(usual);
        match (mode, value) {
            (Mode::Final, None) => {
                return Err(entry.value.error(format!("final parameter \"{}\" has no \"value\"", entry.key)));
            }
            (Mode::PerWorkflow, Some(value)) => {
                let fault =
                    value.error(format!("per_workflow parameter \"{}\" cannot have a \"value\"", entry.key));
                return Err(fault.hint("Use \"mode: default\" for a value that rows may override."));
            }
            _ => {}
        }
        let (value_type, secret) =
            (self.choice(&keys, "type").unwrap_or(ParamType::Json), self.flag(keys.get("secret")));
        // A PIN keeps its zeros, and an error would show it.
        let zeros = if secret { LeadingZero::IsText } else { LeadingZero::IsError };
        let written = written(value);
        let value = value.map(|value| match value.text("") {
            Ok(text) if value_type == ParamType::Text => Ok(self.add_constant(value, &text.into())),
            _ => self.constant(value, zeros),
        });
        let value = value.transpose()?;
        Ok(Param { name: entry.key.to_string(), mode, value, value_type, secret, written })
    }
}

pub(super) fn written(value: Option<&Field>) -> Written {
    let mut found = Vec::new();
    value.inspect(|value| collect_scalars(value.node, &mut found));
    found
}

fn collect_scalars(node: &Node, found: &mut Written) {
    match &node.value {
        Value::Scalar(scalar) if scalar.text.is_empty() => {}
        Value::Scalar(scalar) => found.push((scalar.bytes.clone(), scalar.block)),
        Value::List(items) => items.iter().for_each(|item| collect_scalars(item, found)),
        Value::Map(pairs) => pairs.iter().for_each(|pair| collect_scalars(&pair.value, found)),
    }
}

/// The definition's source, with its secret and private values replaced. None if it has none.
pub fn mask_secrets(
    source: &str,
    definition: &Definition,
    is_secret_since: impl Fn(&str) -> bool,
) -> Option<String> {
    let params = definition.params.iter().filter(|param| param.secret || is_secret_since(&param.name));
    let mut secrets: Vec<_> =
        params.flat_map(|param| &param.written).chain(&definition.written_private).collect();
    secrets.sort_by_key(|(bytes, _)| bytes.start);
    // Aliases share their anchor's place.
    secrets.dedup();
    let (mut masked, mut done) = (String::new(), 0);
    for (bytes, block) in &secrets {
        masked.push_str(&source[done..bytes.start]);
        if *block {
            for line in source[bytes.clone()].split_inclusive('\n') {
                masked.push_str(&if line.trim().is_empty() {
                    line.to_owned()
                } else {
                    line.replacen(line.trim(), MASK, 1)
                });
            }
        } else {
            masked.push_str(&format!("\"{MASK}\""));
        }
        done = bytes.end;
    }
    (!secrets.is_empty()).then(|| masked + &source[done..])
}
