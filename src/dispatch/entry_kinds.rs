//! Every kind of agenda entry in one table: how it runs, how it fails, and what cancels or deletes it.

use crate::catalog::Object;
use crate::pg::{Result, Stored};
use crate::step::{Cause, Context, EndsWith, FollowUps, Hooks, Input, Live, Remedies, Rules, WhenHindered};
use crate::store::{Cascade, Entry, HistoryKind, ItemNumber, MemberStart, Purpose, Request, Status};
use crate::work::groups::group::Group;
use crate::work::groups::members;
use crate::work::jobs::running::run_round;
use crate::work::lifecycle::removal::{expire, forget, forget_attempts};
use crate::work::lifecycle::{completion, pausing, requests};
use crate::work::loops::{cascades, children, joins, spawning};
use crate::work::tasks::{detached, ends};
use crate::work::turn::{Progress, Turn, wake};
use crate::work::{compensation, events, held, lookups, owned, problems, recounting, results, timers};

type Handler = Box<dyn FnOnce(&Turn) -> Result<Progress>>;
type Sequel = Box<dyn FnOnce(&mut Live, &Entry) -> Result<()>>;
/// It is given the entry's instance if that is locked, and the cause.
type Fallback = Box<dyn FnOnce(&Turn, Option<&Live>, &str) -> Result<()>>;

pub struct Handling {
    run: Handler,
    pub rules: Rules,
    pub on_failure: OnFailure,
    pub on_drop: OnDrop,
}

/// What follows when an entry has failed and has no retry left.
pub enum OnFailure {
    /// `on_error` where that applies, or else a problem.
    Escalate,
    /// Likewise. If `on_error` or a skip then does away with the entry, this follows.
    EscalateThen(Sequel),
    /// Likewise, for the work of its state, whose kind decides the rest.
    EscalateWork,
    /// What it was to create has failed. Only an interruption opens a problem.
    Fail(Fallback),
    /// It never opens a problem.
    FallBack(Fallback),
    /// It is a group's, a lookup's or a calendar's, and `object_kinds.rs` decides.
    AsItsObject,
}

/// Before it is deleted with its object.
pub enum OnDrop {
    Nothing,
    /// Others are waiting for it. Only an entry in the lane of requests can have this.
    Tell(Fallback),
}

