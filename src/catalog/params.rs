//! A template's parameters, and the rows that give them values.

use workflow_core::definition::{
    Diagnostic, MASK, Mode, Param, ParamType, did_you_mean, excerpt, mask_secrets, misreading,
};

use super::findings::attempt;
use super::program::Program;
use super::{Object, Workflow, check_key, check_object};
use crate::pg::{
    Environment, Error, Json, Jsonb, Result, Span, Stored, check_input, error, iso_date, iso_timestamp, warn,
};
use crate::store::{Failure, Instance, Version, WorkflowRow};

/// Null fits every type. CSV has only text, so text that spells a number or a boolean becomes one.
fn fitted(param: &Param, value: &Jsonb) -> Result<Option<Jsonb>> {
    let text = value.as_text().unwrap_or_default();
    let is_input = |type_name| Ok(attempt(|| check_input(type_name, &text))?.is_ok());
    let parsed = match (param.value_type, value.type_name()) {
        (ParamType::Json, _) | (_, "null") => Some(value.clone()),
        (ParamType::Text, "number" | "boolean") => Some(Json::from(&text).build()),
        (
            ParamType::Integer
            | ParamType::Number
            | ParamType::Boolean
            | ParamType::Object
            | ParamType::Array,
            "string",
        ) => {
            let text = if param.value_type == ParamType::Boolean { spelt_out(&text) } else { text.clone() };
            attempt(|| Jsonb::parse(&text))?.ok()
        }
        _ => Some(value.clone()),
    };
    let Some(parsed) = parsed else { return Ok(None) };
    let fits: Result<bool> = match (param.value_type, parsed.type_name()) {
        (ParamType::Json, _) | (_, "null") => Ok(true),
        (ParamType::Text, "string") | (ParamType::Number, "number") | (ParamType::Boolean, "boolean") => {
            Ok(true)
        }
        (ParamType::Object, "object") | (ParamType::Array, "array") => Ok(true),
        (ParamType::Integer, "number") => is_input("int8"),
        (
            ParamType::Date
            | ParamType::Time
            | ParamType::Timestamptz
            | ParamType::Interval
            | ParamType::Uuid,
            "string",
        ) => is_input(param.value_type.into()),
        _ => Ok(false),
    };
    if !fits? {
        return Ok(None);
    }
    let one_form = match param.value_type {
        _ if parsed.is_null() || is_relative(&text) => return Ok(Some(parsed)),
        ParamType::Date => iso_date(&text)?,
        ParamType::Timestamptz => iso_timestamp(&text)?,
        // Only a leading minus depends on `IntervalStyle`.
        ParamType::Interval if text.trim_start().starts_with('-') => Span::parse(&text)?.to_iso_text(),
        _ => return Ok(Some(parsed)),
    };
    Ok(Some(Json::from(one_form).build()))
}

/// Such a value is meant to be read anew each time.
fn is_relative(time: &str) -> bool {
    let time = time.to_ascii_lowercase();
    ["now", "today", "tomorrow", "yesterday"].iter().any(|word| time.contains(word))
}

/// For a new value. Like `misfit`, it leaves the value out.
fn misread(param: &Param, value: &Jsonb) -> Option<(String, &'static str)> {
    let fault = misreading(&value.as_text().filter(|_| param.value_type == ParamType::Interval)?)?;
    Some((format!("parameter \"{}\" {}", param.name, fault.cause), fault.hint))
}

/// A definition is read on any connection, so no `DateStyle` says which of `03/04` is the month.
fn ambiguous(param: &Param, value: &Jsonb) -> Option<(String, &'static str)> {
    let text =
        value.as_text().filter(|_| matches!(param.value_type, ParamType::Date | ParamType::Timestamptz))?;
    let mut numbers = text.trim().split(['/', '.', '-', ' ']).map(|part| part.parse::<u8>().ok());
    let is_ambiguous =
        matches!((numbers.next()??, numbers.next()??), (first @ ..=12, second @ ..=12) if first != second);
    let message = format!("parameter \"{}\" has a date in which either number may be the month", param.name);
    is_ambiguous.then_some((message, "Put the year first, as in \"2030-04-03\"."))
}

fn spelt_out(boolean: &str) -> String {
    match boolean.trim().to_lowercase().as_str() {
        "t" => "true".to_owned(),
        "f" => "false".to_owned(),
        other => other.to_owned(),
    }
}

/// It leaves the value out, which may be a secret.
fn misfit(param: &Param) -> String {
    format!("parameter \"{}\" must be of type {}", param.name, <&str>::from(param.value_type))
}

pub(super) fn check_defaults(program: &Program) -> Result<Vec<Diagnostic>> {
    let mut faults = Vec::new();
    for (param, id) in program.params.iter().filter_map(|param| Some((param, param.value?))) {
        let (value, place) = (program.constant(id)?, &program.code.constants[id.0].place);
        if fitted(param, &value)?.is_none() {
            faults.push(Diagnostic::error(place, misfit(param)));
        } else if let Some((message, hint)) = misread(param, &value).or_else(|| ambiguous(param, &value)) {
            faults.push(Diagnostic::mistake(place, message).hint(hint));
        }
    }
    Ok(faults)
}

