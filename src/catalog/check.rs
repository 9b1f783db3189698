//! Defining a workflow, with the checks that only the server can make.

use std::collections::HashMap;
use std::rc::Rc;

use workflow_core::definition::{
    self, Definition, Diagnostic, Reading, Severity, SqlFragment, SqlRole, mask_secrets, text_hint,
};

use super::define::{Source, define_object, require_create, reserve};
use super::findings::{attempt, warn_of};
use super::program::{Program, shape_of};
use super::zones::zone_fault;
use super::{Object, VARIABLES, Variable, params, refusal};
use crate::pg::{
    Code, Environment, Error, Identity, Interval, Jsonb, OwnerSql, Result, Role, Shape, Span, Word, error,
    rows, temporary_relations,
};
use crate::store::{ObjectKind, ObjectRow, Privilege};

const MOST_FINDINGS: usize = 1000;

/// Every error and warning by line, and the program if there is no error. SQL compiles as `owner`.
pub fn validate(source: &str, owner: Role) -> Result<(Option<Program>, Vec<Diagnostic>)> {
    examine(source, |zone| {
        Ok(Identity::new(owner, &Identity::current_search_path(), Environment::configured_for(owner, zone)?))
    })
}

pub fn define_workflow(text: &str) -> Result<i32> {
    require_create()?;
    let owner = match definition::read(text) {
        Reading::Valid { definition, .. } => reserve(ObjectKind::Workflow, &definition.name)?,
        Reading::Invalid { .. } => Role::current(),
    };
    let (program, findings) = validate(text, owner)?;
    let program = program.ok_or_else(|| refusal(&findings))?;
    warn_of(&findings);
    let source = source_of(text, &program, owner)?;
    let earlier = Object::find(ObjectKind::Workflow, &program.name);
    let has_new_secret =
        earlier.is_some_and(|it| source.secret_params.iter().any(|name| !it.is_secret(name)));
    let object = define_object(ObjectKind::Workflow, &program.name, source)?;
    if has_new_secret {
        params::mask_earlier_versions(&object);
    }
    params::warn_of_unfit_rows(&object, &program)?;
    Ok(object.version)
}

pub(super) fn source_of<'a>(text: &'a str, program: &Program, owner: Role) -> Result<Source<'a>> {
    let environment = Environment::configured_for(owner, program.time_zone.as_ref().map(|it| &*it.name))?;
    Ok(Source {
        text,
        priority: program.priority,
        masked: mask_secrets(text, program, |_| false),
        param_defaults: environment.around(|| params::shown_defaults(program))?,
        secret_params: program.params.iter().filter(|it| it.secret).map(|it| it.name.clone()).collect(),
        calendars: program.code.calendars.iter().map(|(name, _)| name.clone()).collect(),
        environment: Some(environment),
    })
}

/// Reports on the newest version and each that has unfinished instances, of all that the caller may read.
pub fn check_stored(name: Option<&str>, mut report: impl FnMut(&Object, i32, &Diagnostic)) -> Result<()> {
    let objects = match name {
        Some(name) => {
            let object = Object::open(ObjectKind::Workflow, name, Privilege::Read)?;
            object.require_released().map(|()| vec![object])?
        }
        None => ObjectRow::all(ObjectKind::Workflow).iter().filter_map(|row| Object::peek(row.id)).collect(),
    };
    let query = "select distinct version from workflow_engine.instance
                  where workflow_id = $1 and status not in ('completed', 'awaited')
                 union select $2 order by 1";
    // Compiling can run the owner's code.
    let may_check =
        |it: &&Rc<Object>| it.allows(Role::current(), Privilege::Read) && it.require_released().is_ok();
    for object in objects.iter().filter(may_check) {
        for version in rows(query, &[&object.id, &object.version], |row| row.next())? {
            let Some(identity) = object.handle(version)?.identity.clone() else { continue };
            let (_, findings) = examine(&object.source(version)?, |_| Ok(identity))?;
            findings.iter().for_each(|finding| report(object, version, finding));
        }
    }
    Ok(())
}

