//! What a diagram says about a state, in UML's words: `event [guard] / actions`.

use std::collections::HashMap;

use crate::definition::{Definition, Due, Effect, Expression, Guard, Queue, Task, Undo, When, Work};
use crate::statechart::{BlockId, EventPattern, GuardId, Kind, StateId, Transition, done_event, is_reserved};

/// In characters, for SQL and lists. Names are never cut.
const MAX_PHRASE: usize = 60;
const MAX_EVENTS: usize = 8;
const MAX_DETAILS: usize = 20;

pub struct Figure<'a> {
    pub name: &'a str,
    /// Lines under the name.
    pub details: Vec<String>,
    pub arrows: Vec<Arrow>,
}

pub struct Arrow {
    pub target: StateId,
    pub label: String,
}

pub fn figure(definition: &Definition, id: StateId) -> Figure<'_> {
    let (state, extras) = (&definition.chart[id], definition.extras(id));
    let mut details = Vec::from_iter(match state.kind {
        Kind::History { deep: false } => Some("history (H)".to_owned()),
        Kind::History { deep: true } => Some("deep history (H*)".to_owned()),
        Kind::Choice => Some("choice".to_owned()),
        _ => extras.failure.then(|| "failure".to_owned()),
    });
    for (moment, block) in [("entry", state.entry), ("exit", state.exit)] {
        details.extend(actions(definition, block).map(|actions| format!("{moment} / {actions}")));
    }
    details.extend(extras.work.as_ref().map(|it| work(definition, it)));
    details.extend(extras.undo.as_ref().map(|undo| match undo {
        Undo::Job(_) => "undo / job".to_owned(),
        Undo::Task(keys) => format!("undo / {}", task(definition, keys)),
    }));

    let named = extras.timers.iter().filter(|timer| !is_reserved(&timer.event));
    details.extend(named.map(|timer| format!("{}: {}", due(definition, timer.when), timer.event)));

    let spoken = spoken_events(definition, id);
    let mut arrows = Vec::new();
    if state.is_history() {
        arrows.extend(state.initial.iter().map(|&target| Arrow { target, label: "default".to_owned() }));
    }
    for transition in &state.transitions {
        let label = label(definition, transition, &spoken);
        // Only a fork's first arrow has the label in full, lest the text grow as label times targets.
        let labels = std::iter::once(label.clone()).chain(std::iter::repeat(shorten(&label)));
        arrows.extend(transition.targets.iter().zip(labels).map(|(&target, label)| Arrow { target, label }));
        if transition.targets.is_empty() && !label.is_empty() {
            details.push(label);
        }
    }
    if details.len() > MAX_DETAILS {
        let rest = details.drain(MAX_DETAILS - 1..).count();
        details.push(format!("and {rest} more"));
    }
    Figure { name: if id == StateId::ROOT { &definition.name } else { &state.name }, details, arrows }
}

/// Events that the reader made up are shown as what the author wrote.
pub fn spoken_events(definition: &Definition, id: StateId) -> HashMap<String, String> {
    let inline = definition.extras(id).timers.iter().filter(|timer| is_reserved(&timer.event));
    let done = (done_event(&definition.chart[id].name), "done".to_owned());
    inline.map(|timer| (timer.event.clone(), due(definition, timer.when))).chain([done]).collect()
}