fn default_of(program: &Program, param: &Param) -> Result<Option<Jsonb>> {
    let Some(value) = param.value.map(|id| program.constant(id)).transpose()? else { return Ok(None) };
    let is_typed = value.type_name() == <&str>::from(param.value_type) || param.value_type == ParamType::Json;
    let is_plain = matches!(
        (param.value_type, value.type_name()),
        (ParamType::Text, "string") | (ParamType::Integer, "number")
    );
    if is_typed || is_plain { Ok(Some(value)) } else { fitted(param, &value) }
}

/// For `wf_workflow_table`.
pub(super) fn shown_defaults(program: &Program) -> Result<Jsonb> {
    let mut members = Vec::new();
    for param in program.params.iter().filter(|param| param.mode == Mode::Default) {
        let value = if param.secret { MASK.into() } else { default_of(program, param)?.into() };
        members.push((param.name.as_str(), value));
    }
    Ok(Json::Object(members).build())
}

/// As `shown_defaults`, for a stored text.
pub fn shown_defaults_of(source: &str, environment: &Environment) -> Result<Jsonb> {
    environment.around(|| shown_defaults(&Program::read(source)?))
}

/// For a stored text, with the parameters that later versions have made secret. None if it is no workflow's.
pub fn masked_source_of(source: &str, secrets: &[String]) -> Option<String> {
    mask_secrets(source, &*Program::read(source).ok()?, |name| secrets.iter().any(|it| it == name))
}

pub(super) fn mask_earlier_versions(object: &Object) {
    let secrets: Vec<_> = Version::secret_params(object.id).into_iter().collect();
    Version::BY_NUMBER.find(&[&object.id]).up_to(&(object.version - 1)).for_each(|version| {
        version.update(|it| it.masked_source = masked_source_of(&it.source, &secrets));
    });
}

/// `wf_workflow_table` shows a mask for a secret, which stands for the value that the row has.
fn unmasked(object: &Object, row_name: &str, values: &Jsonb) -> Jsonb {
    let (old, given) = (WorkflowRow::BY_NAME.find(&[&object.id, &row_name]).lock(), values.entries());
    let members = given.iter().map(|(name, value)| match value.as_text().as_deref() {
        Some(MASK) if object.is_secret(name) => {
            (&**name, old.as_ref().and_then(|old| old.params.get(name)).into())
        }
        _ => (&**name, value.into()),
    });
    Json::Object(members.collect()).build()
}

/// The row's values in their types, or what is wrong with them.
fn checked_row(program: &Program, row_name: &str, values: &Jsonb) -> Result<Jsonb> {
    let refuse = |cause: String| error!(INVALID, "invalid row \"{}\": {cause}", excerpt(row_name));
    let mut members = Vec::new();
    for (name, value) in values.entries() {
        let Some(param) = program.params.iter().find(|param| param.name == name) else {
            let hint = did_you_mean(&name, program.params.iter().map(|param| param.name.as_str()));
            return Err(
                refuse(format!("parameter \"{}\" does not exist", excerpt(&name))).with_any_hint(hint)
            );
        };
        // An empty cell of a CSV file is a null, and sets nothing.
        if value.is_null() {
            continue;
        }
        if param.mode == Mode::Final {
            return Err(refuse(format!("parameter \"{name}\" is final")));
        }
        members
            .push((param.name.as_str(), fitted(param, &value)?.ok_or_else(|| refuse(misfit(param)))?.into()));
    }
    let is_missing = |param: &&Param| {
        param.mode == Mode::PerWorkflow && members.iter().all(|(name, _)| *name != param.name)
    };
    match program.params.iter().find(is_missing) {
        Some(param) => Err(refuse(format!("parameter \"{}\" must be set", param.name))),
        None => Ok(Json::Object(members).build()),
    }
}

pub(super) fn warn_of_unfit_rows(object: &Object, program: &Program) -> Result<()> {
    for row in WorkflowRow::BY_NAME.find(&[&object.id]).all() {
        if let Err(error) = attempt(|| checked_row(program, &row.name, &row.params))? {
            warn(
                error.message(),
                None,
                Some("It cannot start this version until wf_set_row corrects it.".to_owned()),
            );
        }
    }
    Ok(())
}

pub fn set_row(workflow: &Workflow, name: &str, values: &Jsonb) -> Result<()> {
    check_key("row_name", name)?;
    check_object("params", values)?;
    let (workflow_id, params) =
        (workflow.object.id, checked_row(workflow, name, &unmasked(&workflow.object, name, values))?);
    if let Some((message, hint)) = workflow.params.iter().find_map(|it| misread(it, &params.get(&it.name)?)) {
        return Err(error!(INVALID, "invalid row \"{}\": {message}", excerpt(name)).with_hint(hint));
    }
    WorkflowRow::BY_NAME.find(&[&workflow_id, &name]).upsert(WorkflowRow {
        workflow_id,
        name: name.to_owned(),
        params,
    })
}