/// `identity` is given the definition's zone.
fn examine(
    source: &str,
    identity: impl FnOnce(Option<&str>) -> Result<Identity>,
) -> Result<(Option<Program>, Vec<Diagnostic>)> {
    let (program, mut findings) = match definition::read(source) {
        Reading::Valid { definition, mut warnings } => {
            let zone = definition.time_zone.as_ref();
            warnings.extend(zone.map(zone_fault).transpose()?.flatten());
            let owner = identity(zone.map(|it| &*it.name))?;
            check_code(&definition.code, &owner, &mut warnings)?;
            warnings.extend(missing_workflows(&definition));
            warnings.extend(unusable_objects(&definition.code, owner.role()).take(MOST_FINDINGS));
            let program = Program::new(definition, source.len());
            if !warnings.iter().any(Diagnostic::is_fatal) {
                warnings.extend(owner.environment.around(|| params::check_defaults(&program))?);
            }
            (Some(program), warnings)
        }
        Reading::Invalid { mut diagnostics, code } => {
            if diagnostics.iter().all(|it| it.severity != Severity::Limit) {
                check_code(&code, &identity(None)?, &mut diagnostics)?;
            }
            (None, diagnostics)
        }
    };
    findings.sort_by_key(|finding| finding.place.line);
    Ok((program.filter(|_| !findings.iter().any(Diagnostic::is_error)), findings))
}

/// Only warnings, since two workflows may name each other.
fn missing_workflows(definition: &Definition) -> impl Iterator<Item = Diagnostic> {
    let is_missing =
        |name: &str| name != definition.name && Object::find(ObjectKind::Workflow, name).is_none();
    let missing = definition.code.named_workflows.iter().filter(move |(name, _)| is_missing(name));
    missing.take(MOST_FINDINGS).map(|(name, place)| {
        Diagnostic::new(Severity::Warning, place, format!("workflow \"{name}\" does not exist"))
            .hint("Define it before an instance gets here.")
    })
}

/// Only warnings, since a calendar or a limit is looked for when it is needed.
fn unusable_objects(code: &definition::Code, owner: Role) -> impl Iterator<Item = Diagnostic> {
    let calendars = code.calendars.iter().map(|named| (named, ObjectKind::Calendar, Privilege::Read));
    let limits = code.named_limits.iter().map(|named| (named, ObjectKind::Limit, Privilege::Work));
    calendars.chain(limits).filter_map(move |((name, place), kind, privilege)| {
        let (fault, hint) = match Object::find(kind, name) {
            None => (
                "does not exist",
                format!("Define it with wf_define_{} before an instance gets here.", kind.word()),
            ),
            Some(object) if object.allows(owner, privilege) => return None,
            Some(_) => (
                "may not be used by this workflow's owner",
                format!("Its own owner can give \"{}\" with wf_grant.", privilege.word()),
            ),
        };
        Some(
            Diagnostic::new(Severity::Warning, place, format!("{} \"{name}\" {fault}", kind.word()))
                .hint(hint),
        )
    })
}

