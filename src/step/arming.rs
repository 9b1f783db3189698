//! When a timer or a send is due.

use std::rc::Rc;

use either::Either;
use workflow_core::calendar::{BusinessLength, Count, Origin, is_in_the_years};
use workflow_core::definition::{Due, Misreading, When};

use super::terms::span_json;
use super::{Evaluator, TermKey, Terms};
use crate::catalog::{Calendar, Object, Workflow};
use crate::clock::now;
use crate::pg::{Interval, Json, Jsonb, Locked, Result, Role, Span, Timestamp, Word, error, object};
use crate::store::{Entry, Lane, ObjectId, Privilege};

const NO_CALENDAR: Misreading = Misreading {
    cause: "is business time, but there is no \"calendar\"",
    hint: "Name one in the timer, the send or the top level.",
};

/// What an entry keeps of its time.
pub struct Arming {
    pub due: Timestamp,
    terms: Option<Jsonb>,
    /// With its version.
    calendar: Option<(ObjectId, i32)>,
}

/// A length in business time, as it is stored.
#[derive(Clone, Copy)]
struct Tally {
    count: Count,
    /// The period before the first, for a `from` that is still to come.
    ends_at_origin: bool,
}

impl Tally {
    fn read(terms: Option<&Jsonb>) -> Option<Self> {
        let json = terms?.get(TermKey::Business.word())?;
        let days = json.get_parsed("days").map(BusinessLength::Days);
        let length = days.or_else(|| json.get_parsed("microseconds").map(BusinessLength::Time))?;
        let time = json.get_parsed("origin")?;
        let origin =
            json.get_parsed("origin_day").map_or(Origin::Instant(time), |day| Origin::Day(day, time));
        Some(Self { count: Count { origin, length }, ends_at_origin: json.get_parsed("ends_at_origin")? })
    }

    fn json(self) -> Json<'static> {
        let json = match self.count.length {
            BusinessLength::Days(days) => object! {"days" => days},
            BusinessLength::Time(time) => object! {"microseconds" => time},
        };
        let json = match self.count.origin {
            Origin::Instant(instant) => json.and("origin", instant),
            Origin::Day(day, time) => json.and("origin", time).and("origin_day", day),
        };
        json.and("ends_at_origin", self.ends_at_origin)
    }

    /// Where the calendar runs out, it waits for the calendar to be defined again.
    fn arming(self, calendar: &Calendar) -> Arming {
        let length = match (self.ends_at_origin, self.count.length) {
            (false, length) => length,
            (true, BusinessLength::Days(_)) => BusinessLength::Days(0),
            (true, BusinessLength::Time(_)) => BusinessLength::Time(0),
        };
        Arming {
            due: calendar
                .time()
                .end(Count { length, ..self.count })
                .map_or(Timestamp::NEVER, Timestamp::from_instant),
            terms: Some(object! {TermKey::Business.word() => self.json()}.build()),
            calendar: Some((calendar.object.id, calendar.object.version)),
        }
    }
}

impl Arming {
    pub fn at(due: Timestamp) -> Self {
        Self { due, terms: None, calendar: None }
    }

    pub fn of(entry: &Entry) -> Self {
        Self {
            due: entry.due_at,
            terms: entry.terms.clone(),
            calendar: entry.calendar_id.zip(entry.calendar_version),
        }
    }

    pub fn has_calendar(&self) -> bool {
        self.calendar.is_some()
    }

    /// All but the time.
    pub fn keep_in(self, entry: &mut Entry) {
        (entry.terms, (entry.calendar_id, entry.calendar_version)) = (self.terms, self.calendar.unzip());
    }

    pub fn onto(self, entry: Entry) -> Entry {
        let mut entry = entry.due(self.due);
        self.keep_in(&mut entry);
        entry
    }

    /// None unless it repeats in plain time.
    pub fn period(&self, workflow: &Workflow, when: When) -> Result<Option<Span>> {
        match when.due {
            Due::Every(period) if Tally::read(self.terms.as_ref()).is_none() => {
                Terms(workflow, self.terms.as_ref()).span(TermKey::Every, Some(period))
            }
            _ => Ok(None),
        }
    }