fn missing_row(object: &Object, name: &str) -> Error {
    let rows = WorkflowRow::BY_NAME.find(&[&object.id]).take(10_000);
    error!(NOT_FOUND, "row \"{}\" of {object} does not exist", excerpt(name))
        .with_any_hint(did_you_mean(name, rows.iter().map(|row| row.name.as_str())))
}

pub(super) fn find_row(object: &Object, name: &str) -> Result<Stored<WorkflowRow>> {
    WorkflowRow::BY_NAME.find(&[&object.id, &name]).first().ok_or_else(|| missing_row(object, name))
}

pub fn delete_row(object: &Object, name: &str) -> Result<()> {
    find_row(object, name)?.delete().then_some(()).ok_or_else(|| missing_row(object, name))
}

impl Workflow {
    /// What an instance keeps of its row. Without a row, no parameter may need one.
    pub fn row_values(&self, row_name: Option<&str>) -> Result<Option<Jsonb>> {
        if let Some(name) = row_name {
            let row = find_row(&self.object, name)?;
            // Release 0.1 stored dates as they were written.
            return self.identity.environment.around(|| checked_row(self, name, &row.params)).map(Some);
        }
        match self.params.iter().find(|param| param.mode == Mode::PerWorkflow) {
            Some(param) => {
                Err(error!(INVALID, "parameter \"{}\" of {} must be set", param.name, self.object)
                    .with_hint("Add a row with wf_set_row, and start it with row_name."))
            }
            None => Ok(None),
        }
    }

    fn value_of(&self, param: &Param, row: Option<&Jsonb>) -> Result<Option<Jsonb>> {
        let own = row.filter(|_| param.mode != Mode::Final).and_then(|row| row.get(&param.name));
        match (own, param.value_type) {
            (Some(own), _) => Ok(Some(own)),
            (None, ParamType::Date | ParamType::Timestamptz | ParamType::Interval) => {
                self.identity.environment.around(|| default_of(self, param))
            }
            (None, _) => default_of(self, param),
        }
    }

    /// `wf.params`.
    pub fn param_values(&self, row: Option<&Jsonb>, masked: bool) -> Result<Jsonb> {
        let mut members = Vec::new();
        for param in &self.params {
            let value = if masked && self.object.is_secret(&param.name) {
                MASK.into()
            } else {
                self.value_of(param, row)?.into()
            };
            members.push((param.name.as_str(), value));
        }
        Ok(Json::Object(members).build())
    }

    /// The row's values that a newer version needs, under those that the instance has.
    pub fn values_after_migration(&self, instance: &Instance) -> Result<Option<Jsonb>> {
        let has = |param: &Param| instance.params.as_ref().is_some_and(|own| own.get(&param.name).is_some());
        if self.params.iter().all(|param| param.mode != Mode::PerWorkflow || has(param)) {
            return Ok(instance.params.clone());
        }
        let row = self.row_values(instance.row_name.as_deref())?;
        Ok(row.map(|row| instance.params.iter().fold(row, |row, own| row.merged(own))))
    }

    /// Fit to be stored.
    pub fn masked(&self, failure: &Failure, row: Option<&Jsonb>) -> Result<Failure> {
        // An error may quote a whole value.
        const MOST_BYTES: usize = 10_000;
        let secrets = self.secrets(row)?;
        // Hiding a secret in its text could leave something that is no JSON.
        let has_secret = |json: &String| secrets.mask(json) != *json;
        let details =
            failure.details.clone().map(|json| if has_secret(&json) { format!("\"{MASK}\"") } else { json });
        Ok(Failure { details, ..failure.clone() }.reworded(&|text| {
            let mut text = secrets.mask(text);
            text.truncate(text.floor_char_boundary(MOST_BYTES));
            text
        }))
    }

    pub fn secrets(&self, row: Option<&Jsonb>) -> Result<Secrets> {
        let mut secrets = Vec::new();
        for param in self.params.iter().filter(|param| self.object.is_secret(&param.name)) {
            for text in self.value_of(param, row)?.iter().flat_map(Jsonb::scalar_texts) {
                // An error may quote all of `wf.params`.
                let quoted = serde_json::Value::from(text.as_str()).to_string();
                secrets.extend([quoted[1..quoted.len() - 1].to_owned(), text]);
            }
        }
        secrets.retain(|secret| !secret.is_empty());
        // A secret may hold a shorter one.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.dedup();
        Ok(Secrets(secrets))
    }
}

pub struct Secrets(Vec<String>);

impl Secrets {
    /// Hides them in a text that is to be stored.
    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }
}
