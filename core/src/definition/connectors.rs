//! `http` and `email`, which are shorthand for a task's queue and input.

use std::collections::BTreeSet;

use super::document::{Field, Keys, Read, Reader};
use super::field::check_name;
use super::{Diagnostic, Expression, did_you_mean, excerpt, words_hint};

/// Each is followed by a dot and a connection's name in the name of a queue.
pub const CONNECTOR_KINDS: [&str; 2] = ["http", "email"];
pub const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
/// They say where a request goes, where it ends or who has sent it.
const CONNECTORS_HEADERS: [&str; 13] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "expect",
    "accept-encoding",
    "idempotency-key",
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
];

type Input = Vec<(String, Expression)>;

/// Why a header cannot have that name.
pub fn header_fault(name: &str) -> Option<String> {
    let is_token = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it);
    if name.is_empty() || !name.chars().all(is_token) {
        return Some(format!("\"{}\" is not a header's name", excerpt(name)));
    }
    let is_taken = CONNECTORS_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name));
    is_taken.then(|| format!("header \"{name}\" is set by the connector"))
}

impl Reader {
    /// The queue and the input, if the task has either key.
    pub(super) fn connector(&mut self, task: &Keys) -> Option<Read<(String, Expression)>> {
        let (kind, field) =
            CONNECTOR_KINDS.iter().find_map(|&kind| Some((kind, task.even_if_null(kind)?)))?;
        for rival in
            task.0.iter().filter(|it| ["email", "queue", "input"].contains(&&**it.key) && &**it.key != kind)
        {
            let fault = Diagnostic::error(
                &rival.key_place,
                format!("task has both \"{kind}\" and \"{}\"", rival.key),
            );
            self.report(fault.hint(format!("\"{kind}\" makes the task's queue and input.")));
        }
        Some(self.connector_task(kind, field))
    }

    fn connector_task(&mut self, kind: &str, field: &Field) -> Read<(String, Expression)> {
        let allowed: &[&str] = match kind {
            "http" => &["connection", "method", "path", "values", "query", "headers", "body", "form"],
            _ => &["connection", "to", "cc", "bcc", "reply_to", "subject", "text", "html"],
        };
        let keys = self.keys(field, &format!("an {kind} task"), allowed)?;
        let input = if kind == "http" { self.request(&keys, field) } else { self.mail(&keys, field) };
        let input = self.keep(input).unwrap_or_default();
        let connection = keys.required("connection", field, kind)?;
        let name = self.fixed_name(connection, "a connection's name")?;
        if name.contains("://") {
            let hint = "Give it a name here, and its address in the configuration of wfctl connect.";
            return Err(connection.error("connection must be a name, not an address").hint(hint));
        }
        let queue = format!("{kind}.{name}");
        check_name(&queue, &connection.place).map(|()| (queue, Expression::Object(input)))
    }

    fn expressions(&mut self, keys: &Keys, names: &[&str]) -> Input {
        let read = |&name: &&str| Some((name.to_owned(), self.optional(keys.get(name), Self::expression)?));
        names.iter().filter_map(read).collect()
    }

    fn mail(&mut self, keys: &Keys, field: &Field) -> Read<Input> {
        let input = self.expressions(keys, &["to", "cc", "bcc", "reply_to", "subject", "text", "html"]);
        keys.required("to", field, "email")?;
        keys.required("subject", field, "email")?;
        keys.get("html").map_or_else(|| keys.required("text", field, "email"), Ok).map(|_| input)
    }

    fn request(&mut self, keys: &Keys, field: &Field) -> Read<Input> {
        let mut input = self.expressions(keys, &["query", "body", "form"]);
        for name in ["values", "headers"] {
            input.extend(self.optional(keys.get(name), Self::object).map(|map| (name.to_owned(), map)));
        }
        for header in keys.get("headers").and_then(|it| it.entries("").ok()).unwrap_or_default() {
            header_fault(header.key)
                .inspect(|fault| self.report(Diagnostic::error(&header.key_place, fault)));
        }
        for map in ["query", "form"].iter().filter_map(|name| keys.get(name)) {
            if map.scalar().is_none() {
                map.entries("a map of names to values")?;
            }
        }
        if let Some((_, form)) = keys.get("body").zip(keys.get("form")) {
            return Err(form.error("http has both \"body\" and \"form\""));
        }
        for (name, text) in [("method", method(keys)?), ("path", path(keys, field)?)] {
            input.push((name.to_owned(), Expression::Constant(self.add_constant(field, &text.into()))));
        }
        Ok(input)
    }
}

fn method(keys: &Keys) -> Read<&'static str> {
    let content = keys.get("body").or(keys.get("form"));
    let Some(field) = keys.get("method") else { return Ok(if content.is_some() { "POST" } else { "GET" }) };
    let given = field.text("a method")?;
    match (METHODS.into_iter().find(|it| it.eq_ignore_ascii_case(given)), content) {
        (Some(method @ ("GET" | "HEAD")), Some(content)) => {
            Err(content.error(format!("a {method} request cannot have a body")).hint("Use \"query\"."))
        }
        (Some(method), _) => Ok(method),
        (None, _) => Err(field
            .error(format!("unrecognized method \"{}\"", excerpt(given)))
            .hint(words_hint(given, &METHODS))),
    }
}

fn path<'a>(keys: &Keys<'a>, task: &Field) -> Read<&'a str> {
    let path = keys.get("path").map_or(Ok(""), |it| it.text("a path such as /orders/{order}"))?;
    let fault = |cause: &str| keys.get("path").unwrap_or(task).error(format!("path {cause}"));
    if !path.is_empty() && !path.starts_with('/') || path.contains(" || ") {
        let hint = "It follows the connection's url, and is not SQL: write /orders/{order}, and the order under \"values\".";
        return Err(fault("must be text that begins with \"/\"").hint(hint));
    }
    if path.contains(['?', '#', '\\']) || path.contains(char::is_control) {
        return Err(fault("cannot have \"?\", \"#\" or \"\\\"").hint("Put parameters under \"query\"."));
    }
    if path.to_ascii_lowercase().replace("%2e", ".").split('/').any(|it| [".", ".."].contains(&it)) {
        return Err(fault("cannot have the segment \".\" or \"..\""));
    }
    let values = keys.get("values").and_then(|it| it.entries("").ok()).unwrap_or_default();
    let given: BTreeSet<&str> = values.iter().map(|it| &**it.key).collect();
    let (mut rest, mut used) = (path, BTreeSet::new());
    while let Some(start) = rest.find(['{', '}']) {
        let mark = rest[start..].strip_prefix('{').and_then(|it| it.split_once('}'));
        let (name, after) =
            mark.filter(|it| !it.0.contains('{')).ok_or_else(|| fault("has a brace without its pair"))?;
        if !given.contains(name) {
            let hint = did_you_mean(name, given.iter().copied());
            return Err(Diagnostic {
                hint,
                ..fault(&format!("has {{{}}}, but \"values\" does not", excerpt(name)))
            });
        }
        used.insert(name);
        rest = after;
    }
    match values.iter().find(|it| !used.contains(&**it.key)) {
        Some(idle) => {
            Err(Diagnostic::error(&idle.key_place, format!("the path has no {{{}}}", excerpt(idle.key))))
        }
        None => Ok(path),
    }
}
