//! A file with a definition, and defining it.

use std::path::Path;

use sqlx::{Connection, PgConnection};
use workflow_core::definition::document::{Field, Keys, Outcome, Read};
use workflow_core::definition::scheduling::{read_calendar, read_group, read_suspension};
use workflow_core::definition::{Diagnostic, Place, Severity, did_you_mean};

use super::likeness::looks_like_definition;
use crate::database::{Database, server_error};
use crate::files::{self, Findings, Source};
use crate::notices::with_warnings;

/// In the order in which they can need each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Calendar,
    Workflow,
    Group,
    Suspension,
}

const KINDS: [(&str, Kind); 4] = [
    ("states", Kind::Workflow),
    ("members", Kind::Group),
    ("windows", Kind::Suspension),
    ("day_plans", Kind::Calendar),
];

/// Beside a name, these show that a file is meant as a definition.
const HINTING_KEYS: [&str; 5] = ["initial", "workflows", "groups", "schedule", "time_zone"];

impl Kind {
    /// Its name, the statement that defines one, and the query for what is stored.
    fn terms(self) -> [&'static str; 3] {
        match self {
            Self::Calendar => [
                "calendar",
                "select wf.wf_define_calendar($1)",
                "select source from wf.wf_calendars where name = $1",
            ],
            Self::Workflow => [
                "workflow",
                "select wf.wf_define($1)",
                "select version::text from wf.wf_definitions d where name = $1 order by d.version desc limit 1",
            ],
            Self::Group => {
                ["group", "select wf.wf_define_group($1)", "select source from wf.wf_groups where name = $1"]
            }
            Self::Suspension => [
                "suspension",
                "select wf.wf_define_suspension($1)",
                "select source from wf.wf_suspensions where name = $1",
            ],
        }
    }
}

pub struct Definition {
    pub source: Source,
    pub kind: Kind,
    pub name: String,
    pub name_place: Place,
}

pub struct Defined {
    /// As in `changed workflow "order", version 3`.
    pub change: String,
    pub warnings: Findings,
}

impl Definition {
    /// None for a file that is plainly something else, unless it `is_asked_for`.
    pub fn open(path: &Path, is_asked_for: bool) -> Result<Option<Self>, Findings> {
        if !is_asked_for && files::is_dangling(path) {
            return Ok(None);
        }
        let (source, fault) = Source::salvage(path);
        let is_unreadable = fault.is_some() && source.text.is_empty();
        let read = || source.read(|_, top| Ok(identify(top, is_asked_for)));
        let may_be_one = || looks_like_definition(&source.text, &KINDS.map(|it| it.0), &HINTING_KEYS);
        let found = match fault.map_or_else(read, Err) {
            Ok(found) => found.map_err(|fault| source.findings(&[fault]))?,
            Err(findings) if is_asked_for || is_unreadable || may_be_one() => return Err(findings),
            Err(_) => None,
        };
        Ok(found.map(|(kind, name, name_place)| Self { source, kind, name, name_place }))
    }

    /// Whether the database has this very text.
    pub async fn is_stored(&self, database: &Database, connection: &mut PgConnection) -> sqlx::Result<bool> {
        let query = match self.kind {
            Kind::Workflow => {
                "select source from wf.wf_definitions where name = $1 order by version desc limit 1"
            }
            _ => self.kind.terms()[2],
        };
        let stored: Option<Option<String>> =
            sqlx::query_scalar(database.sql(query)).bind(&self.name).fetch_optional(connection).await?;
        Ok(stored.flatten().is_some_and(|it| it == self.source.text))
    }

    /// If it is refused, the transaction can go on.
    pub async fn define(
        &self,
        database: &Database,
        connection: &mut PgConnection,
    ) -> sqlx::Result<Result<Defined, Findings>> {
        let [word, statement, query] = self.kind.terms();
        let stored = || sqlx::query_scalar::<_, String>(database.sql(query)).bind(&self.name);
        let before = stored().fetch_optional(&mut *connection).await?;
        let mut savepoint = connection.begin().await?;
        let statement = sqlx::query(database.sql(statement)).bind(&self.source.text);
        let (outcome, notices) = with_warnings(statement.execute(&mut *savepoint)).await;
        if let Err(error) = outcome {
            let Some(refusal) = server_error(&error) else { return Err(error) };
            savepoint.rollback().await?;
            let mut findings = self.validate(database, connection).await?;
            findings.retain(Diagnostic::is_error);
            if findings.is_empty() {
                let hint = refusal.hint().map(str::to_owned);
                findings.push(Diagnostic { hint, ..self.located(Severity::Error, refusal.message()) });
            }
            return Ok(Err(self.source.findings(&findings)));
        }
        savepoint.commit().await?;
        // Those with a line come again from `validate`, once all else is defined.
        let notices =
            notices.into_iter().filter(|it| self.kind != Kind::Workflow || !it.starts_with("line "));
        let warnings: Vec<_> = notices.map(|it| self.located(Severity::Warning, &it)).collect();
        let after = stored().fetch_optional(connection).await?;
        let verb =
            before.map_or("created", |before| if Some(before) == after { "unchanged" } else { "changed" });
        let version = after
            .filter(|_| self.kind == Kind::Workflow)
            .map_or(String::new(), |it| format!(", version {it}"));
        Ok(Ok(Defined {
            change: format!("{verb} {word} \"{}\"{version}", self.name),
            warnings: self.source.findings(&warnings),
        }))
    }