#[rustfmt::skip]
pub fn handling(entry: &Entry) -> Handling {
    use {EndsWith::*, OnDrop::*, OnFailure::*, Remedies::*, WhenHindered::*};

    let is_detached = entry.detached_task().is_some();
    let (task_waits, task_ends_with) = if is_detached { (WaitsIfSuspended, Deletion) } else { (Waits, Completion) };
    let row: (Handler, WhenHindered, OnFailure, Remedies, EndsWith, OnDrop) = match entry.purpose() {
        Purpose::Event | Purpose::Send | Purpose::Held => (
            Box::new(|turn| turn.take(|row| events::run(turn.cx, turn.entry, row))),
            Waits, Escalate, All, Nondelivery, Nothing),
        Purpose::Lapse(id) => (
            on_instance(move |live, _| held::lapse(live, id)),
            Runs, Escalate, All, Completion, Nothing),
        Purpose::Forget if entry.instance_id.is_none() => (
            once(|turn| forget_attempts(turn.entry)),
            Runs, Escalate, OnlyRetry, Purge, Nothing),
        Purpose::Forget => (on_instance(forget), Runs, Escalate, All, Completion, Nothing),
        Purpose::Timer(number) => (
            if_running(move |mut live, entry| timers::fire(&mut live, entry, number)),
            Waits, EscalateThen(Box::new(move |live, entry| timers::pass_over(live, entry, number))),
            All, Completion, Nothing),
        Purpose::Always => (
            if_running(|mut live, entry| live.step(&Cause::entry(HistoryKind::Always, entry), Input::Always).map(drop)),
            Waits, Escalate, All, Completion, Nothing),
        // It only stands for its problem.
        Purpose::Migrate(_) => (
            once(|_| Ok(())),
            Waits, Escalate, NoRetry, Completion, Nothing),

        Purpose::Start => (request(Request::Start), Waits, Escalate, NoSkip, Completion, Nothing),
        Purpose::Pause => (
            request(Request::Pause),
            Runs, EscalateThen(Box::new(|live, _| pausing::carry_on(live))), All, Completion, Nothing),
        Purpose::Resume => (request(Request::Resume), Runs, Escalate, All, Completion, Nothing),
        // Its exit actions are what fails.
        Purpose::Stop => (
            request(Request::Stop),
            Runs, EscalateThen(Box::new(|live, entry| live.abandon(&Cause::entry(HistoryKind::Stop, entry)))),
            NoStep, Completion, Nothing),
        Purpose::Delete => (request(Request::Delete), Runs, Escalate, OnlyRetry, Deletion, Nothing),
        Purpose::Expire => (on_instance(expire), Runs, Escalate, All, Completion, Nothing),
        Purpose::Wake => (
            once(wake),
            Runs, Escalate, All, Purge, Nothing),

        Purpose::Job => (Box::new(run_round), Waits, EscalateWork, All, Completion, Nothing),
        Purpose::Lease(id) => (
            of_task(entry, move |live, entry| ends::end_lease(&live, entry, id)),
            task_waits, Escalate, if is_detached { OnlyRetry } else { NoSkip }, task_ends_with, Nothing),
        Purpose::Timeout(id) => (
            of_task(entry, move |live, entry| ends::time_out(&live, entry, id)),
            task_waits, Escalate, All, task_ends_with, Nothing),
        Purpose::Notify(id) => (
            of_task(entry, move |_, _| ends::notify_ready(id)),
            task_waits, Escalate, All, task_ends_with, Nothing),
        // It is never run.
        Purpose::Due(_) => (once(|_| Ok(())), Runs, Escalate, All, task_ends_with, Nothing),
        Purpose::LateLease(id) => (
            on_instance(move |live, entry| ends::end_lease(&live, entry, id)),
            Runs, Escalate, OnlyRetry, Deletion, Nothing),
        Purpose::Failure(failure) if is_detached => (
            on_instance(move |live, entry| detached::open_problem(&live, entry.detached_task().expect("it is"), &failure)),
            Runs, Escalate, OnlyRetry, Deletion, Nothing),
        Purpose::Reoffer(id) => (
            on_instance(move |live, entry| detached::retry(&live, id, entry.payload.clone())),
            Runs, EscalateThen(Box::new(move |live, _| detached::skip(live, id))), RetryOrSkip, Deletion, Nothing),
        Purpose::Compensate => (if_running(compensation::go_on), Waits, EscalateWork, All, Completion, Nothing),
        Purpose::Assign => (on_instance(ends::record_assignment), Waits, Escalate, All, Completion, Nothing),
        Purpose::Result => (
            on_instance(|mut live, entry| results::run(&mut live, entry)),
            Waits, Escalate, NoSkip, Completion, Nothing),
        Purpose::Failure(failure) => (
            if_running(|live, entry| results::give_up(&live, entry, failure)),
            Waits, EscalateWork, All, Completion, Nothing),

        Purpose::Spawn(id) => (
            on_instance(move |live, _| children::create_next(&live, id)),
            Waits, Fail(notice(move |parent, cause| children::next_has_failed(parent, id, cause))),
            All, Deletion, Nothing),
        Purpose::Create(id, ItemNumber { item_no }) => {
            let fail = || notice(move |_, cause| children::creation_has_failed(id, item_no, cause));
            (once(move |turn| children::create_for_other_owner(turn, id, item_no)),
             Waits, Fail(fail()), All, Purge, Tell(fail()))
        }
        Purpose::Report(id, report) => (
            on_instance(move |live, _| children::take_reports(&live, id, report)),
            Waits, Escalate, NoSkip, Deletion, Nothing),
        Purpose::Join(id) => (
            if_running(move |mut live, entry| joins::decide(&mut live, entry, id)),
            Waits, Escalate, NoSkip, Completion, Nothing),
        Purpose::Cascade(id, cascade @ Cascade { request, .. }) => (
            once(move |turn| cascades::go_on(turn.cx, turn.entry, id, cascade)),
            Runs, Escalate, OnlyRetry, Purge,
            if request == Request::Delete { Tell(notice(move |_, _| cascades::delete_children(id))) } else { Nothing }),

        Purpose::Flow(id) => {
            let built_in = || -> Fallback { Box::new(move |turn, _, _| problems::fall_back_on_built_in_flow(turn, id)) };
            (once(move |turn| problems::start_own_flow(turn, id)),
             Waits, FallBack(built_in()), All, Purge, Tell(built_in()))
        }
        Purpose::Resolved(id) => (
            once(move |turn| problems::end_flow(turn, id)),
            Runs, FallBack(Box::new(move |turn, _, _| problems::abandon_flow(turn, id))),
            All, Completion, Nothing),

        Purpose::Schedule => (
            on_group(|mut group, entry| group.tick(entry)),
            Runs, AsItsObject, All, Purge, Nothing),
        Purpose::Member(id, start @ MemberStart { member_no, .. }) => {
            let fail = || notice(move |_, cause| members::start_has_failed(id, member_no, cause));
            (once(move |turn| members::start(turn, id, start)), Waits, Fail(fail()), All, Purge, Tell(fail()))
        }
        Purpose::Outcome(id, outcome) => (
            on_group(move |group, _| group.take_outcome(id, outcome)),
            Runs, AsItsObject, All, Purge, Nothing),
        Purpose::StopRun(id) => (
            on_group(move |group, _| group.stop_if_running(id)),
            Runs, AsItsObject, All, Purge, Nothing),
        Purpose::Refresh => (
            Box::new(|turn| lookups::refresh(&turn.object).map(|()| Progress::Ran)),
            Waits, AsItsObject, All, Purge, Nothing),

        Purpose::Redefined(version) => (
            once(move |turn| recounting::catch_up(turn, version)),
            Runs, AsItsObject, All, Purge, Nothing),
        Purpose::Recount(id, stale) => (
            once(move |turn| recounting::recount(turn, id, stale)),
            Runs, Escalate, OnlyRetry, Purge, Nothing),
        Purpose::Retime(id) => (
            once(move |_| recounting::retime(id)),
            Runs, Escalate, OnlyRetry, Completion, Nothing),
        Purpose::Prune => (
            on_group(|group, _| group.prune()),
            Runs, AsItsObject, All, Purge, Nothing),
        Purpose::Reschedule => (
            on_group(|group, _| group.reschedule()),
            Runs, AsItsObject, All, Purge, Nothing),
    };
    let (run, when_hindered, on_failure, remedies, ends_with, on_drop) = row;
    let is_work = matches!(on_failure, EscalateWork);
    Handling { run, rules: Rules { is_work, when_hindered, remedies, ends_with }, on_failure, on_drop }
}

