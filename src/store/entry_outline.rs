//! The agenda in the order of time, as those who run it see it.

use super::{EntryId, EntryKind, InstanceId, Lane, ObjectId, anchor_of};
use crate::pg::{FRONT, Index, Lead, Param, Position, Stored, Timestamp, record};

record! {
    /// What is needed to choose among entries.
    view of c"agenda": pub struct EntryOutline {
        pub id: EntryId,
        pub run_at: Timestamp,
        pub due_at: Timestamp,
        pub queued_at: Timestamp,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
        pub crashes: i16,
        pub lane: Lane,
        pub instance_id: Option<InstanceId>,
        pub sender_id: Option<InstanceId>,
        pub key: String,
        pub kind: EntryKind,
    }
}

impl EntryOutline {
    pub const BY_TIME: Index<Self> = Index::named(c"agenda_by_time");

    pub fn position(&self) -> Position {
        (self.run_at, self.id.0)
    }

    /// The first entry of each lane that is run, in every scope. Those due after `until` may be left out.
    pub fn heads(until: Timestamp) -> impl Iterator<Item = Self> {
        let lead_after = |scope_id: ObjectId| {
            Self::BY_TIME.find(&[]).above(&scope_id).lead(|entry| (entry.next(), entry.next()))
        };
        let next = move |lead: &Lead<Self, (ObjectId, Lane)>| {
            let (scope_id, lane) = match lead {
                Lead::Row(head) => (head.scope_id, head.lane),
                Lead::Hidden(queue) => *queue,
            };
            let in_scope = || {
                let equal: [&dyn Param; 1] = [&scope_id];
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
        std::iter::successors(lead_after(ObjectId(0)), next).filter_map(head_of).map(Stored::into_row)
    }

    fn first_in(scope_id: ObjectId, lane: Lane, until: Timestamp) -> Option<Stored<Self>> {
        // A restore writes rows without admitting them to their queues.
        match anchor_of(scope_id).is_some_and(|anchor| anchor.is_populated) {
            true => Self::BY_TIME.queue(&[&scope_id, &lane]).page(FRONT, until, 1).pop(),
            false => Self::BY_TIME.find(&[&scope_id, &lane]).up_to(&until).first(),
        }
    }
}
