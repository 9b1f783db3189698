//! A task's `form`. It becomes JSON Schema, which the task keeps and its result is checked against.

use std::cmp::Ordering;

use serde_json::{Map, Value as Json, json};

use super::expressions::{LeadingZero, to_json};
use super::field::{Entry, Field, Keys, check_name};
use super::reader::{Read, Reader};
use super::scheduling::has_format;
use super::{ConstantId, ParamType, did_you_mean, excerpt};

const KEYS: &[&str] = &["type", "options", "required", "min", "max", "label", "description"];
const MOST_FAULTS: usize = 50;

/// The keywords for `min` and `max`, and what they count.
const BOUNDS: [([&str; 2], &str); 4] = [
    (["minimum", "maximum"], ""),
    (["formatMinimum", "formatMaximum"], ""),
    (["minLength", "maxLength"], " characters"),
    (["minItems", "maxItems"], " items"),
];

fn schema_of(value_type: ParamType) -> Json {
    let text = |format| json!({"type": "string", "format": format});
    match value_type {
        ParamType::Text => json!({"type": "string"}),
        ParamType::Date => text("date"),
        ParamType::Time => text("time"),
        ParamType::Timestamptz => text("date-time"),
        ParamType::Interval => text("duration"),
        ParamType::Uuid => text("uuid"),
        ParamType::Json => json!({}),
        ParamType::Integer
        | ParamType::Number
        | ParamType::Boolean
        | ParamType::Object
        | ParamType::Array => {
            json!({"type": <&str>::from(value_type)})
        }
    }
}

impl Reader {
    pub(super) fn form(&mut self, field: &Field) -> Read<ConstantId> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for entry in field.entries("a map of names to fields")? {
            let read = self.form_field(&entry);
            let Some((schema, is_required)) = self.keep(read) else { continue };
            required.extend(is_required.then(|| entry.key.to_string()));
            properties.insert(entry.key.to_string(), schema);
        }
        // jsonb does not keep the order of keys.
        let order: Vec<_> = properties.keys().cloned().collect();
        let schema = json!({
            "type": "object", "properties": properties, "required": required, "additionalProperties": false, "propertyOrder": order,
        });
        Ok(self.add_constant(field, &schema))
    }

    /// Also returns whether it is required.
    fn form_field(&mut self, entry: &Entry) -> Read<(Json, bool)> {
        check_name(entry.key, &entry.key_place)?;
        let keys = self.keys(&entry.value, "a form's field", KEYS);
        let keys =
            keys.map_err(|fault| fault.hint("Write it as in {type: number} or {options: [yes, no]}."))?;
        let value_type = self.choice(&keys, "type").unwrap_or(ParamType::Text);
        let mut schema = schema_of(value_type);
        if let Some(list) = keys.get("options") {
            let options = options(list, value_type, &schema)?;
            *(if value_type == ParamType::Array {
                &mut schema["items"]["enum"]
            } else {
                &mut schema["enum"]
            }) = options.into();
        }
        add_bounds(&mut schema, &keys, value_type)?;
        for (key, keyword) in [("label", "title"), ("description", "description")] {
            if let Some(field) = keys.get(key) {
                schema[keyword] = field.text("text")?.into();
            }
        }
        Ok((schema, keys.get("required").map_or(Ok(true), Field::boolean)?))
    }
}

fn options(list: &Field, value_type: ParamType, schema: &Json) -> Read<Vec<Json>> {
    if list.items().is_empty() || list.scalar().is_some() {
        return Err(list.expected("a list of options"));
    }
    let option = |item: &Field| {
        if value_type == ParamType::Text && (item.as_number().is_some() || item.as_bool().is_some()) {
            let fault = item.error("option is not text, which is the field's type");
            return Err(fault.hint("Give the field a \"type\", or put the option in quotes."));
        }
        let value = to_json(item, LeadingZero::IsError)?;
        let fault = fault_in(schema, &value).filter(|_| value_type != ParamType::Array);
        fault.map_or(Ok(value), |fault| Err(item.error(format!("option {fault}"))))
    };
    list.items().iter().map(option).collect()
}

fn add_bounds(schema: &mut Json, keys: &Keys, value_type: ParamType) -> Read<()> {
    let mut least = None;
    for (side, field) in
        ["min", "max"].into_iter().enumerate().filter_map(|(side, key)| Some((side, keys.get(key)?)))
    {
        let (row, bound) = match value_type {
            ParamType::Integer | ParamType::Number => {
                (0, field.as_number().ok_or_else(|| field.expected("a number"))?.into())
            }
            ParamType::Date => {
                let date = field.text("a date").ok().filter(|text| has_format(text, "date"));
                (1, date.ok_or_else(|| field.expected("a date such as 2030-12-24"))?.into())
            }
            ParamType::Text if keys.get("type").is_none() => {
                let fault = field.error("a field with \"min\" or \"max\" needs a \"type\"");
                return Err(fault.hint(
                    "With \"type: text\" they bound its length, and with \"type: number\" its value.",
                ));
            }
            ParamType::Text => (2, field.at_least(0)?.into()),
            ParamType::Array => (3, field.at_least(0)?.into()),
            _ => {
                return Err(
                    field.error("only a number, a date, a text or an array can have \"min\" and \"max\"")
                );
            }
        };
        if least
            .replace(Json::clone(&bound))
            .is_some_and(|least| compare(&bound, &least) == Some(Ordering::Less))
        {
            return Err(field.error("\"max\" is less than \"min\""));
        }
        schema[BOUNDS[row].0[side]] = bound;
    }
    Ok(())
}