/// The entry is taken off the agenda first.
fn once(work: impl FnOnce(&Turn) -> Result<()> + 'static) -> Handler {
    Box::new(|turn| turn.take(|_| work(turn)))
}

/// Nothing is done if the instance has been deleted.
fn on_instance(work: impl FnOnce(Live, &Entry) -> Result<()> + 'static) -> Handler {
    Box::new(|turn| turn.take(|row| row.map_or(Ok(()), |row| work(Live::open(turn.cx, row)?, turn.entry))))
}

fn if_running(work: impl FnOnce(Live, &Entry) -> Result<()> + 'static) -> Handler {
    on_instance(|live, entry| if live.status == Status::Running { work(live, entry) } else { Ok(()) })
}

/// A task that nothing waits for outlasts its instance's end.
fn of_task(entry: &Entry, work: impl FnOnce(Live, &Entry) -> Result<()> + 'static) -> Handler {
    if entry.detached_task().is_some() { on_instance(work) } else { if_running(work) }
}

fn request(request: Request) -> Handler {
    on_instance(move |live, entry| requests::carry_out(request, live, &Cause::entry(request.into(), entry)))
}

fn on_group(work: impl FnOnce(Group, &Entry) -> Result<()> + 'static) -> Handler {
    once(|turn| work(Group::try_lock(&turn.object)?, turn.entry))
}

fn notice(tell: impl FnOnce(Option<&Live>, &str) + 'static) -> Fallback {
    Box::new(|_, live, cause| {
        tell(live, cause);
        Ok(())
    })
}

impl Handling {
    pub fn turn<'a>(&self, cx: &'a Context, entry: &'a Stored<Entry>) -> Result<Turn<'a>> {
        Ok(Turn {
            cx,
            object: Object::by_id(entry.workflow_id)?,
            entry,
            when_hindered: self.rules.when_hindered,
        })
    }
}

pub fn run(cx: &Context, entry: &Stored<Entry>) -> Result<Progress> {
    let handling = handling(entry);
    let turn = handling.turn(cx, entry)?;
    (handling.run)(&turn)
}

/// With no follow-ups yet.
pub fn new_context() -> Context {
    static HOOKS: Hooks = Hooks {
        entered: owned::begin,
        exited: owned::cancel,
        data_changed: timers::follow_all,
        spawn: |step, keys, at| spawning::spawn(step, keys, at).map(drop),
        open_task: detached::open,
        completed: completion::completed,
        rules: |entry| handling(entry).rules,
    };
    Context { hooks: &HOOKS, follow_ups: FollowUps::default() }
}
