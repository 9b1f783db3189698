//! The statements that pages may ask for, by name. They are written in `sql/`, each under a line such as
//! `-- pause: write`. `:name` stands for an argument, and `{name}` for a fragment. Arguments become literals, so the
//! text that a page shows is the text that runs.

use std::collections::HashMap;
use std::sync::LazyLock;

use axum::http::StatusCode;
use postgres_protocol::escape::escape_literal;
use regex_lite::{Captures, Regex};
use sqlx::{AssertSqlSafe, Row};

use super::failure::Failure;
use crate::database::{Database, is_refusal};
use crate::notices::with_warnings;

const SOURCES: [&str; 7] = [
    include_str!("../../sql/designer.sql"),
    include_str!("../../sql/overview.sql"),
    include_str!("../../sql/workflows.sql"),
    include_str!("../../sql/instances.sql"),
    include_str!("../../sql/problems.sql"),
    include_str!("../../sql/inbox.sql"),
    include_str!("../../sql/schedules.sql"),
];

pub type Arguments = HashMap<String, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    /// A write that selects what it acts on as the page saw it. No row means that this has changed.
    Guarded,
    /// A write that is rolled back, for a preview.
    Trial,
    /// A read whose warnings follow its rows, each as a row with a `warning`.
    Warned,
}

pub struct Operation {
    pub kind: Kind,
    template: String,
}

static OPERATIONS: LazyLock<HashMap<&str, Operation>> = LazyLock::new(|| {
    let (mut fragments, mut operations) = (Vec::new(), HashMap::new());
    for section in SOURCES.iter().flat_map(|source| source.split("\n\n-- ").skip(1)) {
        let (heading, body) = section.split_once('\n').expect("a heading has a body");
        let (name, kind) = heading.split_once(": ").expect("a heading has a kind");
        let code: Vec<_> = body.trim().lines().filter(|line| !line.starts_with("--")).collect();
        let fill = |text: String, (mark, fragment): &(String, String)| text.replace(mark, fragment);
        let template = fragments.iter().fold(code.join("\n"), fill);
        let kind = match kind {
            "read" => Kind::Read,
            "write" => Kind::Write,
            "guarded" => Kind::Guarded,
            "trial" => Kind::Trial,
            "warned" => Kind::Warned,
            "fragment" => {
                fragments.push((format!("{{{name}}}"), template));
                continue;
            }
            other => panic!("{name} has the kind {other}"),
        };
        assert!(operations.insert(name, Operation { kind, template }).is_none(), "{name} is there twice");
    }
    operations
});

/// Strings and casts are matched so that they are passed over.
static MARKS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"'[^']*'|::|:([a-z_]+)|\b(wf_[a-z_]+)").expect("it is valid"));

impl Operation {
    pub fn named(name: &str) -> Result<&'static Self, Failure> {
        OPERATIONS.get(name).ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "there is no such operation"))
    }

    pub fn statements(&self, schema: &str, arguments: &Arguments) -> Result<Vec<String>, Failure> {
        if arguments.values().flatten().any(|text| text.contains('\0')) {
            return Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, "text cannot contain a zero byte"));
        }
        let fill = |found: &Captures| match (found.get(1), found.get(2)) {
            (Some(name), _) => arguments
                .get(name.as_str())
                .and_then(Option::as_deref)
                .map_or("null".to_owned(), escape_literal),
            (_, Some(name)) => format!("{schema}.{}", name.as_str()),
            _ => found[0].to_owned(),
        };
        let templates = self.template.trim_end_matches(';').split(";\n");
        Ok(templates.map(|template| MARKS.replace_all(template, fill).into_owned()).collect())
    }

    /// Returns the rows of the last statement, as JSON.
    pub async fn run(&self, database: &Database, arguments: &Arguments) -> Result<String, Failure> {
        let mut statements = self.statements(&database.schema, arguments)?;
        let last = statements.pop().expect("a template is not empty");
        let (mode, timeout) = match self.kind {
            Kind::Read | Kind::Warned => ("read only", "10s"),
            // The engine then refuses to act on anything newer than what the statement has checked.
            Kind::Guarded => ("isolation level repeatable read", "60s"),
            Kind::Write => ("isolation level read committed", "60s"),
            Kind::Trial => ("isolation level read committed", "10s"),
        };
        let settings =
            format!("set transaction {mode}; set local statement_timeout = '{timeout}'; set local jit = off");
        let rows = format!("select coalesce(json_agg(whole_row), '[]')::text from ({last}) whole_row");
        let script = [vec![settings], statements, vec![rows]].concat().join(";\n");

        let mut transaction = database.pool.begin().await.map_err(|error| match is_refusal(&error) {
            true => Failure::new(StatusCode::UNAUTHORIZED, "the server no longer lets this role in"),
            false => error.into(),
        })?;
        let (results, warnings) =
            with_warnings(sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut *transaction)).await;
        let mut json: String = results?.last().expect("an aggregate has a row").try_get(0)?;
        for warning in warnings.iter().filter(|_| self.kind == Kind::Warned) {
            json.insert_str(json.len() - 1, &format!(",{}", serde_json::json!({"warning": warning})));
        }
        match self.kind {
            Kind::Guarded if json == "[]" => return Err(Failure::stale()),
            Kind::Trial => transaction.rollback().await?,
            _ => transaction.commit().await?,
        }
        Ok(json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_stay_text_whatever_they_look_like() {
        let operation = Operation {
            kind: Kind::Read,
            template: "select wf_get(:a::text, :b), ':a';\nselect :c;".to_owned(),
        };
        let arguments = [("a", "x');\n:c wf_drop {filter} $1"), ("c", "\\'")]
            .map(|(name, text)| (name.to_owned(), Some(text.to_owned())));

        assert_eq!(
            operation.statements("\"my wf\"", &arguments.into()).unwrap(),
            [
                "select \"my wf\".wf_get('x'');\n:c wf_drop {filter} $1'::text, null), ':a'",
                "select  E'\\\\'''"
            ]
        );
    }

    #[test]
    fn operations_use_nothing_private() {
        assert!(OPERATIONS.len() > 50);
        assert!(
            OPERATIONS
                .values()
                .all(|it| !it.template.replace("'workflow_engine.actor'", "").contains("workflow_engine."))
        );
    }
}
