//! The checks of a definition that only the server can make, and the errors that they lead to.

use super::fleet::zone_fault;
use super::program::shape_of;
use super::{Object, Program, params};
use crate::definition::{self, Diagnostic, Place, Reading, Severity, SqlFragment, SqlRole, text_hint};
use crate::pg::{
    Code, Environment, Error, Identity, Interval, Jsonb, OwnerSql, Privilege, Result, Role, rows,
    subtransaction,
};
use crate::store::{ObjectKind, ObjectRow};

const MOST_FINDINGS: usize = 1000;
const MOST_LISTED: usize = 10;

/// Every error and warning by line, and the program if there is no error. SQL compiles as `owner`.
pub fn validate(source: &str, owner: Role) -> Result<(Option<Program>, Vec<Diagnostic>)> {
    examine(source, |zone| {
        Ok(Identity::new(owner, &Identity::current_search_path(), Environment::configured_for(owner, zone)?))
    })
}

/// Reports on the newest version and each that has unfinished instances, of all that the caller may read.
pub fn check_stored(name: Option<&str>, mut report: impl FnMut(&Object, i32, &Diagnostic)) -> Result<()> {
    let objects = match name {
        Some(name) => vec![Object::open(ObjectKind::Workflow, name, Privilege::Read)?],
        None => ObjectRow::all(ObjectKind::Workflow).iter().filter_map(|row| Object::peek(row.id)).collect(),
    };
    let query = "select distinct version from workflow_engine.instance
                  where workflow_id = $1 and status not in ('completed', 'awaited')
                 union select $2 order by 1";
    for object in objects.iter().filter(|it| it.allows(Role::current(), Privilege::Read)) {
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
            check_code(&definition.code, &identity(zone.map(|it| &*it.name))?, &mut warnings)?;
            (Some(Program::new(definition, source.len())), warnings)
        }
        Reading::Invalid { mut diagnostics, code } => {
            if diagnostics.iter().all(|it| it.severity != Severity::Limit) {
                check_code(&code, &identity(None)?, &mut diagnostics)?;
            }
            (None, diagnostics)
        }
    };
    let is_sound = |findings: &[Diagnostic]| !findings.iter().any(Diagnostic::is_error);
    if let Some(program) = program.as_ref().filter(|_| is_sound(&findings)) {
        findings.extend(params::check_defaults(program)?);
    }
    findings.sort_by_key(|finding| finding.place.line);
    Ok((program.filter(|_| is_sound(&findings)), findings))
}

/// An error that the text caused is returned as a value. A cancel, say, is not the text's fault.
pub fn attempt<T>(body: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
    match subtransaction(body) {
        Err(error) if ["57", "40", "53", "55P03"].iter().any(|it| error.code().as_str().starts_with(it)) => {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}

fn check_code(code: &definition::Code, owner: &Identity, findings: &mut Vec<Diagnostic>) -> Result<()> {
    let intervals = code.intervals.iter().map(|interval| {
        let fault = |cause| {
            Diagnostic::error(
                &interval.place,
                format!("interval \"{}\" {cause}", definition::excerpt(&interval.text)),
            )
        };
        Ok(match attempt(|| Interval::parse(&interval.text))? {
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
    let sql = code.sql.iter().map(|fragment| {
        let outcome =
            attempt(|| OwnerSql::compile(&fragment.text, shape_of(fragment.role), owner).map(drop))?;
        Ok(outcome.err().map(|error| sql_fault(fragment, &error)))
    });
    for fault in intervals.chain(constants).chain(sql).filter_map(Result::transpose).take(MOST_FINDINGS) {
        findings.push(fault?);
    }
    Ok(())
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

fn located(place: &Place, message: &str) -> String {
    format!("line {}: {message}", place.line)
}

/// The first error, with the next few as its detail.
pub fn refusal(findings: &[Diagnostic]) -> Error {
    let mut errors: Vec<_> = findings.iter().filter(|it| it.is_error()).collect();
    errors.sort_by_key(|it| it.severity);
    let first = errors[0];
    let code = if first.severity == Severity::Limit { Code::LIMIT } else { Code::INVALID_DEFINITION };
    let path =
        Some(first.place.to_string()).filter(|path| !path.is_empty()).map(|path| format!("At {path}."));
    let others =
        errors[1..].iter().take(MOST_LISTED).map(|it| format!("Also {}", located(&it.place, &it.message)));
    let unlisted = errors.len().checked_sub(MOST_LISTED + 2).map(|more| format!("And {} more.", more + 1));
    let detail: Vec<_> = path.into_iter().chain(others).chain(unlisted).collect();
    let error = Error::new(code, format!("invalid definition at {}", located(&first.place, &first.message)))
        .with_hint(first.hint.clone());
    if detail.is_empty() { error } else { error.with_detail(detail.join("\n")) }
}

pub(super) fn warn_of(warnings: &[Diagnostic]) {
    for warning in warnings.iter().take(MOST_LISTED) {
        crate::pg::warn(located(&warning.place, &warning.message), None, warning.hint.clone());
    }
    if warnings.len() > MOST_LISTED {
        let message = format!("the definition has {} more warnings", warnings.len() - MOST_LISTED);
        crate::pg::warn(message, None, Some("wf_validate lists them all.".to_owned()));
    }
}