    /// The server has no function that lists the findings of the other kinds.
    pub async fn validate(
        &self,
        database: &Database,
        connection: &mut PgConnection,
    ) -> sqlx::Result<Vec<Diagnostic>> {
        fn all<T>(outcome: Outcome<T>) -> sqlx::Result<Vec<Diagnostic>> {
            Ok(outcome.map_or_else(|findings| findings, |it| it.1))
        }
        let text = &self.source.text;
        match self.kind {
            Kind::Calendar => return all(read_calendar(text)),
            Kind::Group => return all(read_group(text)),
            Kind::Suspension => return all(read_suspension(text)),
            Kind::Workflow => {}
        }
        let query =
            database.sql("select severity = 'error', line, column_no, message, hint from wf.wf_validate($1)");
        let mut savepoint = connection.begin().await?;
        let rows: sqlx::Result<Vec<(bool, i32, i32, _, _)>> =
            sqlx::query_as(query).bind(text).fetch_all(&mut *savepoint).await;
        savepoint.rollback().await?;
        let finding = |(is_error, line, column, message, hint)| {
            let mut place = Place::top(line as usize);
            place.column = Some(column as usize);
            Diagnostic {
                hint,
                severity: if is_error { Severity::Error } else { Severity::Warning },
                place,
                message,
            }
        };
        // A text that the server cannot even take, say for its encoding, has been refused for that.
        Ok(rows.unwrap_or_default().into_iter().map(finding).collect())
    }

    /// Of the first value with that text.
    pub fn place_of(&self, text: &str) -> Option<Place> {
        self.source.read(|_, top| Ok(place_of(top, text))).ok()?
    }

    /// A message that names no line is about the first value that it quotes, or else about the name.
    fn located(&self, severity: Severity, message: &str) -> Diagnostic {
        let rest = message.strip_prefix("invalid definition at ").unwrap_or(message).strip_prefix("line ");
        match rest
            .and_then(|it| it.split_once(": "))
            .and_then(|(line, rest)| Some((line.parse().ok()?, rest)))
        {
            Some((line, rest)) => Diagnostic::new(severity, &Place::top(line), rest),
            None => {
                let quoted = message.split('"').nth(1).and_then(|text| self.place_of(text));
                Diagnostic::new(severity, quoted.as_ref().unwrap_or(&self.name_place), message)
            }
        }
    }
}

/// Its kind and its name, with the name's place.
fn identify(top: &Field, is_asked_for: bool) -> Read<Option<(Kind, String, Place)>> {
    let keys = Keys(top.entries("").unwrap_or_default());
    if let Some(&(_, kind)) = KINDS.iter().find(|(key, _)| keys.even_if_null(key).is_some()) {
        let name = keys.required("name", top, kind.terms()[0])?;
        return Ok(Some((kind, name.name("a name")?.to_owned(), name.place.clone())));
    }
    let slip = keys.0.iter().find_map(|it| did_you_mean(it.key, KINDS.map(|it| it.0)));
    let is_meant = HINTING_KEYS.iter().any(|key| keys.get(key).is_some());
    if is_asked_for || keys.get("name").is_some() && (is_meant || slip.is_some()) {
        let message = "the file has no \"states\", \"members\", \"windows\" or \"day_plans\", which tell what it defines";
        return Err(Diagnostic { hint: slip, ..top.error(message) });
    }
    Ok(None)
}

fn place_of(field: &Field, text: &str) -> Option<Place> {
    match field.entries("") {
        Ok(entries) => entries.iter().find_map(|entry| place_of(&entry.value, text)),
        Err(_) if field.scalar().is_some() => {
            (field.text("").ok() == Some(text)).then(|| field.place.clone())
        }
        Err(_) => field.items().iter().find_map(|item| place_of(item, text)),
    }
}
