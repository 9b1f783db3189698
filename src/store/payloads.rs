//! The parts of an agenda entry's purpose, and how each is stored.

use super::{
    Completion, EntryId, Failure, InstanceId, ItemStatus, LoopId, MemberStatus, ObjectId, ProblemId, RunId,
    TaskId,
};
use crate::pg::{Jsonb, object, stored_as, words};

words! {
    /// What can be asked of an instance. The index `agenda_requests` lists these kinds of entry, and cascades.
    #[derive(PartialOrd, Ord)]
    pub enum Request {
        Start,
        Pause,
        Resume,
        Stop,
        Delete,
    }
}

/// Only its entry's purpose tells what it is.
#[derive(Clone, Copy)]
pub struct Subject(pub(super) i64);

stored_as!(Subject: i64, |subject| subject.0, Subject);

pub(super) type Columns<'a> = (&'a mut Option<Subject>, &'a mut Option<Jsonb>);

/// Loading cannot fail. Under release 0.1 a retry could replace any payload, so missing values have defaults
/// that do nothing.
pub(super) trait Part {
    fn store(self, columns: &mut Columns);
    fn load(subject: i64, payload: &Jsonb) -> Self;
}

macro_rules! subjects {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Part for $type {
            fn store(self, columns: &mut Columns) {
                let to: fn(Self) -> i64 = $to;
                *columns.0 = Some(Subject(to(self)));
            }

            fn load(subject: i64, _: &Jsonb) -> Self {
                $from(subject)
            }
        }
    )*};
}

subjects! {
    usize: |number| number as i64, |number| number as usize;
    i32: i64::from, |number| number as i32;
    ObjectId: |id| id.0.into(), |id| ObjectId(id as i32);
    EntryId: |id| id.0, EntryId;
    TaskId: |id| id.0, TaskId;
    LoopId: |id| id.0, LoopId;
    ProblemId: |id| id.0, ProblemId;
    RunId: |id| id.0, RunId;
}

macro_rules! payloads {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty = $read:expr,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl Part for $name {
            fn store(self, columns: &mut Columns) {
                *columns.1 = Some(object! {$(stringify!($field) => self.$field),*}.build());
            }

            fn load(_: i64, payload: &Jsonb) -> Self {
                $(let $field: fn(&Jsonb, &str) -> $type = $read;)*
                Self { $($field: $field(payload, stringify!($field)),)* }
            }
        }
    )*};
}

payloads! {
    pub struct ItemNumber {
        item_no: i32 = number,
    }

    /// What has become of a child.
    pub struct ChildReport {
        item_no: i32 = number,
        child_id: Option<InstanceId> = |json, key| json.get_parsed(key).map(InstanceId),
        status: ItemStatus = |json, key| json.get_parsed(key).unwrap_or(ItemStatus::Waiting),
        completion: Option<Completion> = Jsonb::get_parsed,
        output: Option<Jsonb> = |json, key| json.get(key).filter(|output| !output.is_null()),
        /// The final state in which it has failed.
        code: Option<String> = Jsonb::get_text,
        error: Option<String> = Jsonb::get_text,
    }

    /// A request on its way to a loop's children.
    pub struct Cascade {
        request: Request = |json, key| json.get_parsed(key).unwrap_or(Request::Start),
        /// The last item that it has reached.
        after: i32 = number,
    }

    /// Those that were counted by this version of a calendar.
    pub struct StaleEntries {
        version: i32 = number,
        /// The last that has been reached.
        after: EntryId = |json, key| EntryId(json.get_parsed(key).unwrap_or(0)),
    }

    pub struct MemberStart {
        member_no: i32 = number,
        row_name: Option<String> = Jsonb::get_text,
    }

    /// What has become of a member.
    pub struct MemberOutcome {
        member_no: i32 = number,
        /// Its instance or its nested run.
        subject_id: Option<i64> = Jsonb::get_parsed,
        status: MemberStatus = |json, key| json.get_parsed(key).unwrap_or(MemberStatus::Failed),
        error: Option<String> = Jsonb::get_text,
    }
}

fn number(json: &Jsonb, key: &str) -> i32 {
    json.get_parsed(key).unwrap_or(0)
}

impl Part for Failure {
    fn store(self, columns: &mut Columns) {
        *columns.1 = Some(self.payload());
    }

    fn load(_: i64, payload: &Jsonb) -> Self {
        Self::from_payload(payload)
    }
}
