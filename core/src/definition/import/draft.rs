//! A chart on its way to becoming a definition. Guards and actions are already in a definition's terms.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

use super::ledger::{EVENT_PREFIX, Ledger};
use super::writer::{Map, mark_line};
use crate::statechart::{EventPattern, Kind, done_event, is_reserved};

/// Readers spell the end of an invocation as SCXML does.
pub const DONE_INVOKE: &str = "done.invoke";

pub struct Draft {
    pub name: Option<String>,
    pub data: Map,
    pub top: DraftState,
}

#[derive(Default)]
pub struct DraftState {
    pub name: String,
    pub line: usize,
    pub kind: Kind,
    /// A history state's `target` too.
    pub initial: Vec<String>,
    pub initial_actions: Vec<Json>,
    pub entry: Vec<Json>,
    pub exit: Vec<Json>,
    pub arrows: Vec<Arrow>,
    pub timers: Vec<Json>,
    pub tasks: Vec<DraftTask>,
    /// `description`, `meta` and `output`.
    pub notes: Map,
    pub children: Vec<DraftState>,
}

#[derive(Clone, Default)]
pub struct Arrow {
    pub line: usize,
    pub trigger: Trigger,
    pub guard: Option<Json>,
    pub targets: Vec<String>,
    pub actions: Vec<Json>,
    pub internal: bool,
    pub description: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Trigger {
    #[default]
    Always,
    Events(Vec<EventPattern>),
    Done,
    Error,
}

pub struct DraftTask {
    pub id: Option<String>,
    pub keys: Map,
    /// Its `on_done` and `on_error`, which go wherever it goes.
    pub arrows: Vec<Arrow>,
}

impl DraftState {
    pub fn is_history(&self) -> bool {
        matches!(self.kind, Kind::History { .. })
    }

    pub fn can_finish(&self) -> bool {
        let mut children = self.children.iter().filter(|child| !child.is_history());
        match self.kind {
            Kind::Compound => children.any(|child| child.kind == Kind::Final),
            Kind::Parallel => children.all(Self::can_finish),
            _ => false,
        }
    }
}

impl Arrow {
    pub fn keys(self) -> Map {
        let mut keys = Map::new();
        keys.extend(self.guard.map(|guard| ("guard".into(), guard)));
        put(&mut keys, "target", self.targets);
        put(&mut keys, "actions", self.actions);
        keys.extend(self.internal.then(|| ("internal".into(), json!(true))));
        keys.extend(self.description.map(|text| ("description".into(), json!(text))));
        keys
    }

    fn shortest(self) -> Json {
        let keys = self.keys();
        let only_target = keys.get("target").filter(|target| target.is_string() && keys.len() == 1).cloned();
        only_target.unwrap_or_else(|| keys.into())
    }
}

/// Nothing for an empty list, and a single item for a list of one.
pub fn put(keys: &mut Map, key: &str, items: impl IntoIterator<Item = impl Into<Json>>) {
    let mut items: Vec<Json> = items.into_iter().map(Into::into).collect();
    match items.len() {
        0 => None,
        1 => keys.insert(key.into(), items.remove(0)),
        _ => keys.insert(key.into(), items.into()),
    };
}

impl Draft {
    pub fn into_document(self, name: &str, ledger: &mut Ledger) -> Map {
        let mut document = Map::new();
        document.insert("name".into(), json!(name));
        let (guards, actions) = (std::mem::take(&mut ledger.guards), std::mem::take(&mut ledger.actions));
        for (key, entries) in [("data", self.data), ("guards", guards.entries), ("actions", actions.entries)]
        {
            put(&mut document, key, Some(entries).filter(|it| !it.is_empty()));
        }
        let mut lowering = Lowering { ledger, task_owners: HashMap::new() };
        lowering.find_tasks(&self.top);
        document.extend(lowering.state(self.top));
        document
    }
}

struct Lowering<'a> {
    ledger: &'a mut Ledger,
    /// By the event that ends an invocation, the events that end its tasks.
    task_owners: HashMap<String, Vec<String>>,
}

