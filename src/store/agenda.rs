//! All that happens later. An entry's address is its workflow and key.

use std::cell::RefCell;
use std::collections::BTreeMap;

use workflow_core::definition::Unhandled;

use super::payloads::Subject;
use super::{
    EntryId, EntryKind, EntryOutline, Instance, InstanceId, Lane, ObjectId, Purpose, Status, TaskId,
    anchor_of,
};
use crate::clock::{is_simulating, now};
use crate::pg::{Index, Jsonb, Locked, Position, Stored, Table, Timestamp, Vacancy, Word, record};
use crate::pool::{Due, wake_workers};

record! {
    c"agenda": pub struct Entry {
        pub id: EntryId,
        /// Retries move this, and not `due_at`.
        pub run_at: Timestamp,
        pub due_at: Timestamp,
        /// When it came into its lane. A replay of time does not run it earlier.
        pub queued_at: Timestamp,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
        pub attempts: i32,
        pub crashes: i16,
        pub lane: Lane,
        /// None if it is for whichever instance has the key when it runs.
        pub instance_id: Option<InstanceId>,
        pub subject: Option<Subject>,
        pub sender_id: Option<InstanceId>,
        pub key: String,
        pub kind: EntryKind,
        /// The state that owns it, and cancels it on exit.
        pub state: Option<String>,
        pub event: Option<String>,
        pub unhandled: Option<Unhandled>,
        pub caller: Option<String>,
        pub actor: Option<String>,
        pub send_id: Option<String>,
        pub payload: Option<Jsonb>,
        /// When a timer or a timeout began to count, or an event was given its time. Release 0.1 left it None.
        pub armed_at: Option<Timestamp>,
        /// A timer's `id`.
        pub timer: Option<String>,
        /// A timer's or a job's computed values.
        pub terms: Option<Jsonb>,
        /// When an event that is still held counts as undelivered.
        pub hold_until: Option<Timestamp>,
        /// The calendar, and its version, by which it is due.
        pub calendar_id: Option<ObjectId>,
        pub calendar_version: Option<i32>,
    } then join_queue
}

/// With its id, the name of the state that stands in as the owner of a task that nothing waits for.
pub const DETACHED: &str = "wf.task.";
/// Likewise for the leases of all tasks that are awaited.
pub const AWAITED: &str = "wf.task.awaited";

impl Word for Unhandled {}

/// By scope and lane, the time and id of the earliest entry that this process has put there.
type Arrivals = BTreeMap<(ObjectId, Lane), Position>;

thread_local! {
    static ARRIVALS: RefCell<Arrivals> = RefCell::default();
    pub(super) static NO_REQUESTS: Vacancy = const { Vacancy::of("requests") };
}

/// Since the last call. Some may have been rolled back.
pub fn take_arrivals() -> Arrivals {
    ARRIVALS.take()
}

impl Entry {
    pub const BY_KEY: Index<Self> = Index::named(c"agenda_by_key");

    const BY_STATE: Index<Self> = Index::named(c"agenda_by_state");

    pub const BY_CALENDAR: Index<Self> = Index::named(c"agenda_by_calendar");

    /// Due now.
    pub fn new(purpose: Purpose, workflow_id: ObjectId, scope_id: ObjectId, key: &str) -> Self {
        let (now, mut subject, mut payload) = (now(), None, None);
        let kind = purpose.store(&mut (&mut subject, &mut payload));
        Self {
            id: EntryId::next(),
            run_at: now,
            due_at: now,
            queued_at: now,
            workflow_id,
            scope_id,
            attempts: 0,
            crashes: 0,
            lane: kind.lane(),
            instance_id: None,
            subject,
            sender_id: None,
            key: key.to_owned(),
            kind,
            state: None,
            event: None,
            unhandled: None,
            caller: None,
            actor: None,
            send_id: None,
            payload,
            armed_at: None,
            timer: None,
            terms: None,
            hold_until: None,
            calendar_id: None,
            calendar_version: None,
        }
    }