    /// Its first period that ends after `time`. None if it does not repeat.
    pub fn period_after(
        self,
        workflow: &Workflow,
        when: When,
        armed_at: Timestamp,
        time: Timestamp,
    ) -> Result<Option<Self>> {
        if let (Due::Every(_), Some(id), Some(tally)) =
            (when.due, when.calendar, Tally::read(self.terms.as_ref()))
        {
            let calendar = workflow.calendar(id)?;
            let first = Some(tally).filter(|it| it.ends_at_origin).map(|it| it.arming(&calendar));
            return Ok(first.filter(|first| first.due > time).or_else(|| {
                let count = calendar.time().period_after(tally.count, time.instant());
                Some(Tally { count, ends_at_origin: false }.arming(&calendar))
            }));
        }
        let Some(period) = self.period(workflow, when)? else { return Ok(None) };
        let from = self
            .terms
            .as_ref()
            .and_then(|it| it.get_parsed(TermKey::From.word()))
            .map(Timestamp::from_instant);
        let due = match from {
            Some(from) if from > time => from,
            _ => workflow.reckoning()?.next_period(from.unwrap_or(armed_at), period, time),
        };
        Ok(Some(Self { due, ..self }))
    }

    /// By the newest version of its calendar, if that is another and may still be read.
    pub fn recounted(entry: &Entry) -> Result<Option<Self>> {
        // A send's caller is the owner of the workflow that has sent it.
        let user =
            || entry.caller.as_deref().map_or_else(|| Object::peek(entry.scope_id)?.owner(), Role::named);
        let applies = |it: &Rc<Object>| {
            Some(it.version) > entry.calendar_version
                && user().is_some_and(|user| it.allows(user, Privilege::Read))
        };
        let Some(calendar) = entry.calendar_id.and_then(Object::peek).filter(applies) else {
            return Ok(None);
        };
        let calendar = Calendar::of(calendar)?.for_counting()?;
        Ok(Tally::read(entry.terms.as_ref()).map(|tally| tally.arming(&calendar)))
    }

    /// Moves an entry that is waiting for its time. One that has failed has had it.
    pub fn move_entry(self, mut entry: Locked<Entry>) {
        // Between two times that never come, there is none.
        let noted = entry.terms.as_ref().and_then(|it| it.get_parsed(TermKey::HoldFor.word())).map(Interval);
        let (due, held_for) = (self.due, noted.or(entry.hold_until.map(|until| until - entry.due_at)));
        self.keep_in(&mut entry);
        if let Some((terms, length)) = entry.terms.as_mut().zip(held_for) {
            *terms = terms.merged(&object! {TermKey::HoldFor.word() => length.0}.build());
        }
        if due == entry.due_at || entry.attempts > 0 {
            return entry.move_to(entry.lane, entry.run_at);
        }
        (entry.due_at, entry.hold_until) = (due, held_for.map(|length| due + length));
        entry.move_to(Lane::Step, due);
    }
}

impl Evaluator<'_> {
    /// None if it is never due.
    pub fn arming(&self, when: When) -> Result<Option<Arming>> {
        let (key, stated) = match when.due {
            Due::After(delay) => (TermKey::Delay, delay),
            Due::Every(period) => (TermKey::Every, period),
            Due::At(id) => return Ok(self.sql(id)?.value()?.map(Arming::at)),
            Due::Never => return Ok(None),
        };
        let Some(length) = self.length(key, stated, when.calendar.is_none().then_some(NO_CALENDAR))? else {
            return Ok(None);
        };
        let from: Option<Timestamp> = when.from.map(|id| self.sql(id)?.value()).transpose()?.flatten();
        if from.is_some_and(|from| !is_in_the_years(from.instant())) {
            return Err(error!(INVALID, "from must lie in the years 1 to 9999"));
        }
        let repeated = |first: Arming| first.period_after(self.workflow, when, now(), now());
        match length {
            Either::Left(span) if key == TermKey::Delay => {
                Ok(Some(Arming::at(self.workflow.after(now(), span)?.max(now()))))
            }
            Either::Left(span) => {
                let period = stated.sql().map(|_| (TermKey::Every.word(), span_json(span)));
                let terms: Vec<_> = period
                    .into_iter()
                    .chain(from.map(|it| (TermKey::From.word(), it.instant().into())))
                    .collect();
                repeated(Arming {
                    terms: (!terms.is_empty()).then(|| Json::Object(terms).build()),
                    ..Arming::at(now())
                })
            }
            Either::Right(length) if length.sign().is_lt() => Ok(Some(Arming::at(now()))),
            Either::Right(length) => {
                let calendar = self.workflow.calendar(when.calendar.expect("it had no objection"))?;
                let count = Count { origin: Origin::Instant(from.unwrap_or(now()).instant()), length };
                let first = Tally { count, ends_at_origin: from.is_some() }.arming(&calendar);
                let arming = if from.is_some() { repeated(first)? } else { Some(first) };
                arming.filter(|it| it.due.is_finite()).map(Some).ok_or_else(|| calendar.runs_out())
            }
        }
    }
}
