//! A type for each kind of id, with the sequence that counts it.

use std::hash::Hash;

use crate::pg::{Bell, Json, Sequence, stored_as};

macro_rules! ids {
    ($($name:ident($number:ty) from $sequence:literal,)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
        pub struct $name(pub $number);

        stored_as!($name: $number, |id| id.0, $name);

        impl $name {
            pub fn next() -> Self {
                Self(Sequence($sequence).next() as $number)
            }
        }

        impl From<$name> for Json<'_> {
            fn from(id: $name) -> Self {
                id.0.into()
            }
        }
    )*};
}

ids! {
    ObjectId(i32) from c"object_id",
    InstanceId(i64) from c"instance_id",
    EntryId(i64) from c"entry_id",
    TaskId(i64) from c"task_id",
    LoopId(i64) from c"loop_id",
    ProblemId(i64) from c"problem_id",
    SetAsideId(i64) from c"set_aside_id",
    RunId(i64) from c"run_id",
}

impl InstanceId {
    /// It rings when the instance has changed, or has a new problem.
    pub fn bell(self) -> Bell {
        Bell::of(self.0)
    }
}

impl ObjectId {
    pub fn is_built_in(self) -> bool {
        self.0 < 0
    }
}