    pub fn for_instance(purpose: Purpose, instance: &Instance) -> Self {
        Self {
            instance_id: Some(instance.id),
            ..Self::new(purpose, instance.workflow_id, instance.scope_id, &instance.key)
        }
    }

    /// It belongs to the key's `newest` instance if that is unfinished, and otherwise to whichever has the key
    /// when it runs.
    pub fn for_key(purpose: Purpose, workflow_id: ObjectId, key: &str, newest: Option<&Instance>) -> Self {
        match newest.filter(|it| it.is_live() || it.status == Status::Registered) {
            Some(instance) => Self::for_instance(purpose, instance),
            None => Self::new(purpose, workflow_id, newest.map_or(workflow_id, |it| it.scope_id), key),
        }
    }

    /// For an object as a whole.
    pub fn for_object(purpose: Purpose, id: ObjectId) -> Self {
        Self::new(purpose, id, id, "")
    }

    pub fn due(self, time: Timestamp) -> Self {
        Self { run_at: time, due_at: time, ..self }
    }

    pub fn armed(self, time: Timestamp) -> Self {
        Self { armed_at: Some(time), ..self }
    }

    pub fn owned_by(self, state: &str) -> Self {
        Self { state: Some(state.to_owned()), ..self }
    }

    pub fn purpose(&self) -> Purpose {
        Purpose::load(self.kind, self.subject.map_or(0, |it| it.0), &self.payload())
    }

    pub fn with_purpose(mut self, purpose: Purpose) -> Self {
        self.kind = purpose.store(&mut (&mut self.subject, &mut self.payload));
        self
    }

    /// One that is part of its purpose stays.
    pub fn carrying(self, payload: Jsonb) -> Self {
        let purpose = self.purpose();
        Self { payload: Some(payload), ..self }.with_purpose(purpose)
    }

    /// The row of the workflow's table that it is to start.
    pub fn row_name(&self) -> Option<String> {
        if let Purpose::Member(_, start) = self.purpose() { start.row_name } else { None }
    }

    /// The top level's name is empty.
    pub fn state_name(&self) -> &str {
        self.state.as_deref().unwrap_or_default()
    }

    /// The task that it belongs to, if nothing waits for that.
    pub fn detached_task(&self) -> Option<TaskId> {
        self.state.as_ref()?.strip_prefix(DETACHED)?.parse().ok().map(TaskId)
    }

    pub fn position(&self) -> Position {
        (self.run_at, self.id.0)
    }

    /// The same work once more, behind all that is due by then.
    pub fn again(&self, time: Timestamp) -> Self {
        let fresh = Self { id: EntryId::next(), queued_at: now(), attempts: 0, crashes: 0, ..self.clone() };
        Self { lane: self.kind.lane(), ..fresh.due(time) }
    }

    /// Nothing is added for an object that has been dropped.
    pub fn add(self) -> EntryId {
        if self.announce() { self.insert().id } else { self.id }
    }

    fn join_queue(&self) {
        if self.kind.request().is_some() || self.kind == EntryKind::Cascade {
            NO_REQUESTS.with(|vacancy| vacancy.note_arrival(""));
        }
        if self.lane <= Lane::Job {
            EntryOutline::BY_TIME.queue(&[&self.scope_id, &self.lane]).admit(self.position());
        }
        if self.lane == Lane::Step {
            Self::BY_KEY.queue(&[&self.workflow_id, &self.key, &self.lane]).admit(self.position());
        }
    }

    /// False if its object has been dropped.
    fn announce(&self) -> bool {
        let Some(anchor) = anchor_of(self.scope_id) else { return false };
        if self.lane <= Lane::Job {
            if !is_simulating() {
                wake_workers(anchor.owner, Due::of(self.run_at, self.lane == Lane::Job));
            }
            ARRIVALS.with_borrow_mut(|arrivals| {
                let earliest = arrivals.entry((self.scope_id, self.lane)).or_insert(self.position());
                *earliest = self.position().min(*earliest);
            });
        }
        true
    }