fn number(value: &Json) -> Option<f64> {
    value.as_number()?.as_str().parse().ok()
}

fn compare(first: &Json, second: &Json) -> Option<Ordering> {
    match (first, second) {
        (Json::String(first), Json::String(second)) => Some(first.cmp(second)),
        _ => number(first)?.partial_cmp(&number(second)?),
    }
}

fn fault_in(schema: &Json, value: &Json) -> Option<String> {
    let wrong_type = match (schema["type"].as_str(), value) {
        (Some("string"), Json::String(text)) => {
            match schema["format"].as_str().filter(|format| !has_format(text, format)) {
                Some("date") => Some("a date such as 2030-12-24"),
                Some("time") => Some("a time such as 14:30"),
                Some("date-time") => Some("a timestamp such as 2030-12-24T14:30Z"),
                Some("duration") => Some("an interval such as 90 minutes"),
                other => other.map(|_| "a uuid"),
            }
        }
        (Some("string"), _) => Some("text"),
        (Some("integer"), _) => number(value).is_none_or(|it| it.fract() != 0.0).then_some("a whole number"),
        (Some("number"), _) => (!value.is_number()).then_some("a number"),
        (Some("boolean"), _) => (!value.is_boolean()).then_some("true or false"),
        (Some("object"), _) => (!value.is_object()).then_some("an object"),
        (Some("array"), _) => (!value.is_array()).then_some("an array"),
        _ => None,
    };
    if let Some(expected) = wrong_type {
        return Some(format!("must be {expected}"));
    }
    let is_same = |option: &Json| option == value || compare(option, value) == Some(Ordering::Equal);
    if let Some(options) = schema["enum"].as_array().filter(|options| !options.iter().any(is_same)) {
        return Some(format!(
            "must be one of {}",
            options.iter().map(Json::to_string).collect::<Vec<_>>().join(", ")
        ));
    }
    let mut items = value.as_array().into_iter().flatten();
    let of_item = items
        .find_map(|item| fault_in(&schema["items"], item))
        .map(|fault| format!("has an item that {fault}"));
    of_item.or_else(|| passed_bound(schema, value))
}

fn passed_bound(schema: &Json, value: &Json) -> Option<String> {
    let ([least, most], unit) =
        BOUNDS.into_iter().find(|(keywords, _)| keywords.iter().any(|it| !schema[it].is_null()))?;
    let (verb, measure) = match value {
        Json::String(text) if !unit.is_empty() => ("have", text.chars().count().into()),
        Json::Array(items) => ("have", items.len().into()),
        _ => ("be", value.clone()),
    };
    let sides = [(least, Ordering::Less, "least"), (most, Ordering::Greater, "most")];
    let (keyword, _, word) = sides
        .into_iter()
        .find(|(keyword, beyond, _)| compare(&measure, &schema[keyword]) == Some(*beyond))?;
    Some(format!("must {verb} at {word} {}{unit}", schema[keyword]))
}

/// What is wrong with a result. Both are JSON. A null counts as left out.
pub fn form_faults(schema: &str, result: &str) -> Vec<String> {
    let schema: Json = serde_json::from_str(schema).expect("the reader has made it");
    let result = match serde_json::from_str(result) {
        Ok(Json::Object(result)) => result,
        Ok(_) => return vec!["it must be an object".to_owned()],
        Err(_) => return vec!["it is nested too deeply".to_owned()],
    };
    let names = || schema["propertyOrder"].as_array().into_iter().flatten().filter_map(Json::as_str);
    let is_required = |name| schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
    let of_fields = names().filter_map(|name| {
        let fault = match result.get(name).filter(|value| !value.is_null()) {
            Some(value) => fault_in(&schema["properties"][name], value)?,
            None => is_required(name).then(|| "is required".to_owned())?,
        };
        Some(format!("\"{name}\" {fault}"))
    });
    let others = result.keys().filter(|&name| schema["properties"].get(name).is_none()).map(|name| {
        let guess = did_you_mean(name, names()).map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("\"{}\" is not a field{guess}", excerpt(name))
    });
    of_fields.chain(others).take(MOST_FAULTS).collect()
}
