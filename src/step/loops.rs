//! Adding items to a loop, and deciding its join.

use workflow_core::definition::{
    Creation, Expression, FailureKind, Items, Join, OnItemError, Spawn, Unfinished, WaitFor, Work, excerpt,
};
use workflow_core::statechart::{Configuration, StateId, done_event};

use super::run::Run;
use super::scope::Scope;
use super::{Cause, Created, Input, Live, NewInstance, create};
use crate::catalog::{Object, Workflow, check_key, check_object};
use crate::pg::{Code, Error, Jsonb, Result, Stored, Table, check_for_interrupts, in_scratch_memory, object};
use crate::store::{
    Entry, EntryKind, Instance, Item, ItemStatus, Lane, Loop, LoopStatus, ObjectKind, Privilege, Status,
    prompts,
};

enum Verdict {
    Waiting,
    Done,
    Failed(String),
}

impl Run<'_> {
    pub fn spawn(&mut self, spawn: &Spawn, at: &Configuration) -> Result<Stored<Loop>> {
        if self.patches.is_some() {
            // A job's round has come this far without the lock that the checklist needs.
            super::lock_for_round(self.instance.id)?;
        }
        let child = Object::named(ObjectKind::Workflow, &spawn.workflow)?;
        child.require(self.workflow.owner(), Privilege::Start)?;
        if spawn.creation == Creation::Single && child.owner() != Some(self.workflow.owner()) {
            let message = format!(
                "\"transaction: single\" needs {child} to have the same owner as {}",
                self.workflow.object
            );
            return Err(
                Error::new(Code::NO_RIGHT, message).with_hint("Use \"transaction: each\".".to_owned())
            );
        }
        let mut round = self.open_round(&spawn.loop_name);
        let (scope, first) = (self.scope(at), round.last_item_no);
        let concurrency = scope.concurrency(spawn.concurrency)?;
        let mut add = |item| add_item(scope, (spawn, concurrency), &mut round, item);
        match &spawn.items {
            Items::One => add(Jsonb::empty_object())?,
            Items::ForEach(query) => scope.sql(*query)?.for_each(add)?,
            Items::Count(count) => {
                let sql = if let Expression::Sql(id) = count { Some(scope.sql(*id)?) } else { None };
                let count = scope.value(count)?;
                let wrong = || {
                    let shown =
                        sql.map_or_else(|| count.type_name().to_owned(), |_| excerpt(&count.to_string()));
                    let error =
                        Error::invalid(format!("count must be a whole number of 0 or more, not {shown}"));
                    sql.into_iter().fold(error, |error, sql| sql.discreet(error))
                };
                let count: u32 = count.as_text().and_then(|text| text.parse().ok()).ok_or_else(wrong)?;
                (0..count).try_for_each(|_| in_scratch_memory(|| add(Jsonb::empty_object())))?;
            }
        }
        if spawn.creation == Creation::Single {
            for item_no in first + 1..=round.last_item_no {
                let mut item = Item::find(round.id, item_no).expect("it has just been added");
                in_scratch_memory(|| {
                    let child_id = create_child(&child, self.instance, &mut item)?;
                    round.note_created(&mut item, child_id);
                    Ok(())
                })?;
            }
        }
        save_and_go_on(self.instance, &mut round);
        Ok(round)
    }

    fn open_round(&mut self, name: &str) -> Stored<Loop> {
        self.instance.has_loops = true;
        match Loop::last_round(self.instance.id, name) {
            Some(round) if matches!(round.status, LoopStatus::Open | LoopStatus::Failed) => round,
            last => Loop::begin(self.instance.id, name, last.as_deref()),
        }
    }

    pub fn begin_join(&mut self, state: StateId, join: &Join, at: &Configuration) -> Result<()> {
        let mut round = match &join.spawn {
            Some(spawn) => self.spawn(spawn, at)?,
            None => self.open_round(&join.loop_name),
        };
        round.joined_by = Some(self.workflow.chart[state].name.to_string());
        match verdict(self.scope(at), join, &round)? {
            Verdict::Done => {
                self.raise(done_event(&self.workflow.chart[state].name).into(), round.counts())?;
                end_join(self.instance, &mut round, join.unfinished);
            }
            Verdict::Failed(cause) => fail_join(self.instance, &mut round, &cause),
            Verdict::Waiting => round.save(),
        }
        Ok(())
    }
}