    /// An application's event that waits until it is taken, and so is missed if it never is.
    pub fn is_owed(&self) -> bool {
        let is_scheduled = self.armed_at.is_some() || self.due_at > self.queued_at;
        self.sender_id.is_none()
            && self.unhandled == Some(Unhandled::Hold)
            && !is_scheduled
            && self.hold_until.is_none()
    }

    pub fn payload(&self) -> Jsonb {
        self.payload.clone().unwrap_or_default()
    }

    pub fn by_id(id: EntryId) -> Option<Stored<Self>> {
        Index::named(c"agenda_pkey").find(&[&id]).first()
    }

    pub fn in_lane(workflow_id: ObjectId, key: &str, lane: Lane) -> Vec<Stored<Self>> {
        Self::BY_KEY.find(&[&workflow_id, &key, &lane]).all()
    }

    pub fn last_in_lane(workflow_id: ObjectId, key: &str, lane: Lane) -> Option<Stored<Self>> {
        Self::BY_KEY.find(&[&workflow_id, &key, &lane]).backward().first()
    }

    /// The entry that ends this one's time as a held event.
    pub fn lapse(&self) -> Option<Stored<Self>> {
        let until = self.hold_until.filter(|_| self.lane == Lane::Held)?;
        let is_its = |entry: &Stored<Self>| matches!(entry.purpose(), Purpose::Lapse(id) if id == self.id);
        Self::BY_KEY
            .find(&[&self.workflow_id, &self.key, &Lane::Step, &until])
            .find_map(|it| Some(it).filter(is_its))
    }

    pub fn of_state(instance_id: InstanceId, state: &str) -> Vec<Stored<Self>> {
        Self::BY_STATE.find(&[&instance_id, &state]).all()
    }

    /// For a state that has no more than `most`. The search ends before the entries of its earlier visits, which stay
    /// in the index until a vacuum.
    pub fn last_of_state(instance_id: InstanceId, state: &str, most: usize) -> Vec<Stored<Self>> {
        Self::BY_STATE.find(&[&instance_id, &state]).backward().take(most)
    }

    pub fn sent_with_id(sender_id: InstanceId, send_id: &str) -> Vec<Stored<Self>> {
        Index::named(c"agenda_by_send_id").find(&[&sender_id, &send_id]).all()
    }

    /// Puts an address's parked entries back in their lanes. Those that still cannot run are parked again
    /// when their turn comes.
    pub fn unpark(workflow_id: ObjectId, key: &str) -> Vec<Locked<Self>> {
        let mut entries = Self::BY_KEY.find(&[&workflow_id, &key, &Lane::Parked]).lock_all();
        entries.iter_mut().for_each(|entry| entry.move_to(entry.kind.lane(), entry.run_at));
        entries
    }
}

impl Stored<Entry> {
    /// Whether nobody has committed a change to it since it was read.
    pub fn is_current(&self) -> bool {
        Entry::by_id(self.id).is_some_and(|newest| self.row_version().is_of(&newest))
    }
}

impl Locked<Entry> {
    pub fn move_to(&mut self, lane: Lane, run_at: Timestamp) {
        (self.lane, self.run_at, self.queued_at) = (lane, run_at, now());
        self.announce();
        self.save();
    }

    /// From an alias to its instance.
    pub fn readdress(&mut self, instance: &Instance) {
        (self.key, self.instance_id) = (instance.key.clone(), Some(instance.id));
        self.announce();
        self.save();
    }

    /// Gives it another chance. Its first time puts it ahead of the events that have waited for it.
    pub fn retry(mut self, payload: Option<Jsonb>) {
        *self = payload.into_iter().fold(Entry { attempts: 0, crashes: 0, ..self.clone() }, Entry::carrying);
        self.move_to(self.kind.lane(), self.due_at);
        Entry::unpark(self.workflow_id, &self.key);
    }
}
