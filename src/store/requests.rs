//! A pause, stop or deletion is in force from its commit, though it may have to wait for the instance, or
//! still be on its way down from an ancestor.

use super::{Entry, EntryKind, Instance, Status};
use crate::pg::{Index, Sight, Stored, Vacancy, check_for_interrupts, record};

thread_local!(static VACANCY: Vacancy = const { Vacancy::unknown() });

/// Beyond this many ancestors, it is cheaper to ask first whether there is any request at all.
const LEVELS_WORTH_WALKING: usize = 8;
const REQUESTS: Index<Entry> = Index::named(c"agenda_requests").seeing(Sight::Latest);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Halt {
    Pause,
    /// Or a deletion.
    Stop,
}

impl Halt {
    pub fn status(self) -> &'static str {
        if self == Self::Pause { "pause_requested" } else { "stop_requested" }
    }
}

record! {
    /// An instance's place among its relatives, for reading only.
    view of c"instance": pub struct Link {
        pub id: i64,
        pub status: Status,
        pub parent_id: Option<i64>,
        pub loop_id: Option<i64>,
        pub item_no: Option<i32>,
    }
}

impl Link {
    fn by_id(id: i64) -> Option<Self> {
        Index::<Self>::named(c"instance_pkey")
            .seeing(Sight::Latest)
            .find(&[&id])
            .first()
            .map(Stored::into_row)
    }

    fn is_reached_by(&self, cascade: &Entry) -> bool {
        cascade.subject == self.loop_id && cascade.payload().get_integer("after") < self.item_no
    }
}

impl Entry {
    /// These are the kinds in the index of requests.
    pub(super) fn note_if_request(&self) {
        use EntryKind::*;
        if matches!(self.kind, Start | Pause | Resume | Stop | Delete | Cascade) {
            Vacancy::note_arrival();
        }
    }

    /// What a `Cascade` passes on.
    pub fn cascaded(&self) -> Option<EntryKind> {
        self.payload.as_ref()?.get_text("request")?.parse().ok()
    }

    /// For a pause or a resume: whether a caller has asked for it, and not the instance's parent.
    pub fn is_by_name(&self) -> bool {
        self.caller.is_some()
    }
}

/// What is asked of one instance, and is being passed on from it to `child`.
fn waiting_at(id: i64, child: Option<&Link>, hears: impl Fn(&Entry, EntryKind) -> bool) -> Option<Halt> {
    let (mut is_stopped, mut is_paused, mut has_own_pause) = (false, false, false);
    REQUESTS.find(&[&id]).for_each(|entry| {
        let request = match entry.kind {
            EntryKind::Cascade => child.filter(|it| it.is_reached_by(&entry)).and_then(|_| entry.cascaded()),
            kind => Some(kind),
        };
        match (request.filter(|&request| hears(&entry, request)), entry.is_by_name()) {
            (Some(EntryKind::Stop | EntryKind::Delete), _) => is_stopped = true,
            (Some(EntryKind::Pause), true) => has_own_pause = true,
            (Some(EntryKind::Pause), false) => is_paused = true,
            (Some(EntryKind::Resume), true) => (is_paused, has_own_pause) = (false, false),
            (Some(EntryKind::Resume), false) => is_paused = false,
            _ => {}
        }
    });
    is_stopped.then_some(Halt::Stop).or((is_paused || has_own_pause).then_some(Halt::Pause))
}

fn halt_of(mut link: Link) -> Option<Halt> {
    if VACANCY.with(|vacancy| vacancy.holds_for(&REQUESTS)) {
        return None;
    }
    // Only a deletion goes through an instance that has ended.
    let mut is_past_an_end = link.status == Status::Completed;
    let mut halt = waiting_at(link.id, None, |_, request| !is_past_an_end || request == EntryKind::Delete);
    for level in 0.. {
        check_for_interrupts();
        let Some(parent_id) = link.parent_id.filter(|_| halt != Some(Halt::Stop)) else { break };
        if level == LEVELS_WORTH_WALKING && REQUESTS.find(&[]).first().is_none() {
            break;
        }
        let parent = Link::by_id(parent_id);
        let has_ended = parent.as_ref().is_none_or(|parent| parent.status == Status::Completed);
        halt = halt.max(waiting_at(parent_id, Some(&link), |entry, request| {
            request == EntryKind::Delete
                || !is_past_an_end && (!has_ended || entry.kind == EntryKind::Cascade)
        }));
        let Some(parent) = parent else { break };
        (link, is_past_an_end) = (parent, is_past_an_end || has_ended);
    }
    halt
}

impl Instance {
    /// The request in force that its stored status does not show yet.
    pub fn halt(&self) -> Option<Halt> {
        let &Self { id, status, parent_id, loop_id, item_no, .. } = self;
        halt_of(Link { id, status, parent_id, loop_id, item_no })
    }

    pub fn halt_by_id(id: i64) -> Option<Halt> {
        halt_of(Link::by_id(id)?)
    }

    pub fn may_step(&self) -> bool {
        self.status == Status::Running && self.halt().is_none()
    }

    /// Why it takes no step, as a status.
    pub fn status_in_force(&self) -> &'static str {
        self.halt().filter(|_| self.is_live()).map_or(self.status.into(), Halt::status)
    }
}
