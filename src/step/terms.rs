//! The values that SQL computes when a state is entered. They are kept with the timer, job, task or
//! instance that they apply to, as a map of their keys.

use either::Either;
use workflow_core::calendar::BusinessLength;
use workflow_core::definition::{
    Length, Misreading, NOT_IN_BUSINESS_TIME, Retry, SqlId, Term, Work, business_length, excerpt, misreading,
};

use super::Evaluator;
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Code, Error, Interval, Json, Jsonb, Result, Span, Word, error, object, words};

words! {
    pub enum TermKey {
        Every,
        From,
        /// The count of a length in business time.
        Business,
        /// When a timer that follows the data fired last.
        FiredAt,
        HoldFor,
        Timeout,
        Retries,
        Delay,
        Backoff,
        MaxDelay,
        Jitter,
        Concurrency,
    }
}

/// The keys of a timeout and a retry policy that are computed.
pub fn computed(timeout: Option<Length>, retry: Option<Retry>) -> Vec<(TermKey, SqlId)> {
    let of_retry = retry.into_iter().flat_map(|retry| {
        [
            (TermKey::Retries, retry.retries.sql()),
            (TermKey::Delay, retry.delay.and_then(Term::sql)),
            (TermKey::Backoff, retry.backoff.and_then(Term::sql)),
            (TermKey::MaxDelay, retry.max_delay.and_then(Term::sql)),
            (TermKey::Jitter, retry.jitter.and_then(Term::sql)),
        ]
    });
    let all = of_retry.chain([(TermKey::Timeout, timeout.and_then(Term::sql))]);
    all.filter_map(|(key, sql)| Some((key, sql?))).collect()
}

const KEPT: SqlId = SqlId(usize::MAX);
/// The timeout and the retry policy of what keeps all of them in its terms.
pub const KEPT_TIMEOUT: Length = Term::Computed(KEPT);
pub const KEPT_RETRY: Retry = Retry {
    retries: Term::Computed(KEPT),
    delay: Some(Term::Computed(KEPT)),
    backoff: Some(Term::Computed(KEPT)),
    max_delay: Some(Term::Computed(KEPT)),
    jitter: Some(Term::Computed(KEPT)),
};

pub fn computed_for(work: Option<&Work>) -> Vec<(TermKey, SqlId)> {
    computed(work.and_then(Work::timeout), work.and_then(Work::retry))
}

pub(super) fn span_json(span: Span) -> Json<'static> {
    object! {"months" => span.months, "days" => span.days, "microseconds" => span.microseconds}
}

