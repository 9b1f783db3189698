//! A pause, stop or deletion is in force from its commit, though it may have to wait for the instance, or
//! still be on its way down from an ancestor.

use std::fmt;

use super::agenda::NO_REQUESTS;
use super::{Entry, EntryKind, Instance, InstanceId, Lane, LoopId, Purpose, Request, Status};
use crate::pg::{Index, Sight, Stored, Word, check_for_interrupts, record};

/// Beyond this many ancestors, it is cheaper to ask first whether there is any request at all.
const LEVELS_WORTH_WALKING: usize = 8;
const REQUESTS: Index<Entry> = Index::named(c"agenda_requests");
const LATEST_REQUESTS: Index<Entry> = REQUESTS.seeing(Sight::Latest);

record! {
    /// An instance's place among its relatives.
    view of c"instance": pub struct Link {
        pub id: InstanceId,
        pub status: Status,
        pub parent_id: Option<InstanceId>,
        pub loop_id: Option<LoopId>,
        pub item_no: Option<i32>,
    }
}

impl Link {
    fn by_id(id: InstanceId) -> Option<Self> {
        Index::<Self>::named(c"instance_pkey")
            .seeing(Sight::Latest)
            .find(&[&id])
            .first()
            .map(Stored::into_row)
    }

    /// What an entry of its parent's is passing on to it.
    fn request_in(&self, entry: &Entry) -> Option<Request> {
        let Purpose::Cascade(loop_id, cascade) = entry.purpose() else { return None };
        (Some(loop_id) == self.loop_id && Some(cascade.after) < self.item_no).then_some(cascade.request)
    }
}

/// The pause or stop that is asked of one instance, or is being passed on from it to `child`.
fn waiting_at(
    id: InstanceId,
    child: Option<&Link>,
    hears: impl Fn(&Entry, Request) -> bool,
) -> Option<Request> {
    let (mut is_stopped, mut is_paused, mut has_own_pause) = (false, false, false);
    LATEST_REQUESTS.find(&[&id]).for_each(|entry| {
        let request = entry.kind.request().or_else(|| child?.request_in(&entry));
        // One without a caller has come from the parent.
        match (request.filter(|&request| hears(&entry, request)), entry.caller.is_some()) {
            (Some(Request::Stop | Request::Delete), _) => is_stopped = true,
            (Some(Request::Pause), true) => has_own_pause = true,
            (Some(Request::Pause), false) => is_paused = true,
            (Some(Request::Resume), true) => (is_paused, has_own_pause) = (false, false),
            (Some(Request::Resume), false) => is_paused = false,
            (Some(Request::Start) | None, _) => {}
        }
    });
    is_stopped.then_some(Request::Stop).or((is_paused || has_own_pause).then_some(Request::Pause))
}

/// Usually no instance has a request, and then nothing need be read.
fn is_known_empty(requests: &Index<Entry>) -> bool {
    NO_REQUESTS.with(|vacancy| vacancy.holds_for("", &requests.find(&[])))
}

fn halt_of(link: impl FnOnce() -> Option<Link>) -> Option<Request> {
    if is_known_empty(&LATEST_REQUESTS) {
        return None;
    }
    let mut link = link()?;
    // Only a deletion goes through an instance that has ended.
    let mut is_past_an_end = link.status == Status::Completed;
    let mut halt = waiting_at(link.id, None, |_, request| !is_past_an_end || request == Request::Delete);
    for level in 0.. {
        check_for_interrupts();
        let Some(parent_id) = link.parent_id.filter(|_| halt != Some(Request::Stop)) else { break };
        if level == LEVELS_WORTH_WALKING && LATEST_REQUESTS.find(&[]).first().is_none() {
            break;
        }
        let parent = Link::by_id(parent_id);
        let has_ended = parent.as_ref().is_none_or(|parent| parent.status == Status::Completed);
        halt = halt.max(waiting_at(parent_id, Some(&link), |entry, request| {
            request == Request::Delete || !is_past_an_end && (!has_ended || entry.kind == EntryKind::Cascade)
        }));
        let Some(parent) = parent else { break };
        (link, is_past_an_end) = (parent, is_past_an_end || has_ended);
    }
    halt
}

impl Instance {
    /// The request in force that its stored status does not show yet.
    pub fn halt(&self) -> Option<Request> {
        let &Self { id, status, parent_id, loop_id, item_no, .. } = self;
        halt_of(|| Some(Link { id, status, parent_id, loop_id, item_no }))
    }

    pub fn halt_by_id(id: InstanceId) -> Option<Request> {
        halt_of(|| Link::by_id(id))
    }

    pub fn may_step(&self) -> bool {
        self.status == Status::Running && self.halt().is_none()
    }

    /// Why it takes no step.
    pub fn status_in_force(&self) -> ShownStatus {
        ShownStatus(self.status, self.halt().filter(|_| self.is_live()))
    }

    /// Its own requests that wait or have failed, oldest first.
    pub fn requests(&self) -> Vec<Stored<Entry>> {
        if is_known_empty(&REQUESTS) {
            return Vec::new();
        }
        let mut entries = Entry::in_lane(self.workflow_id, &self.key, Lane::Request);
        entries.extend(Entry::BY_KEY.find(&[&self.workflow_id, &self.key]).above(&Lane::Held).all());
        entries.retain(|it| {
            it.kind.request().is_some_and(|it| it != Request::Delete) && it.instance_id == Some(self.id)
        });
        entries.sort_by_key(|entry| entry.id);
        entries
    }

    /// `wf_instances` has the same rule.
    pub fn shown_status(&self) -> ShownStatus {
        let entries = if self.status == Status::Completed { Vec::new() } else { self.requests() };
        let requests = entries.iter().filter_map(|entry| entry.kind.request());
        ShownStatus(self.status, requests.max_by_key(|&request| request == Request::Stop))
    }
}

/// The stored status, and the request that is shown instead.
#[derive(Clone, Copy)]
pub struct ShownStatus(pub Status, pub Option<Request>);

impl fmt::Display for ShownStatus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            Some(request) => write!(out, "{}_requested", request.word()),
            None => out.write_str(self.0.word()),
        }
    }
}