fn check_code(code: &definition::Code, owner: &Identity, findings: &mut Vec<Diagnostic>) -> Result<()> {
    let intervals = code.intervals.iter().filter(|it| it.business.is_none()).map(|interval| {
        let fault = |cause| {
            Diagnostic::error(
                &interval.place,
                format!("interval \"{}\" {cause}", definition::excerpt(&interval.text)),
            )
        };
        Ok(match attempt(|| Span::parse(&interval.text).map(Span::rough_length))? {
            Err(_) => Some(fault("is not valid").hint(interval.hint())),
            Ok(Interval(..0)) => Some(fault("is negative")),
            Ok(Interval(0)) if !interval.may_be_zero => Some(fault("must be longer than zero")),
            Ok(_) => None,
        })
    });
    let constants = code.constants.iter().map(|constant| {
        let outcome = attempt(|| Jsonb::parse(&constant.json).map(drop))?;
        Ok(outcome.err().map(|error| Diagnostic::error(&constant.place, error.message())))
    });
    let temporary = temporary_tables(code)?;
    let sql = code.sql.iter().enumerate().map(|(number, fragment)| {
        let compile = || {
            let sql = OwnerSql::compile(&fragment.text, shape_of(fragment.role), owner, &VARIABLES)?;
            match fragment.role {
                SqlRole::Query | SqlRole::Rows => sql.check_column_names(),
                SqlRole::Length if sql.gives_number() => {
                    Err(error!(INVALID, "a length of time cannot be a bare number")
                        .with_hint("Give it a unit, as in n * interval '1 day'."))
                }
                SqlRole::Following if Variable::OF_THE_EVENT.iter().any(|&it| sql.reads(it as usize)) => {
                    Err(error!(INVALID, "a timer that follows the data cannot read wf.payload, wf.event, wf.caller or wf.actor")
                        .with_hint("They would be those of each later step. Keep the value in wf.data with \"set\"."))
                }
                _ => Ok(()),
            }
        };
        let Err(error) = attempt(compile)? else { return Ok(None) };
        if fragment.role == SqlRole::Condition && error.code() == Code::WRONG_TYPE && is_value(fragment, owner)? {
            let hint = "Compare it with something, or cast it, as in (wf.data->>'paid')::boolean.";
            return Ok(Some(Diagnostic::error(&fragment.place, "a guard must be of type boolean").hint(hint)));
        }
        Ok(match missing_table(fragment, &error).and_then(|name| temporary.get(&name)) {
            Some(creators) if creators.iter().any(|&creator| creator != number) => None,
            Some(_) => {
                Some(sql_fault(fragment, &error).hint("Create it in one action, and use it in the next."))
            }
            None => Some(sql_fault(fragment, &error)),
        })
    });
    for fault in intervals.chain(constants).chain(sql).filter_map(Result::transpose).take(MOST_FINDINGS) {
        findings.push(fault?);
    }
    Ok(())
}

fn is_value(fragment: &SqlFragment, owner: &Identity) -> Result<bool> {
    Ok(attempt(|| OwnerSql::compile(&fragment.text, Shape::Value, owner, &VARIABLES).map(drop))?.is_ok())
}

/// Each with the fragments that create it. SQL that uses one can be checked only when it runs.
fn temporary_tables(code: &definition::Code) -> Result<HashMap<String, Vec<usize>>> {
    let mut tables = HashMap::<_, Vec<_>>::new();
    for (number, fragment) in code.sql.iter().enumerate().filter(|(_, it)| it.role == SqlRole::Statement) {
        for name in attempt(|| temporary_relations(&fragment.text))?.unwrap_or_default() {
            tables.entry(name).or_default().push(number);
        }
    }
    Ok(tables)
}

/// The server's message is in its own language, so the name is read from where the error points.
fn missing_table(fragment: &SqlFragment, error: &Error) -> Option<String> {
    let position = shape_of(fragment.role)
        .offending_character(error)
        .filter(|_| error.code() == Code::UNDEFINED_TABLE)?;
    let rest: String = fragment.text.chars().skip(position).take(200).collect();
    let rest = rest.strip_prefix("pg_temp.").unwrap_or(&rest);
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next().map(str::to_owned),
        None => rest
            .split(|it: char| !it.is_alphanumeric() && !"_$.".contains(it))
            .next()
            .map(str::to_ascii_lowercase),
    }
}

fn sql_fault(fragment: &SqlFragment, error: &Error) -> Diagnostic {
    let offset = shape_of(fragment.role).offending_character(error);
    let place =
        offset.map_or(fragment.place.clone(), |offset| fragment.place.on_line(fragment.line_at(offset)));
    let reads_as_prose = fragment.role == SqlRole::Value
        && [Code::SYNTAX, Code::UNDEFINED_COLUMN].contains(&error.code())
        && !fragment.text.contains(['(', '\''])
        && !fragment.text.contains("wf.");
    let hint = if reads_as_prose { Some(text_hint(&fragment.text)) } else { error.hint() };
    Diagnostic { hint, ..Diagnostic::error(&place, error.message()) }
}
