//! All that happens later. An entry's address is its workflow and key.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{EntryKind, Instance, Lane, Problem, Status, anchor_of};
use crate::clock::now;
use crate::pg::{FRONT, Index, Jsonb, Lead, Position, Sequence, Stored, Table, Timestamp, Wait, record};
use crate::pool::{Due, wake_workers};

record! {
    c"agenda": pub struct Entry {
        pub id: i64,
        /// Retries move this, and not `due_at`.
        pub run_at: Timestamp,
        pub due_at: Timestamp,
        /// When it came into its lane. A replay of time does not run it earlier.
        pub queued_at: Timestamp,
        pub workflow_id: i32,
        pub scope_id: i32,
        pub attempts: i32,
        pub crashes: i16,
        pub lane: Lane,
        /// None if it is for whichever instance has the key when it runs.
        pub instance_id: Option<i64>,
        pub subject: Option<i64>,
        pub sender_id: Option<i64>,
        pub key: String,
        pub kind: EntryKind,
        /// The state that owns it, and cancels it on exit.
        pub state: Option<String>,
        pub event: Option<String>,
        pub unhandled: Option<String>,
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
    } then join_queue
}

record! {
    /// What is needed to choose among entries, for reading only.
    view of c"agenda": pub struct Slot {
        pub id: i64,
        pub run_at: Timestamp,
        pub due_at: Timestamp,
        pub queued_at: Timestamp,
        pub workflow_id: i32,
        pub scope_id: i32,
        pub crashes: i16,
        pub lane: Lane,
        pub instance_id: Option<i64>,
        pub sender_id: Option<i64>,
        pub key: String,
        pub kind: EntryKind,
    }
}

/// By scope and lane, the time and id of the earliest entry that this process has put there.
type Arrivals = BTreeMap<(i32, Lane), Position>;

thread_local!(static ARRIVALS: RefCell<Arrivals> = RefCell::default());

impl Slot {
    pub const BY_TIME: Index<Self> = Index::named(c"agenda_by_time");

    /// Since the last call. Some may have been rolled back.
    pub fn take_arrivals() -> Arrivals {
        ARRIVALS.take()
    }

    /// The first entry of each lane that is run, in every scope. Those due after `until` may be left out.
    pub fn heads(until: Timestamp) -> impl Iterator<Item = Self> {
        let lead_after = |scope_id: i32| {
            Self::BY_TIME.find(&[]).above(&scope_id).lead(|entry| (entry.next(), entry.next()))
        };
        let next = move |lead: &Lead<Self, (i32, Lane)>| {
            let (scope_id, lane) = match lead {
                Lead::Row(head) => (head.scope_id, head.lane),
                Lead::Hidden(line) => *line,
            };
            let in_scope = || {
                let equal: [&dyn crate::pg::Param; 1] = [&scope_id];
                Self::BY_TIME
                    .find(&equal)
                    .above(&lane)
                    .up_to(&Lane::Job)
                    .lead(|entry| (scope_id, entry.next()))
            };
            (lane < Lane::Job).then(in_scope).flatten().or_else(|| lead_after(scope_id))
        };
        let head_of = move |lead| match lead {
            Lead::Row(head) => Some(head).filter(|head: &Stored<Self>| head.lane <= Lane::Job),
            Lead::Hidden((scope_id, lane)) => {
                (lane <= Lane::Job).then(|| Self::first_in(scope_id, lane, until))?
            }
        };
        std::iter::successors(lead_after(0), next).filter_map(head_of).map(Stored::into_row)
    }

    fn first_in(scope_id: i32, lane: Lane, until: Timestamp) -> Option<Stored<Self>> {
        // A restore writes rows without admitting them to their lines.
        match anchor_of(scope_id).is_some_and(|anchor| anchor.is_populated) {
            true => Self::BY_TIME.queue(&[&scope_id, &lane]).page(FRONT, until, 1).pop(),
            false => Self::BY_TIME.find(&[&scope_id, &lane]).up_to(&until).first(),
        }
    }
}

