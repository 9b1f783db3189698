//! The problem flows that come with the extension.

use std::rc::Rc;

use workflow_core::definition::FailureKind;

use super::Object;
use super::define::Source;
use crate::pg::{Result, Table};
use crate::store::{ObjectId, ObjectKind, ObjectRow};

/// Their ids are -1, -2 and -3 in every database, so that a dump can leave them out.
const FLOWS: [(&str, &str); 3] = [
    ("flow_problems", include_str!("flows/flow_problems.yaml")),
    ("connection_problem", include_str!("flows/connection_problem.yaml")),
    ("stage_problems", include_str!("flows/stage_problems.yaml")),
];

pub fn install_built_in_flows() {
    for ((name, source), number) in FLOWS.into_iter().zip(1..) {
        let id = ObjectId(-number);
        ObjectRow {
            id,
            kind: ObjectKind::Workflow,
            name: name.to_owned(),
            version: 1,
            priority: 0,
            owner_name: None,
            was_passed_to_superuser: false,
            simulation: 0,
        }
        .insert();
        Source::plain(source).store(id, 1, None);
    }
}

/// The flow for a kind of failure, and its queue.
pub fn built_in_flow(kind: FailureKind) -> Result<(Rc<Object>, &'static str)> {
    let (id, queue) = match kind {
        FailureKind::ResourceUnavailable => (-2, "incomplete_connections"),
        FailureKind::StateMissing => (-3, "flow_problems"),
        _ => (-1, "flow_problems"),
    };
    Ok((Object::by_id(ObjectId(id))?, queue))
}
