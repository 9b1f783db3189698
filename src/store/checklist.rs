//! Loops' checklists, one for each time that a loop begins, and their items. Only the holder of the parent's lock writes them.

use super::{InstanceId, LoopId};
use crate::pg::{Index, Jsonb, Locked, Stored, Table, object, record, words};

words! {
    #[derive(Default)]
    pub enum LoopStatus {
        /// Its join has not ended, so items are added to this checklist.
        #[default]
        Open,
        /// Its join has failed, and its state has not been left.
        Failed,
        /// Its children go on.
        Left,
        /// Its unfinished items are cancelled, though a cascade may not have reached them yet.
        Stopped,
    }
}

words! {
    pub enum ItemStatus {
        Waiting,
        Created,
        Finished,
        Failed,
        Cancelled,
    }
}

record! {
    #[derive(Default)]
    c"loop": pub struct Loop {
        pub id: LoopId,
        pub instance_id: InstanceId,
        pub round: i32,
        pub last_item_no: i32,
        /// No earlier item is waiting.
        pub next_item_no: i32,
        pub waiting: i32,
        pub created: i32,
        pub finished: i32,
        pub failed: i32,
        pub cancelled: i32,
        pub started: i32,
        /// An entry that creates the next child is on the agenda.
        pub is_creating: bool,
        pub name: String,
        pub status: LoopStatus,
        /// The state whose join is waiting for it.
        pub joined_by: Option<String>,
        pub abort_reason: Option<String>,
        /// The final state and the output of the child that has made it fail.
        pub abort_code: Option<String>,
        pub abort_details: Option<Jsonb>,
    }
}

impl Loop {
    const BY_ID: Index<Self> = Index::named(c"loop_pkey");
    const BY_NAME: Index<Self> = Index::named(c"loop_by_name");

    pub fn begin(instance_id: InstanceId, name: &str, previous: Option<&Self>) -> Locked<Self> {
        let (round, last_item_no) = previous.map_or((0, 0), |it| (it.round, it.last_item_no));
        let new = Self {
            id: LoopId::next(),
            instance_id,
            round: round + 1,
            last_item_no,
            next_item_no: last_item_no + 1,
            name: name.to_owned(),
            status: LoopStatus::Open,
            ..Default::default()
        };
        new.insert()
    }

    pub fn by_id(id: LoopId) -> Option<Stored<Self>> {
        Self::BY_ID.find(&[&id]).first()
    }

    pub fn lock_by_id(id: LoopId) -> Option<Locked<Self>> {
        Self::last_written().filter(|it| it.id == id).or_else(|| Self::BY_ID.find(&[&id]).lock())
    }

    pub fn last_named(instance_id: InstanceId, name: &str) -> Option<Stored<Self>> {
        Self::BY_NAME.find(&[&instance_id, &name]).backward().first()
    }

    pub fn of(instance_id: InstanceId) -> Vec<Stored<Self>> {
        Self::BY_NAME.find(&[&instance_id]).all()
    }

    pub fn count_of(&mut self, status: ItemStatus) -> &mut i32 {
        match status {
            ItemStatus::Waiting => &mut self.waiting,
            ItemStatus::Created => &mut self.created,
            ItemStatus::Finished => &mut self.finished,
            ItemStatus::Failed => &mut self.failed,
            ItemStatus::Cancelled => &mut self.cancelled,
        }
    }

    /// Saves the item. The loop is still to be saved.
    pub fn set_status(&mut self, item: &mut Locked<Item>, status: ItemStatus) {
        *self.count_of(item.status) -= 1;
        *self.count_of(status) += 1;
        item.status = status;
        item.save();
    }

    pub fn note_created(&mut self, item: &mut Locked<Item>, child_id: InstanceId) {
        item.child_id = Some(child_id);
        self.started += 1;
        self.set_status(item, ItemStatus::Created);
    }

    pub fn may_create(&self) -> bool {
        self.status != LoopStatus::Stopped && self.abort_reason.is_none()
    }

    pub fn total(&self) -> i32 {
        self.waiting + self.created + self.finished + self.failed + self.cancelled
    }

    /// `wf.loop`.
    pub fn counts(&self) -> Jsonb {
        let counts = object! {
            "total" => self.total(),
            "started" => self.started,
            "waiting" => self.waiting,
            "created" => self.created,
            "finished" => self.finished,
            "failed" => self.failed,
            "cancelled" => self.cancelled,
        };
        counts.build()
    }
}

record! {
    c"item": pub struct Item {
        pub loop_id: LoopId,
        pub child_id: Option<InstanceId>,
        pub item_no: i32,
        pub concurrency: Option<i32>,
        pub aborts_on_error: bool,
        pub status: ItemStatus,
        pub workflow: String,
        pub code: String,
        pub item: Jsonb,
        /// None if it is `item`.
        pub input: Option<Jsonb>,
        pub output: Option<Jsonb>,
        pub error: Option<String>,
    }
}

impl Item {
    pub const BY_NUMBER: Index<Self> = Index::named(c"item_pkey");

    pub fn find(loop_id: LoopId, item_no: i32) -> Option<Stored<Self>> {
        Self::BY_NUMBER.find(&[&loop_id, &item_no]).first()
    }

    pub fn lock_by_number(loop_id: LoopId, item_no: i32) -> Option<Locked<Self>> {
        Self::BY_NUMBER.find(&[&loop_id, &item_no]).lock()
    }

    pub fn next_waiting(checklist: &Loop) -> Option<Stored<Self>> {
        let is_waiting = |item: Stored<Self>| (item.status == ItemStatus::Waiting).then_some(item);
        Self::BY_NUMBER.find(&[&checklist.id]).above(&(checklist.next_item_no - 1)).find_map(is_waiting)
    }
}