impl Entry {
    pub const BY_KEY: Index<Self> = Index::named(c"agenda_by_key");

    /// Due now.
    pub fn new(kind: EntryKind, workflow_id: i32, scope_id: i32, key: &str) -> Self {
        let now = now();
        Self {
            id: Self::next_id(),
            run_at: now,
            due_at: now,
            queued_at: now,
            workflow_id,
            scope_id,
            attempts: 0,
            crashes: 0,
            lane: kind.lane(),
            instance_id: None,
            subject: None,
            sender_id: None,
            key: key.to_owned(),
            kind,
            state: None,
            event: None,
            unhandled: None,
            caller: None,
            actor: None,
            send_id: None,
            payload: None,
            armed_at: None,
            timer: None,
            terms: None,
        }
    }

    pub fn next_id() -> i64 {
        Sequence(c"entry_id").next()
    }

    pub fn for_instance(kind: EntryKind, instance: &Instance) -> Self {
        Self {
            instance_id: Some(instance.id),
            ..Self::new(kind, instance.workflow_id, instance.scope_id, &instance.key)
        }
    }

    /// It belongs to the key's `newest` instance if that is unfinished, and otherwise to whichever has the key
    /// when it runs.
    pub fn for_key(kind: EntryKind, workflow_id: i32, key: &str, newest: Option<&Instance>) -> Self {
        let instance_id = newest.filter(|it| it.is_live() || it.status == Status::Registered).map(|it| it.id);
        Self {
            instance_id,
            ..Self::new(kind, workflow_id, newest.map_or(workflow_id, |it| it.scope_id), key)
        }
    }

