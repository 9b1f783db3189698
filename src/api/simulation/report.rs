//! The row that an item of a script gives.

use std::collections::BTreeSet;

use super::waits::{next_entry_at, open_dummies, open_tasks, problems};
use crate::catalog::Object;
use crate::clock::now;
use crate::pg::{Json, Jsonb, Result, Rows, object, rows};
use crate::store::{Instance, ObjectId, ProblemId, Status};

const MOST_LISTED: usize = 100;

pub struct Report<'a> {
    workflow_id: ObjectId,
    key: &'a str,
    last_entry_no: i64,
    /// Those that earlier items have opened.
    known_problems: BTreeSet<ProblemId>,
}

impl<'a> Report<'a> {
    pub fn new(workflow_id: ObjectId, key: &'a str) -> Self {
        Self { workflow_id, key, last_entry_no: 0, known_problems: BTreeSet::new() }
    }

    pub fn push(&mut self, result: &Rows, item_no: i32, refusal: Option<String>) -> Result<()> {
        let instance = Instance::newest(self.workflow_id, self.key).filter(|it| it.status != Status::Awaited);
        let history = instance.as_ref().map(|it| self.new_history(it)).transpose()?.unwrap_or_default();
        result.push(&[
            &item_no,
            &now(),
            &instance.as_ref().map(|it| it.shown_status().to_string()),
            &instance.as_ref().map(|it| it.states.clone()),
            &instance.as_ref().map(|it| it.data.clone()),
            &Json::Array(history.into_iter().map(Json::Built).collect()).build(),
            &refusal,
            &waits(&mut self.known_problems),
        ]);
        Ok(())
    }

    fn new_history(&mut self, instance: &Instance) -> Result<Vec<Jsonb>> {
        let query = "select to_jsonb(h) - 'instance_id' || jsonb_build_object('payload', coalesce(payload, '{}'))
                     from workflow_engine.history h where instance_id = $1 and entry_no > $2 order by entry_no";
        let after = std::mem::replace(&mut self.last_entry_no, instance.history_length);
        rows(query, &[&instance.id, &after], |row| row.next())
    }
}

fn waits(known_problems: &mut BTreeSet<ProblemId>) -> Jsonb {
    let name = |id| Object::peek(id).map(|it| it.name.clone());
    let tasks = open_tasks();
    let mut problems: Vec<_> = problems().into_iter().map(|it| (known_problems.insert(it.id), it)).collect();
    // A test must learn of each new one, even if it is over already or many are open.
    problems.retain(|(is_new, problem)| *is_new || problem.is_open());
    problems.sort_by_key(|(is_new, _)| !is_new);
    let tasks = tasks.iter().take(MOST_LISTED).map(|task| {
        object! {
            "workflow" => name(task.workflow_id),
            "key" => &task.key,
            "state" => task.shown_state(),
            "queue" => &task.queue,
            "title" => task.title.as_ref(),
            "input" => &task.input,
            "form" => task.form.as_ref(),
        }
    });
    let problems = problems.iter().take(MOST_LISTED).map(|(is_new, problem)| {
        object! {
            "workflow" => name(problem.workflow_id),
            "key" => &problem.key,
            "state" => problem.state.as_ref(),
            "kind" => problem.kind,
            "message" => &problem.message,
            "is_new" => *is_new,
            "is_open" => problem.is_open(),
        }
    });
    let joins: BTreeSet<_> = open_dummies().into_iter().map(|(state, _)| state).collect();
    let waits = object! {
        "tasks" => Json::Array(tasks.collect()),
        "children" => Json::Array(joins.into_iter().map(Json::from).collect()),
        "problems" => Json::Array(problems.collect()),
        "next_at" => next_entry_at(),
    };
    waits.build()
}
