//! The little script that means the same in every data model: constants, and conditions made of `In()`.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

const MAX_NESTING: usize = 32;

pub fn json(text: &str) -> Option<Json> {
    // PostgreSQL cannot store that character.
    serde_json::from_str(text).ok().filter(|_| !text.contains("\\u0000"))
}

pub fn literal(expr: &str) -> Option<Json> {
    let expr = expr.trim();
    // Without escapes or other quotes, the two kinds of quotes are interchangeable.
    json(expr).or_else(|| json(&expr.replace('\'', "\"")).filter(|_| !expr.contains(['"', '\\'])))
}

/// A CSS time, or one of the longer units that SCXML's schema allows.
pub fn milliseconds(delay: &str) -> Option<f64> {
    let delay = delay.trim();
    let (count, unit) = delay.split_at(delay.find(char::is_alphabetic).unwrap_or(delay.len()));
    let count: f64 = count.trim().parse().ok()?;
    let length = match &*unit.to_lowercase() {
        "ms" => 1.0,
        "" if count == 0.0 => 1.0,
        "s" => 1_000.0,
        "m" => 60_000.0,
        "h" => 3_600_000.0,
        "d" => 86_400_000.0,
        _ => return None,
    };
    Some(count * length)
}

/// As a guard, if it has only `In()`, `true`, `false`, `!`, `&&`, `||` and parentheses.
pub fn condition(cond: &str, names: &HashMap<&str, String>) -> Option<Json> {
    let mut parser = Parser { rest: cond, names };
    parser.any(0).filter(|_| parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a HashMap<&'a str, String>,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn any(&mut self, depth: usize) -> Option<Json> {
        let mut guards = vec![self.all(depth)?];
        while self.eat("||") {
            guards.push(self.all(depth)?);
        }
        if guards.len() == 1 { guards.pop() } else { Some(json!({"any": guards})) }
    }

    fn all(&mut self, depth: usize) -> Option<Json> {
        let mut guards = vec![self.term(depth)?];
        while self.eat("&&") {
            guards.push(self.term(depth)?);
        }
        if guards.len() == 1 { guards.pop() } else { Some(guards.into()) }
    }

    fn term(&mut self, depth: usize) -> Option<Json> {
        if depth > MAX_NESTING {
            None
        } else if self.eat("!") {
            Some(json!({"not": self.term(depth + 1)?}))
        } else if self.eat("(") {
            self.any(depth + 1).filter(|_| self.eat(")"))
        } else if self.eat("In") {
            let (id, rest) = self.rest.trim_start().strip_prefix('(')?.split_once(')')?;
            self.rest = rest;
            Some(json!({"in": self.names.get(id.trim().trim_matches(['\'', '"']))?}))
        } else {
            [true, false].into_iter().find(|verdict| self.eat(&verdict.to_string())).map(Json::from)
        }
    }
}