    /// For a group or a lookup.
    pub fn for_object(kind: EntryKind, id: i32) -> Self {
        Self::new(kind, id, id, "")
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

    pub fn about(self, subject: i64) -> Self {
        Self { subject: Some(subject), ..self }
    }

    pub fn carrying(self, payload: Jsonb) -> Self {
        Self { payload: Some(payload), ..self }
    }

    /// The same work once more, behind all that is due by then.
    pub fn again(&self, time: Timestamp) -> Self {
        let fresh = Self { id: Self::next_id(), queued_at: now(), attempts: 0, crashes: 0, ..self.clone() };
        Self { lane: self.kind.lane(), ..fresh.due(time) }
    }

    pub fn add(self) -> Stored<Self> {
        self.announce();
        self.insert()
    }

    /// For another object than the caller has locked. An old snapshot still shows the rows of a dropped one.
    pub fn add_unless_dropped(self) -> Option<Stored<Self>> {
        anchor_of(self.scope_id).map(|_| self.add())
    }

    fn join_queue(&self) {
        self.note_if_request();
        if self.lane <= Lane::Job {
            Slot::BY_TIME.queue(&[&self.scope_id, &self.lane]).admit((self.run_at, self.id));
        }
    }

    fn announce(&self) {
        if self.lane <= Lane::Job {
            let due = Due::of(self.run_at, self.lane == Lane::Job);
            anchor_of(self.scope_id).inspect(|anchor| wake_workers(anchor.owner, due));
            let place = (self.run_at, self.id);
            ARRIVALS.with_borrow_mut(|arrivals| {
                let earliest = arrivals.entry((self.scope_id, self.lane)).or_insert(place);
                *earliest = place.min(*earliest);
            });
        }
    }

    /// An application's event that waits until it is taken, and so is missed if it never is.
    pub fn is_owed(&self) -> bool {
        let is_scheduled = self.armed_at.is_some() || self.due_at > self.queued_at;
        self.sender_id.is_none() && self.unhandled.as_deref() == Some("hold") && !is_scheduled
    }

    pub fn payload(&self) -> Jsonb {
        self.payload.clone().unwrap_or_else(Jsonb::empty_object)
    }

    pub fn by_id(id: i64) -> Option<Stored<Self>> {
        Index::named(c"agenda_pkey").find(&[&id]).first()
    }

    pub fn lock_by_id(id: i64) -> Option<Stored<Self>> {
        Index::named(c"agenda_pkey").find(&[&id]).lock()
    }

    /// The first entries of an address's lane that are due by `time`, in the order in which they run.
    pub fn due_at_address(
        workflow_id: i32,
        key: &str,
        lane: Lane,
        time: Timestamp,
        count: usize,
    ) -> Vec<Stored<Self>> {
        Self::BY_KEY.find(&[&workflow_id, &key, &lane]).up_to(&time).take(count)
    }

    pub fn in_lane(workflow_id: i32, key: &str, lane: Lane) -> Vec<Stored<Self>> {
        Self::BY_KEY.find(&[&workflow_id, &key, &lane]).all()
    }

    pub fn last_in_lane(workflow_id: i32, key: &str, lane: Lane) -> Option<Stored<Self>> {
        Self::BY_KEY.find(&[&workflow_id, &key, &lane]).backward().first()
    }

    pub fn of_state(instance_id: i64, state: &str) -> Vec<Stored<Self>> {
        Index::named(c"agenda_by_state").find(&[&instance_id, &state]).all()
    }

    pub fn sent_with_id(sender_id: i64, send_id: &str) -> Vec<Stored<Self>> {
        Index::named(c"agenda_by_send_id").find(&[&sender_id, &send_id]).all()
    }

    /// An instance's requests that wait or have failed, oldest first.
    pub fn requests(instance: &Instance) -> Vec<Stored<Self>> {
        let mut entries = Self::in_lane(instance.workflow_id, &instance.key, Lane::Request);
        entries.extend(Self::BY_KEY.find(&[&instance.workflow_id, &instance.key]).above(&Lane::Held).all());
        entries.retain(|entry| entry.kind.is_request() && entry.instance_id == Some(instance.id));
        entries.sort_by_key(|entry| entry.id);
        entries
    }

    /// The request that gives an instance its `*_requested` status. `wf_instances` has the same rule.
    pub fn pending_request(instance: &Instance) -> Option<EntryKind> {
        if instance.status == Status::Completed {
            return None;
        }
        let kinds = Self::requests(instance).into_iter().map(|entry| entry.kind);
        kinds.max_by_key(|&kind| kind == EntryKind::Stop)
    }

    /// Puts an address's parked entries back in their lanes. Those that still cannot run are parked again
    /// when their turn comes.
    pub fn unpark(workflow_id: i32, key: &str) -> Vec<Stored<Self>> {
        let parked = Self::in_lane(workflow_id, key, Lane::Parked).into_iter();
        let mut entries: Vec<_> = parked.filter_map(|entry| entry.lock(Wait::Yes)).collect();
        for entry in &mut entries {
            entry.move_to(entry.kind.lane(), entry.run_at);
        }
        entries
    }
}

impl Stored<Entry> {
    /// Whether nobody has committed a change to it since it was read.
    pub fn is_current(&self) -> bool {
        Entry::by_id(self.id).is_some_and(|newest| self.row_version().is_of(&newest))
    }

    /// Deletes it unrun, which closes its problem and frees the events behind it. False if it is gone already.
    pub fn withdraw(&self) -> bool {
        // Only the holder of a timer's instance moves it, but an event may be moved at any time.
        let newest = if self.kind.is_event() { self.lock(Wait::Yes) } else { Some(self.clone()) };
        let Some(entry) = newest.filter(Stored::delete) else { return false };
        if entry.lane == Lane::Failed
            && let Some(mut problem) = Problem::lock_for_entry(entry.id)
        {
            problem.close(Problem::OBSOLETE);
        }
        if entry.kind.is_event() && entry.attempts > 0 {
            Entry::new(EntryKind::Wake, entry.workflow_id, entry.scope_id, &entry.key).add();
        }
        true
    }

    pub fn move_to(&mut self, lane: Lane, run_at: Timestamp) {
        (self.lane, self.run_at, self.queued_at) = (lane, run_at, now());
        self.announce();
        self.save();
    }
}