pub fn label(definition: &Definition, transition: &Transition, spoken: &HashMap<String, String>) -> String {
    let events = transition.events.iter().take(MAX_EVENTS).map(|event| match event {
        EventPattern::Exact(name) => spoken.get(name).unwrap_or(name).clone(),
        EventPattern::Family(family) if family == "error" => family.clone(),
        _ => event.to_string(),
    });
    let more = (transition.events.len() > MAX_EVENTS).then(|| "...".to_owned());
    let events = events.chain(more).collect::<Vec<_>>().join(", ");
    let parts = [
        Some(events).filter(|it| !it.is_empty()),
        transition.guard.map(|guard| format!("[{}]", shorten(&describe_guard(definition, guard)))),
        actions(definition, transition.actions).map(|actions| format!("/ {actions}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A guard as its author would say it: a name, SQL as written, or these joined by `not`, `and` and `or`.
pub fn describe_guard(definition: &Definition, guard: GuardId) -> String {
    guard_text(definition, guard, false)
}

fn guard_text(definition: &Definition, guard: GuardId, is_operand: bool) -> String {
    let guard = &definition.code.guards[guard.0];
    if let Some(name) = &guard.name {
        return name.clone();
    }
    let joined = |inner: &[GuardId], word: &str| {
        inner.iter().map(|&it| guard_text(definition, it, true)).collect::<Vec<_>>().join(word)
    };
    let text = match &guard.body {
        Guard::Always(verdict) => return verdict.to_string(),
        Guard::Code(codes) => return format!("code {}", codes.join(" or ")),
        Guard::In(state) => return format!("in {}", definition.chart[*state].name),
        Guard::Not(inner) => return format!("not {}", guard_text(definition, *inner, true)),
        Guard::All(inner) | Guard::Any(inner) if inner.len() == 1 => {
            return guard_text(definition, inner[0], is_operand);
        }
        Guard::All(inner) if inner.is_empty() => return true.to_string(),
        Guard::Any(inner) if inner.is_empty() => return false.to_string(),
        Guard::All(inner) => joined(inner, " and "),
        Guard::Any(inner) => joined(inner, " or "),
        Guard::Sql(sql) => definition.code.sql[sql.0].text.trim().to_owned(),
    };
    if is_operand { format!("({text})") } else { text }
}

fn actions(definition: &Definition, block: Option<BlockId>) -> Option<String> {
    let blocks = &definition.code.blocks;
    let words = blocks[block?.0].body.iter().map(|action| match &action.effect {
        Effect::Call(named) => blocks[named.0].name.clone().unwrap_or_default(),
        Effect::Raise { event, .. } => format!("raise {event}"),
        Effect::Send(send) => match send.when {
            Some(when) => format!("send {} {}", send.event, due(definition, when)),
            None => format!("send {}", send.event),
        },
        Effect::Spawn(spawn) => format!("spawn {}", spawn.workflow),
        Effect::Alias(Expression::Sql(sql)) => format!("alias {}", definition.code.sql[sql.0].text),
        Effect::Task(keys) => task(definition, keys),
        other => other.keyword().to_owned(),
    });
    Some(shorten(&words.collect::<Vec<_>>().join(", "))).filter(|it| !it.is_empty())
}

fn due(definition: &Definition, when: When) -> String {
    let code = &definition.code;
    let time = shorten(&match when.due {
        Due::After(delay) => format!("after {}", code.length_text(delay)),
        Due::Every(period) => format!("every {}", code.length_text(period)),
        Due::At(sql) => format!("at {}", code.sql[sql.0].text),
        Due::Never => "at null".to_owned(),
    });
    let remarks = [
        when.from.map(|sql| format!("from {}", shorten(&code.sql[sql.0].text))),
        when.calendar.map(|id| format!("({})", code.calendars[id.0].0)),
        when.follows.then(|| "(follows the data)".to_owned()),
    ];
    remarks.into_iter().flatten().fold(time, |text, remark| format!("{text} {remark}"))
}

fn work(definition: &Definition, work: &Work) -> String {
    match work {
        Work::Job(job) => match job.repeat_while {
            Some(guard) => format!("job while {}", shorten(&describe_guard(definition, guard))),
            None => "job".to_owned(),
        },
        Work::Task(keys) => task(definition, keys),
        Work::Compensate(compensate) => {
            let name = |&id: &StateId| if id == StateId::ROOT { "all" } else { &*definition.chart[id].name };
            format!(
                "compensate {}",
                shorten(&compensate.states.iter().map(name).collect::<Vec<_>>().join(", "))
            )
        }
        Work::Join(join) => match &join.spawn {
            Some(spawn) => format!("subprocess {}", spawn.workflow),
            None => format!("join {}", join.loop_name),
        },
    }
}

fn task(definition: &Definition, task: &Task) -> String {
    let text = match &task.queue {
        Queue::Named(queue) => format!("task on {queue}"),
        Queue::Computed(Expression::Sql(sql)) => {
            format!("task on {}", shorten(&definition.code.sql[sql.0].text))
        }
        Queue::Computed(_) => "task".to_owned(),
    };
    let limits: Vec<_> = task.limits.iter().map(|(name, _)| name.as_str()).collect();
    let remarks = [
        task.form.map(|_| "with a form".to_owned()),
        task.due.map(|when| format!("due {}", due(definition, when))),
        (!limits.is_empty()).then(|| format!("within {}", shorten(&limits.join(" and ")))),
    ];
    remarks.into_iter().flatten().fold(text, |text, remark| format!("{text}, {remark}"))
}

fn shorten(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_PHRASE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