fn add_item(
    scope: Scope,
    (spawn, concurrency): (&Spawn, Option<i32>),
    round: &mut Loop,
    value: Jsonb,
) -> Result<()> {
    check_for_interrupts();
    let too_many = || Error::new(Code::LIMIT, format!("loop \"{}\" has too many items", round.name));
    let item_no = round.last_item_no.checked_add(1).filter(|&next| next < i32::MAX).ok_or_else(too_many)?;
    let mut item = Item {
        loop_id: round.id,
        child_id: None,
        item_no,
        concurrency,
        aborts_on_error: spawn.on_item_error == OnItemError::Abort,
        status: ItemStatus::Waiting,
        workflow: spawn.workflow.clone(),
        code: format!("{}/{}/{}/{item_no}", scope.workflow.object.name, scope.instance.key, round.name),
        item: value,
        input: None,
        output: None,
        error: None,
    };
    if let Some(code) = (Scope { item: Some(&item), ..scope }).text(spawn.code.as_ref())? {
        item.code = code;
    }
    item.input = (Scope { item: Some(&item), ..scope }).optional(spawn.input.as_ref())?;
    item.insert();
    (round.last_item_no, round.waiting) = (item_no, round.waiting + 1);
    Ok(())
}

/// A default key may still be held by the child of an earlier instance that had the parent's key.
fn avoid_earlier_child(object: &Object, parent: &Instance, item: &mut Item) {
    let is_default = item.code.contains(&format!("/{}/", parent.key))
        && item.code.ends_with(&format!("/{}", item.item_no));
    let is_earlier = |holder: Stored<Instance>| {
        holder.status != Status::Completed && holder.parent_id.is_some_and(|id| id != parent.id)
    };
    if is_default && Instance::newest(object.id, &item.code).is_some_and(is_earlier) {
        item.code = format!("{}/{}", item.code, parent.id);
    }
}

/// Creates and starts an item's child, and returns its id.
pub fn create_child(object: &std::rc::Rc<Object>, parent: &Instance, item: &mut Item) -> Result<i64> {
    avoid_earlier_child(object, parent, item);
    let item = &*item;
    let data = item.input.clone().unwrap_or_else(|| item.item.clone());
    check_key("code", &item.code)?;
    check_object("a child's input", &data)?;
    let new = NewInstance {
        parent: Some((parent, item)),
        ..NewInstance::new(Workflow::newest(object)?, &item.code, data)
    };
    // An error goes to the parent, which knows nothing of these.
    let secrets = new.workflow.secrets(None)?;
    match create(new)? {
        Created::New(mut child) => {
            let cause = Cause { caller: None, ..Cause::call("start") };
            child.start(&cause).map_err(|error| error.reworded(&|text| secrets.mask(text)))?;
            Ok(child.id)
        }
        Created::Existing(existing) => Err(super::create::exists(object, &existing)),
    }
}

/// Saves the round, and sees to it that its next child will be created if there is room for it.
pub fn save_and_go_on(parent: &Instance, round: &mut Stored<Loop>) {
    let may_create = round.waiting > 0 && !round.is_creating && round.may_create();
    if may_create && let Some(next) = Item::next_waiting(round) {
        round.next_item_no = next.item_no;
        if next.concurrency.is_none_or(|most| round.created < most) {
            round.is_creating = true;
            Entry::for_instance(EntryKind::Spawn, parent).about(round.id).add();
        }
    }
    round.save();
}

fn verdict(scope: Scope, join: &Join, round: &Loop) -> Result<Verdict> {
    if let Some(until) = join.until
        && (Scope { counts: Some(&round.counts()), ..scope }).holds(until)?
    {
        return Ok(Verdict::Done);
    }
    let is_over = round.waiting == 0 && (join.wait_for == WaitFor::Created || round.created == 0);
    Ok(match &round.abort_reason {
        Some(reason) => Verdict::Failed(reason.clone()),
        None if !is_over => Verdict::Waiting,
        None if join.until.is_some() => {
            Verdict::Failed(format!("loop \"{}\" has ended, and \"until\" does not hold", round.name))
        }
        None => Verdict::Done,
    })
}

