//! The values that SQL computes when a state is entered. They are kept with the timer, job, task or
//! instance that they apply to, as a map of their keys.

use either::Either;
use workflow_core::definition::{Due, Length, Retry, SqlId, Term, Work, excerpt, misreading};

use super::Evaluator;
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Code, Error, Interval, Json, Jsonb, Result, Span, Timestamp, Word, error, object, words};

words! {
    pub enum TermKey {
        Every,
        Timeout,
        Retries,
        Delay,
        Backoff,
        MaxDelay,
        Concurrency,
    }
}

/// When a timer or a send is first due, and what it keeps.
pub struct Arming {
    pub due: Timestamp,
    pub terms: Option<Jsonb>,
}

/// The keys of a timeout and a retry policy that are computed.
pub fn computed(timeout: Option<Length>, retry: Option<Retry>) -> Vec<(TermKey, SqlId)> {
    let of_retry = retry.into_iter().flat_map(|retry| {
        [
            (TermKey::Retries, retry.retries.sql()),
            (TermKey::Delay, retry.delay.and_then(Term::sql)),
            (TermKey::Backoff, retry.backoff.and_then(Term::sql)),
            (TermKey::MaxDelay, retry.max_delay.and_then(Term::sql)),
        ]
    });
    let all = of_retry.chain([(TermKey::Timeout, timeout.and_then(Term::sql))]);
    all.filter_map(|(key, sql)| Some((key, sql?))).collect()
}

pub fn computed_for(work: Option<&Work>) -> Vec<(TermKey, SqlId)> {
    computed(work.and_then(Work::timeout), work.and_then(Work::retry))
}

fn span_json(span: Span) -> Json<'static> {
    object! {"months" => span.months, "days" => span.days, "microseconds" => span.microseconds}
}

impl Evaluator<'_> {
    /// Those that `known` has are not computed again.
    pub fn terms(&self, wanted: &[(TermKey, SqlId)], known: Option<&Jsonb>) -> Result<Option<Jsonb>> {
        let mut members = Vec::new();
        for &(key, sql) in wanted {
            let value = match (known.and_then(|known| known.get(key.word())), key) {
                (Some(known), _) => known.into(),
                (None, TermKey::Retries | TermKey::Backoff | TermKey::Concurrency) => {
                    self.number(key, sql)?.into()
                }
                (None, _) => self.span(key, Term::Computed(sql))?.map_or(Json::Null, span_json),
            };
            members.push((key.word(), value));
        }
        Ok((!members.is_empty()).then(|| Json::Object(members).build()))
    }

    /// None if it is never due.
    pub fn arming(&self, due: Due) -> Result<Option<Arming>> {
        let once = |due| Arming { due, terms: None };
        match due {
            Due::After(delay) => {
                let end = self.span(TermKey::Delay, delay)?.map(|span| self.workflow.after(now(), span));
                Ok(end.transpose()?.map(|end| once(end.max(now()))))
            }
            Due::Every(period) => {
                let Some(span) = self.span(TermKey::Every, period)? else { return Ok(None) };
                let terms = period.sql().map(|_| object! {TermKey::Every.word() => span_json(span)}.build());
                Ok(Some(Arming { due: self.workflow.after(now(), span)?, terms }))
            }
            Due::At(id) => Ok(self.sql(id)?.value()?.map(once)),
            Due::Never => Ok(None),
        }
    }

    pub fn concurrency(&self, term: Option<Term<i32>>) -> Result<Option<i32>> {
        Ok(match term {
            Some(Term::Computed(sql)) => self.number(TermKey::Concurrency, sql)?.and_then(|it| whole(&it)),
            Some(Term::Fixed(most)) => Some(most),
            None => None,
        })
    }

    fn span(&self, key: TermKey, length: Length) -> Result<Option<Span>> {
        let sql = match length {
            Term::Fixed(id) => return self.workflow.span(id).map(Some),
            Term::Computed(id) => self.sql(id)?,
        };
        let span = match sql.span()? {
            None => return Ok(None),
            Some(Either::Left(span)) => span,
            Some(Either::Right(text)) => match misreading(&text) {
                Some(fault) => {
                    return Err(
                        sql.discreet(Error::new(Code::INVALID, fault.message(&text)).with_hint(fault.hint))
                    );
                }
                None => Span::parse(&text).map_err(|error| sql.discreet(error))?,
            },
        };
        if matches!(key, TermKey::Every | TermKey::Timeout) && span.rough_length() <= Interval(0) {
            return Err(error!(INVALID, "{} must be longer than zero", key.word()));
        }
        Ok(Some(span))
    }

    /// Text that spells a number is one, since `->>` gives text.
    fn number(&self, key: TermKey, sql: SqlId) -> Result<Option<Jsonb>> {
        let sql = self.sql(sql)?;
        let value = sql.json()?;
        let Some(text) = value.as_text() else { return Ok(None) };
        let (least, what) = match key {
            TermKey::Backoff => (1.0, "a number"),
            TermKey::Retries => (0.0, "a whole number"),
            _ => (1.0, "a whole number"),
        };
        let fits = |number: &f64| {
            (least..=f64::from(i32::MAX)).contains(number)
                && (key == TermKey::Backoff || number.fract() == 0.0)
        };
        let wrong =
            || error!(INVALID, "{} must be {what} of {least} or more, not {}", key.word(), excerpt(&text));
        Jsonb::parse(&text.trim().parse().ok().filter(fits).ok_or_else(|| sql.discreet(wrong()))?.to_string())
            .map(Some)
    }
}

fn whole(number: &Jsonb) -> Option<i32> {
    number.as_text()?.parse().ok()
}

/// Values as the definition and the stored terms give them together. One that was NULL is left out.
#[derive(Clone, Copy)]
pub struct Terms<'a>(pub &'a Workflow, pub Option<&'a Jsonb>);

impl Terms<'_> {
    pub fn span(self, key: TermKey, length: Option<Length>) -> Result<Option<Span>> {
        let stored = || {
            let span = self.1?.get(key.word()).filter(Jsonb::is_object)?;
            let (months, days) = (span.get_parsed("months")?, span.get_parsed("days")?);
            Some(Span { months, days, microseconds: span.get_parsed("microseconds")? })
        };
        match length {
            Some(Term::Fixed(id)) => self.0.span(id).map(Some),
            Some(Term::Computed(_)) => Ok(stored()),
            None => Ok(None),
        }
    }

    pub fn length_from_now(self, key: TermKey, length: Option<Length>) -> Result<Option<Interval>> {
        self.span(key, length)?
            .map(|span| Ok((self.0.after(now(), span)? - now()).max(Interval(0))))
            .transpose()
    }

    pub fn number<T: std::str::FromStr>(self, key: TermKey, term: Term<T>) -> Option<T> {
        match term {
            Term::Fixed(value) => Some(value),
            Term::Computed(_) => self.1?.get_text(key.word())?.parse().ok(),
        }
    }
}