impl Lowering<'_> {
    fn find_tasks(&mut self, state: &DraftState) {
        for task in &state.tasks {
            let by_id = task.id.as_ref().map(|id| format!("{DONE_INVOKE}.{id}"));
            for event in by_id.into_iter().chain([DONE_INVOKE.to_owned()]) {
                self.task_owners.entry(event).or_default().push(done_event(&state.name));
            }
        }
        state.children.iter().for_each(|child| self.find_tasks(child));
    }

    fn state(&mut self, state: DraftState) -> Map {
        let mut keys = Map::new();
        mark_line(&mut keys, state.line);
        let (initial, initial_actions) =
            if state.is_history() { ("target", "actions") } else { ("initial", "initial_actions") };
        let kind = match state.kind {
            Kind::Parallel => Some("parallel"),
            Kind::Final => Some("final"),
            Kind::History { .. } => Some("history"),
            _ => None,
        };
        put(&mut keys, "type", kind);
        put(&mut keys, "deep", (state.kind == Kind::History { deep: true }).then_some(true));
        keys.extend(state.notes);
        put(&mut keys, initial, state.initial);
        put(&mut keys, initial_actions, state.initial_actions);
        put(&mut keys, "entry", state.entry);
        put(&mut keys, "exit", state.exit);
        put(&mut keys, "after", state.timers);
        let mut arrows = state.arrows;
        for task in state.tasks {
            keys.insert("task".into(), task.keys.into());
            arrows.extend(task.arrows);
        }
        for (key, trigger) in
            [("on_done", Trigger::Done), ("on_error", Trigger::Error), ("always", Trigger::Always)]
        {
            put(&mut keys, key, arrows.extract_if(.., |arrow| arrow.trigger == trigger).map(Arrow::shortest));
        }
        if !arrows.is_empty() {
            keys.insert("on".into(), self.on(arrows));
        }
        let children: Map =
            state.children.into_iter().map(|it| (it.name.clone(), self.state(it).into())).collect();
        put(&mut keys, "states", Some(children).filter(|it| !it.is_empty()));
        keys
    }

    /// The map form where it means the same, since it is easier to read.
    fn on(&mut self, arrows: Vec<Arrow>) -> Json {
        let listed: Vec<_> = arrows.into_iter().map(|arrow| (self.events(&arrow), arrow)).collect();
        let is_plain =
            |events: &[EventPattern]| matches!(events, [EventPattern::Exact(name)] if name != "event");
        if listed.iter().all(|(events, _)| is_plain(events)) {
            let mut by_event = Map::new();
            for (events, arrow) in listed {
                match by_event.entry(events[0].to_string()).or_insert(Json::Null) {
                    slot @ Json::Null => *slot = arrow.shortest(),
                    Json::Array(earlier) => earlier.push(arrow.shortest()),
                    slot => *slot = Json::Array(vec![slot.take(), arrow.shortest()]),
                }
            }
            return by_event.into();
        }
        let items = listed.into_iter().map(|(events, arrow)| {
            let mut keys = Map::new();
            mark_line(&mut keys, arrow.line);
            put(&mut keys, "event", events.iter().map(ToString::to_string));
            keys.extend(arrow.keys());
            keys
        });
        items.collect()
    }

    fn events(&mut self, arrow: &Arrow) -> Vec<EventPattern> {
        let Trigger::Events(patterns) = &arrow.trigger else { return Vec::new() };
        patterns.iter().flat_map(|pattern| self.translate(pattern, arrow.line)).collect()
    }

    fn translate(&mut self, pattern: &EventPattern, line: usize) -> Vec<EventPattern> {
        let (EventPattern::Exact(name) | EventPattern::Family(name)) = pattern else {
            // Both formats' wildcards hear that a state is done.
            return vec![EventPattern::Any, EventPattern::Family("done".into())];
        };
        let renamed = EventPattern::parse(&format!("{EVENT_PREFIX}{pattern}"));
        let mut patterns = if let Some(owners) = self.task_owners.get(name) {
            owners.iter().cloned().map(EventPattern::Exact).collect()
        } else if !is_reserved(name) || name == "done.state" || name.starts_with(&done_event("")) {
            vec![pattern.clone()]
        } else {
            self.ledger.rename_event(line, name);
            return vec![renamed];
        };
        let alike =
            self.ledger.reserved_events.range(name.clone()..).take_while(|sent| sent.starts_with(name));
        if alike.into_iter().any(|sent| pattern.matches(sent)) {
            patterns.push(renamed);
        }
        patterns
    }
}
