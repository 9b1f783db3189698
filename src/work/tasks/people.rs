//! Whom a task is for. A name that is a database role means its members, and any other an application's user.

use std::rc::Rc;

use crate::catalog::Object;
use crate::clock::is_simulating;
use crate::pg::{EpochCache, Result, Role, error, rows};
use crate::settings::actor;
use crate::store::{Task, TaskStatus};

/// Its own name, and those of the roles that it has been granted and inherits from.
fn memberships(role: Role) -> Rc<[String]> {
    thread_local!(static KNOWN: EpochCache<Vec<(Role, Rc<[String]>)>> = EpochCache::default());
    let query = "with recursive granted (id) as (
                     select $1::oid union select roleid from pg_auth_members join granted on member = id)
                 select pg_get_userbyid(id)::text collate \"default\" from granted where pg_has_role($1::oid, id, 'usage')";
    let look_up =
        || rows(query, &[&i64::from(role.number())], |row| row.next()).unwrap_or_else(|it| it.unwind());
    KNOWN.with(|known| known.get(role, || look_up().into()))
}

pub struct Caller {
    role: Role,
    role_name: String,
    /// The application's users that it has named.
    users: Vec<String>,
    /// Set if `role` is only played by a script.
    real: Option<Box<Caller>>,
}

impl Caller {
    /// A claim also names its worker.
    pub fn current(worker: Option<&str>) -> Self {
        let users: Vec<_> = worker.map(str::to_owned).into_iter().chain(actor()).collect();
        let of = |role: Role, real| Self { role, role_name: role.name(), users: users.clone(), real };
        let real = of(Role::current(), None);
        // A script cannot connect as another role, so its actor can be one.
        match is_simulating().then(|| Role::named(&actor()?)).flatten() {
            Some(played) => of(played, Some(Box::new(real))),
            None => real,
        }
    }

    /// Who it really is, if it plays a role.
    pub fn real(&self) -> Option<&Self> {
        self.real.as_deref()
    }

    /// Anyone can play any role, so that counts only for the tasks of stand-ins.
    fn real_for(&self, task: &Task) -> Option<&Self> {
        self.real().filter(|_| !Object::peek(task.scope_id).is_some_and(|scope| scope.is_stand_in))
    }

    pub fn has_named_a_user(&self) -> bool {
        !self.users.is_empty()
    }

    /// Whether it is a member of that role, or has named that user.
    pub fn is(&self, name: &str) -> bool {
        Role::named(name)
            .map_or_else(|| self.users.iter().any(|it| it == name), |role| self.role.acts_as(role))
    }

    /// Those whose tasks it may claim, with the name for anyone first.
    pub fn names(&self) -> Vec<String> {
        let mut names = vec![Task::ANYONE.to_owned()];
        for name in self.users.iter().filter(|name| self.is(name)).chain(memberships(self.role).iter()) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    fn is_excluded_from(&self, task: &Task) -> bool {
        task.excluded.iter().flatten().any(|name| *name == self.role_name || self.users.contains(name))
    }

    /// Whether it may claim, complete or fail the task without a token.
    pub fn may_do(&self, task: &Task) -> bool {
        self.objection(task).is_none()
    }

    pub fn require(&self, task: &Task) -> Result<()> {
        let Some((fault, hint)) = self.objection(task) else { return Ok(()) };
        Err(error!(NO_RIGHT, "task {} {fault}", task.id).with_hint(hint))
    }

    /// What is said of the task if it may not do it, and a hint.
    pub fn objection(&self, task: &Task) -> Option<(String, &'static str)> {
        const NAME_ONE: &str = "An application names its user in the setting workflow_engine.actor.";
        if let Some(real) = self.real_for(task) {
            return real.objection(task);
        }
        let is_user = |name: &String| Role::named(name).is_none();
        let (assignee, is_nameless) = (&task.assignee, !self.has_named_a_user());
        if self.is_excluded_from(task) {
            return Some(("excludes the caller".to_owned(), "Someone else must do it."));
        }
        if is_nameless && task.excluded.iter().flatten().any(is_user) {
            return Some(("excludes a user, and the caller has named none".to_owned(), NAME_ONE));
        }
        if assignee != Task::ANYONE {
            // One who names no user may stand in for any of the application's.
            let stands_in =
                is_nameless && is_user(assignee) && task.candidates.is_none() && task.excluded.is_none();
            let hint = "Its assignee or an operator can pass it on with wf_assign_task.";
            return (!stands_in && !self.is(assignee))
                .then(|| (format!("is assigned to \"{assignee}\""), hint));
        }
        let hint =
            if is_nameless { NAME_ONE } else { "An operator can give it to another with wf_assign_task." };
        (!task.candidates.as_ref()?.iter().any(|name| self.is(name)))
            .then(|| ("is only for its candidates".to_owned(), hint))
    }

    /// Whether it may make that change without the privilege `operate`.
    pub fn may_assign(&self, task: &Task, assignee: Option<&str>) -> bool {
        if let Some(real) = self.real_for(task) {
            return real.may_assign(task, assignee);
        }
        let is_own_affair = match &*task.assignee {
            Task::ANYONE => task.status != TaskStatus::Claimed && assignee.is_none_or(|name| self.is(name)),
            present => self.is(present),
        };
        let stands_for = |name: &str, candidate: &str| {
            let is_member = Role::named(name)
                .zip(Role::named(candidate))
                .is_some_and(|(role, group)| role.acts_as(group));
            name == candidate
                || is_member
                || self.users.iter().any(|it| it == name) && self.is(name) && self.is(candidate)
        };
        let fits =
            |(name, candidates): (&str, &Vec<String>)| candidates.iter().any(|it| stands_for(name, it));
        is_own_affair
            && !self.is_excluded_from(task)
            && assignee.zip(task.candidates.as_ref()).is_none_or(fits)
    }
}

pub fn is_excluded(task: &Task, name: &str) -> bool {
    task.excluded.iter().flatten().any(|it| it == name)
}

/// Why nobody could do it.
pub fn lack_of_people(task: &Task) -> Option<&'static str> {
    // A role's members are not excluded with it.
    let is_out = |name: &String| {
        is_excluded(task, name) && Role::named(name).is_none_or(|role| role.can_log_in() == Some(true))
    };
    match &task.candidates {
        _ if task.assignee != Task::ANYONE => {
            is_out(&task.assignee).then_some("the task's assignee is excluded")
        }
        Some(names) if names.is_empty() => Some("the task has no candidates"),
        Some(names) => names.iter().all(is_out).then_some("all of the task's candidates are excluded"),
        None => None,
    }
}
