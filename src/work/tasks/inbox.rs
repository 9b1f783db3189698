//! The ready tasks that the caller may complete. They are found as claims find theirs, so others' cost nothing.

use std::collections::BTreeSet;

use super::backlogs::{Scopes, Walk};
use super::people::Caller;
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{Lead, Record, Role, check_for_interrupts};
use crate::store::{Front, Privilege, Task};

/// The values that the next column of an index has, above the empty one.
fn distinct<T: Record>(
    scan: impl Fn(&String) -> Option<Lead<T, String>>,
    column: fn(&T) -> &String,
) -> Vec<String> {
    let after = |value: &String| scan(value).map(|lead| lead.or_of_row(|row| column(row).clone()));
    std::iter::successors(after(&String::new()), after).inspect(|_| check_for_interrupts()).collect()
}

fn queues() -> BTreeSet<String> {
    let plain =
        distinct(|last| Task::BY_QUEUE.find(&[]).above(last).lead(|it| it.next()), |task| &task.queue);
    let lined =
        distinct(|last| Front::IN_ORDER.find(&[]).above(last).lead(|it| it.next()), |front| &front.queue);
    plain.into_iter().chain(lined).collect()
}

fn names_in_lines(queue: &str, is_candidate: bool) -> Vec<String> {
    distinct(
        |last| Front::IN_ORDER.find(&[&queue, &is_candidate]).above(last).lead(|it| it.next()),
        |front| &front.name,
    )
}

fn assignees(queue: &str) -> BTreeSet<String> {
    let plain = distinct(
        |last| Task::BY_QUEUE.find(&[&queue]).above(last).lead(|it| it.next()),
        |task| &task.assignee,
    );
    plain.into_iter().chain(names_in_lines(queue, false)).collect()
}

pub fn for_each(mut visit: impl FnMut(&Task)) {
    let caller = Caller::current(None);
    let Some(real) = caller.real() else { return for_each_of(&caller, |_| true, visit) };
    for_each_of(&caller, |scope| scope.is_stand_in, &mut visit);
    for_each_of(real, |scope| !scope.is_stand_in, visit);
}

fn for_each_of(caller: &Caller, is_wanted: fn(&Object) -> bool, mut visit: impl FnMut(&Task)) {
    let is_everyone = Role::current().is_superuser();
    let (own, is_nameless) = (caller.names(), !caller.has_named_a_user());
    let serves = |id| {
        Object::peek(id)
            .is_some_and(|scope| is_wanted(&scope) && scope.allows(Role::current(), Privilege::Work))
    };
    let stands_in = |name: &String| {
        !own.contains(name) && if Role::named(name).is_some() { is_everyone } else { is_nameless }
    };
    for queue in queues() {
        let (mut assigned, mut offered) = (own.clone(), own[1..].to_vec());
        if is_everyone || is_nameless {
            assigned.extend(assignees(&queue).into_iter().filter(stands_in));
        }
        if is_everyone {
            offered.extend(
                names_in_lines(&queue, true)
                    .into_iter()
                    .filter(|name| !own.contains(name) && caller.is(name)),
            );
        }
        let mut walk =
            Walk::new(&queue, [&assigned, &offered], Scopes { serves: &serves, among: None }, clock(), None);
        std::iter::from_fn(|| walk.next(usize::MAX))
            .filter(|task| caller.may_do(task))
            .for_each(|task| visit(&task));
    }
}

/// Why the task is not for the caller, as in "is only for its candidates".
pub fn objection_to(task: &Task) -> Option<String> {
    Caller::current(None).objection(task).map(|it| it.0)
}