pub fn joined_round(parent: &Instance, join: &Join, state: &str) -> Option<Stored<Loop>> {
    Loop::last_round(parent.id, &join.loop_name).filter(|round| round.joined_by.as_deref() == Some(state))
}

pub fn end_join(parent: &Instance, round: &mut Stored<Loop>, unfinished: Unfinished) {
    round.joined_by = None;
    round.status = if unfinished == Unfinished::Stop { LoopStatus::Stopped } else { LoopStatus::Left };
    round.save();
    if unfinished == Unfinished::Stop {
        cascade(parent, round, EntryKind::Stop);
        let failed = round.is_creating.then(|| Entry::in_lane(parent.workflow_id, &parent.key, Lane::Failed));
        let is_creation =
            |entry: &Stored<Entry>| entry.kind == EntryKind::Spawn && entry.subject == Some(round.id);
        failed.into_iter().flatten().filter(is_creation).for_each(|entry| _ = entry.withdraw());
    }
}

/// Passes a request on to the round's children, in batches.
pub fn cascade(parent: &Instance, round: &Loop, request: EntryKind) {
    if round.created > 0 || round.is_creating || request == EntryKind::Delete {
        let entry = Entry::for_instance(EntryKind::Cascade, parent).about(round.id);
        prompts::soon(&entry.carrying(object! {"request" => request}.build()).add());
    }
}

/// All at once, for a parent that can leave no cascade behind.
pub fn delete_children(loop_id: i64) {
    Item::BY_NUMBER.find(&[&loop_id]).for_each(|item| {
        item.delete();
        Instance::made_for(&item)
            .iter()
            .for_each(|child| _ = Entry::for_instance(EntryKind::Delete, child).add_unless_dropped());
    });
}

fn fail_join(parent: &Instance, round: &mut Stored<Loop>, cause: &str) {
    round.status = LoopStatus::Failed;
    round.save();
    let failure = object! {"kind" => FailureKind::SubprocessFailed, "message" => cause}.build();
    let entry = Entry::for_instance(EntryKind::Failure, parent)
        .owned_by(round.joined_by.as_deref().unwrap_or_default());
    prompts::soon(&entry.about(round.id).carrying(failure).add());
}

impl Live {
    fn join_of(&self, round: &Loop) -> Option<(StateId, &Join)> {
        let state = self.workflow.stored_state(round.joined_by.as_deref()?)?;
        match &self.workflow.duties(state).work {
            Some(Work::Join(join)) => Some((state, join)),
            _ => None,
        }
    }

    /// After a change to the round: leaves an entry if its join may have ended. A step of its own ends it,
    /// so that an error there does not undo a child.
    pub fn watch_join(&self, round: &Loop) {
        let Some((_, join)) = self.join_of(round).filter(|_| round.status == LoopStatus::Open) else {
            return;
        };
        let is_over = round.waiting == 0 && (join.wait_for == WaitFor::Created || round.created == 0);
        let state = round.joined_by.as_deref().unwrap_or_default();
        if (is_over || join.until.is_some() || round.abort_reason.is_some())
            && Entry::of_state(self.id, state).iter().all(|entry| entry.kind != EntryKind::Join)
        {
            prompts::soon(&Entry::for_instance(EntryKind::Join, self).owned_by(state).about(round.id).add());
        }
    }

    pub fn decide_join(&mut self, mut round: Stored<Loop>, cause: &Cause) -> Result<()> {
        let Some((state, join)) = self.join_of(&round).filter(|_| round.status == LoopStatus::Open) else {
            return Ok(());
        };
        let at = self.configuration()?;
        let scope =
            Scope { workflow: &self.workflow, instance: self, at: &at, cause, item: None, counts: None };
        let located = |error| super::run::locate(error, &self.workflow, &self.key, state, "until");
        match verdict(scope, join, &round).map_err(located)? {
            Verdict::Waiting => {}
            Verdict::Failed(cause) => fail_join(self, &mut round, &cause),
            Verdict::Done => self.complete_join(round, cause)?,
        }
        Ok(())
    }

    pub fn complete_join(&mut self, mut round: Stored<Loop>, cause: &Cause) -> Result<()> {
        let Some((state, join)) = self.join_of(&round) else { return Ok(()) };
        end_join(self, &mut round, join.unfinished);
        self.work_done(state, cause, round.counts(), Input::Event)
    }
}
