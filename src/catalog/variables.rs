//! The `wf.*` values that SQL in a definition can read.

use crate::pg::{Jsonb, Timestamp, Value, Variables};

macro_rules! variables {
    ($($variant:ident $name:literal: $type:ty,)*) => {
        #[derive(Clone, Copy, strum::FromRepr)]
        pub enum Variable { $($variant,)* }

        pub static VARIABLES: Variables = Variables { qualifier: "wf", list: &[$(($name, <$type>::TYPE)),*] };
    };
}

variables! {
    Workflow "workflow": String,
    Key "key": String,
    Event "event": String,
    Caller "caller": String,
    Actor "actor": String,
    Code "code": String,
    Data "data": Jsonb,
    Private "private": Jsonb,
    Params "params": Jsonb,
    Payload "payload": Jsonb,
    Item "item": Jsonb,
    Loop "loop": Jsonb,
    Id "id": i64,
    States "states": Vec<String>,
    Now "now": Timestamp,
    ItemNo "item_no": i32,
}

impl Variable {
    pub const OF_THE_EVENT: [Self; 4] = [Self::Event, Self::Payload, Self::Caller, Self::Actor];
}