impl Evaluator<'_> {
    /// Those that `known` has are not computed again.
    pub fn terms(&self, wanted: &[(TermKey, SqlId)], known: Option<&Jsonb>) -> Result<Option<Jsonb>> {
        let mut members = Vec::new();
        for &(key, sql) in wanted {
            let value = match (known.and_then(|known| known.get(key.word())), key) {
                (Some(known), _) => known.into(),
                (None, TermKey::Retries | TermKey::Backoff | TermKey::Jitter | TermKey::Concurrency) => {
                    self.number(key, sql)?.into()
                }
                (None, _) => self.span(key, Term::Computed(sql))?.map_or(Json::Null, span_json),
            };
            members.push((key.word(), value));
        }
        Ok((!members.is_empty()).then(|| Json::Object(members).build()))
    }

    /// Also those that are written out, for work whose definition will not be at hand.
    pub fn all_terms(&self, timeout: Option<Length>, retry: Option<Retry>) -> Result<Option<Jsonb>> {
        let computed = self.terms(&computed(timeout, retry), None)?;
        let terms = Terms(self.workflow, computed.as_ref());
        let mut json = object! {TermKey::Retries.word() => retry.and_then(|it| terms.number(TermKey::Retries, it.retries))};
        let [delay, max_delay] = retry.map_or([None; 2], |it| [it.delay, it.max_delay]);
        for (key, length) in
            [(TermKey::Timeout, timeout), (TermKey::Delay, delay), (TermKey::MaxDelay, max_delay)]
        {
            json = json.and(key.word(), terms.span(key, length)?.map(span_json));
        }
        for (key, term) in
            retry.into_iter().flat_map(|it| [(TermKey::Backoff, it.backoff), (TermKey::Jitter, it.jitter)])
        {
            json = json.and(key.word(), term.and_then(|it| terms.number(key, it)).map(|it| it.to_string()));
        }
        Ok(Some(json.build()))
    }

    pub fn concurrency(&self, term: Option<Term<i32>>) -> Result<Option<i32>> {
        Ok(match term {
            Some(Term::Computed(sql)) => self.number(TermKey::Concurrency, sql)?.and_then(|it| whole(&it)),
            Some(Term::Fixed(most)) => Some(most),
            None => None,
        })
    }

    pub(super) fn span(&self, key: TermKey, length: Length) -> Result<Option<Span>> {
        Ok(self.length(key, length, Some(NOT_IN_BUSINESS_TIME))?.and_then(Either::left))
    }

    /// `objection` is why a computed one cannot be business time.
    pub(super) fn length(
        &self,
        key: TermKey,
        length: Length,
        objection: Option<Misreading>,
    ) -> Result<Option<Either<Span, BusinessLength>>> {
        let sql = match length {
            Term::Fixed(id) => {
                let business = self.workflow.code.intervals[id.0].business.map(|it| Ok(Either::Right(it)));
                return business.unwrap_or_else(|| self.workflow.span(id).map(Either::Left)).map(Some);
            }
            Term::Computed(id) => self.sql(id)?,
        };
        let length = match sql.span()? {
            None => return Ok(None),
            Some(Either::Left(span)) => Either::Left(span),
            Some(Either::Right(text)) => {
                read_length(&text, objection).map_err(|error| sql.discreet(error))?
            }
        };
        let is_positive = length.either(|span| span.rough_length() > Interval(0), |it| it.sign().is_gt());
        if matches!(key, TermKey::Every | TermKey::Timeout | TermKey::HoldFor) && !is_positive {
            return Err(error!(INVALID, "{} must be longer than zero", key.word()));
        }
        Ok(Some(length))
    }

    /// Text that spells a number is one, since `->>` gives text.
    fn number(&self, key: TermKey, sql: SqlId) -> Result<Option<Jsonb>> {
        let sql = self.sql(sql)?;
        let value = sql.json()?;
        let Some(text) = value.as_text() else { return Ok(None) };
        let most = f64::from(i32::MAX);
        let (range, is_whole, what) = match key {
            TermKey::Jitter => (0.0..=1.0, false, "a number from 0 to 1"),
            TermKey::Backoff => (1.0..=most, false, "a number of 1 or more"),
            TermKey::Retries => (0.0..=most, true, "a whole number of 0 or more"),
            _ => (1.0..=most, true, "a whole number of 1 or more"),
        };
        let fits = |number: &f64| range.contains(number) && !(is_whole && number.fract() != 0.0);
        let wrong = || error!(INVALID, "{} must be {what}, not {}", key.word(), excerpt(&text));
        Jsonb::parse(&text.trim().parse().ok().filter(fits).ok_or_else(|| sql.discreet(wrong()))?.to_string())
            .map(Some)
    }
}

pub fn misread(text: &str, fault: Misreading) -> Error {
    Error::new(Code::INVALID, fault.message(text)).with_hint(fault.hint)
}

fn read_length(text: &str, objection: Option<Misreading>) -> Result<Either<Span, BusinessLength>> {
    match (business_length(text), objection, misreading(text)) {
        (Some(Err(fault)), ..) | (Some(Ok(_)), Some(fault), _) | (None, _, Some(fault)) => {
            Err(misread(text, fault))
        }
        (Some(Ok(length)), None, _) => Ok(Either::Right(length)),
        (None, _, None) => Span::parse(text).map(Either::Left),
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
