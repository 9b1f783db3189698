//! A call whose snapshot misses another call either fails with 40001, or ends as if the two had taken turns.

use std::cell::LazyCell;

use crate::charts::{ALARM, CHILD, COUNTER, DOOR, job, parent, task};
use crate::groups::{group, member};
use crate::harness::*;
use crate::problems::OWN_FLOW;

const DRAIN: &str = "wf_run_due() > 0";

/// Quicker than a new database. The sequences restart, so that calls can name ids.
const CLEAR: &str = "
    select wf_drop_suspension(name) from wf_suspensions group by name;
    select wf_drop_group(name) from wf_groups;
    select wf_drop_lookup(name) from wf_lookups;
    select wf_drop(name, cascade => true) from workflow_engine.object where id > 0;
    select setval(seqrelid, seqstart, false) from pg_sequence";

/// What users can see, and how many rows lie behind it.
const CONTENTS: &str = "
    select 'instance', workflow, key, status, completion, states, data, version from wf_instances order by 2, 3, 4, 5;
    select 'task', key, status, attempt, assignee from wf_tasks order by 2, 3;
    select 'entry', workflow, key, kind, status from wf_agenda order by 2, 3, 4, 5;
    select 'item', code, status from wf_loop_checklist order by 2, 3;
    select 'problem', workflow, key, status from wf_problems order by 2, 3, 4;
    select 'run', group_name, status from wf_group_runs order by 2, 3;
    select 'member', workflow, row_name, status from wf_group_members order by 2, 3, 4;
    select 'lookup', name, row_count, wf_lookup(name, 1) from wf_lookups order by 2;
    select tablename, size_of(tablename) from pg_tables where schemaname = 'workflow_engine' order by 1";

const SIZE_OF: &str = "
    create function size_of(name) returns bigint language plpgsql
        as $$ declare size bigint; begin execute 'select count(*) from workflow_engine.' || $1 into size; return size; end $$";

#[derive(PartialEq)]
struct Ending {
    /// Of the earlier call and the later, with none for success.
    codes: [Option<String>; 2],
    contents: Vec<String>,
}

struct Stage<'a> {
    db: TestDb,
    other: Connection,
    set_up: &'a str,
}

fn code_of(connection: &Connection, sql: &str) -> Option<String> {
    let error = connection.try_rows(sql).err()?;
    connection.run("rollback");
    Some(error.code().unwrap_or_else(|| panic!("{sql} lost the connection: {error:?}")).code().into())
}

impl Stage<'_> {
    /// With `level`, the later call's snapshot is taken before the earlier call.
    fn play(&self, earlier: &str, later: &str, level: Option<&str>) -> Ending {
        let db = &self.db;
        db.run(CLEAR);
        db.run("set workflow_engine.fake_now = '2030-01-01 00:00+00'");
        db.run(self.set_up);
        db.run(&level.map_or("begin".into(), |it| format!("begin isolation level {it}; select 1")));
        let codes = [
            code_of(&self.other, &format!("select {earlier}")),
            code_of(db, &format!("select {later}; commit")),
        ];
        db.run_due();
        let mut contents = db.rows(CONTENTS);
        db.advance_and_run_due("1 day");
        contents.extend(db.rows(CONTENTS).iter().map(|line| format!("next day: {line}")));
        Ending { codes, contents }
    }

    fn fault_in(&self, earlier: &str, later: &str) -> Option<String> {
        let in_order = LazyCell::new(|| self.play(earlier, later, None));
        let swapped = LazyCell::new(|| {
            let mut ending = self.play(later, earlier, None);
            ending.codes.reverse();
            ending
        });
        ISOLATION_LEVELS[1..].iter().find_map(|level| {
            let stale = self.play(earlier, later, Some(level));
            (stale.codes[1].as_deref() != Some("40001") && stale != *in_order && stale != *swapped).then(
                || {
                    let (in_order, swapped) = (difference(&stale, &in_order), difference(&stale, &swapped));
                    format!(
                        "{later} misses {earlier} at {level}:\n  in order: {in_order}\n  swapped: {swapped}"
                    )
                },
            )
        })
    }
}

fn difference(stale: &Ending, expected: &Ending) -> String {
    let only_in = |one: &Ending, other: &Ending| -> Vec<String> {
        one.contents.iter().filter(|line| !other.contents.contains(line)).cloned().collect()
    };
    format!(
        "{:?} {:?} for {:?} {:?}",
        stale.codes,
        only_in(stale, expected),
        expected.codes,
        only_in(expected, stale)
    )
}

/// Plays every pair of `calls`, each from the same `set_up`.
#[track_caller]
fn assert_pairs_take_turns(set_up: &str, calls: &[&str]) {
    let db = TestDb::new();
    db.run(SIZE_OF);
    let stage = Stage { other: db.connect(), db, set_up };
    let mut faults = Vec::new();
    for earlier in calls {
        faults.extend(calls.iter().filter_map(|later| stage.fault_in(earlier, later)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn defining(definition: &str) -> String {
    format!("select wf_define({});", quote(definition))
}

#[test]
fn calls_on_a_task() {
    assert_pairs_take_turns(
        &(defining(&task("timeout: 1 hour")) + "select wf_start('task', 1)"),
        &[
            "count(*) from wf_claim_tasks('chores', 'ada')",
            "wf_complete_task(1)",
            "wf_fail_task(1, 'it broke')",
            "wf_assign_task(1, 'grace')",
            "wf_send_event('task', 1, 'leave')",
            "wf_enqueue_event('task', 1, 'leave')",
            "wf_note('task', 1, 'name', '1')",
            "wf_pause('task', 1)",
            "wf_stop('task', 1)",
            "wf_delete('task', 1)",
            "wf_start('task', 2)",
            "wf_limit_queue('task', 'chores', 1)",
            "wf_drop('task', cascade => true)",
        ],
    );
}

#[test]
fn calls_on_a_loop() {
    assert_pairs_take_turns(
        &(defining(CHILD)
            + &defining(&parent("count: 2"))
            + "select wf_start('parent', 1); select wf_run_due(1)"),
        &[
            DRAIN,
            "wf_send_event('child', 'parent/1/items/1', 'finish')",
            "wf_send_event('child', 'parent/1/items/1', 'fail')",
            "wf_delete('child', 'parent/1/items/1')",
            "wf_start('child', 'parent/1/items/2')",
            "wf_send_event('parent', 1, 'leave')",
            "wf_pause('parent', 1)",
            "wf_stop('parent', 1)",
            "wf_delete('parent', 1)",
            "wf_start('parent', 2), wf_run_due()",
            "wf_drop('parent', cascade => true), wf_run_due()",
            "wf_drop('child', cascade => true), wf_run_due()",
        ],
    );
}

#[test]
fn calls_on_a_child_that_another_owner_is_about_to_create() {
    assert_pairs_take_turns(
        &(defining(CHILD)
            + "alter materialized view workflow_engine.object_1 owner to clock_setter;"
            + &defining(&parent("count: 2"))
            + "select wf_start('parent', 1); select wf_run_due(1)"),
        &[
            "wf_run_due(1) > 0",
            "wf_send_event('parent', 1, 'leave')",
            "wf_pause('parent', 1)",
            "wf_stop('parent', 1)",
            "wf_delete('parent', 1)",
            "wf_drop('parent', cascade => true)",
            "wf_drop('child', cascade => true)",
        ],
    );
}

#[test]
fn calls_on_a_group() {
    let keys = "members: a, concurrency: 1";
    assert_pairs_take_turns(
        &format!(
            "{} select wf_set_row('a', n, '{{}}') from generate_series(1, 2) n; {}; {}; select wf_run_group('g'); select wf_run_due(1)",
            defining(&member("a")),
            group("g", keys),
            group("h", keys),
        ),
        &[
            DRAIN,
            "wf_run_group('g')",
            "wf_run_group('h')",
            "wf_run_group('h'), wf_run_due()",
            "wf_stop_group('g')",
            "wf_drop_group('g')",
            "wf_drop_group('h')",
            "wf_send_event('a', 1, 'finish')",
            "wf_send_event('a', 1, 'break')",
            "wf_delete('a', 1)",
            "wf_set_row('a', 3, '{}')",
            "wf_delete_row('a', 2)",
            "wf_drop('a', cascade => true), wf_run_due()",
        ],
    );
}

#[test]
fn calls_on_a_lookup() {
    assert_pairs_take_turns(
        "select wf_define_lookup('numbers', 'select 1 as n', '1 hour')",
        &[
            "wf_lookup('numbers', 1)",
            "wf_refresh_lookup('numbers')",
            "wf_define_lookup('numbers', 'select 1 as n, 2 as m')",
            "wf_define_lookup('others', 'select 1 as n', '1 hour')",
            "wf_lookup('others', 1)",
            "wf_refresh_lookup('others')",
            "wf_drop_lookup('others')",
            "wf_drop_lookup('numbers')",
        ],
    );
}

#[test]
fn calls_on_a_suspension() {
    let suspend = |window: &str| {
        format!(
            "wf_define_suspension('{{name: s, workflows: alarm, windows: {{from: monday 00:00, to: {window}}}}}')"
        )
    };
    assert_pairs_take_turns(
        &format!("{} select wf_start('alarm', 1); select {}", defining(ALARM), suspend("friday 00:00")),
        &[
            DRAIN,
            &suspend("monday 01:00"),
            "wf_drop_suspension('s')",
            "wf_drop_suspension('s'), wf_run_due()",
            "wf_pause('alarm', 1)",
            "wf_delete('alarm', 1)",
            "wf_drop('alarm', cascade => true)",
        ],
    );
}

#[test]
fn calls_on_a_problem() {
    let failing = "wf_enqueue_event('counter', 1, 'add', '{\"tag\": 1}')";
    assert_pairs_take_turns(
        &format!(
            "{} select wf_start('counter', 1); select {failing}; select wf_run_due()",
            defining(&COUNTER.replace("insert into log select", "select 1 / 0,"))
        ),
        &[
            &format!("{failing}, wf_run_due()"),
            "wf_enqueue_event('counter', 1, 'add')",
            "wf_enqueue_event('counter', 1, 'add'), wf_run_due()",
            "wf_cancel_event(1)",
            "wf_resolve_problem(1, 'skip')",
            "wf_resolve_problem(1, 'retry')",
            "wf_resolve_problem(1, 'restart')",
            "wf_send_event('counter', 1, 'finish')",
            "wf_delete('counter', 1)",
            "wf_drop('counter', cascade => true)",
        ],
    );
}

#[test]
fn calls_on_a_key() {
    assert_pairs_take_turns(
        &(defining(DOOR) + "select wf_start('door', 'old'); select wf_stop('door', 'old')"),
        &[
            "wf_start('door', 1)",
            "wf_start('door', 1, idempotency_key => 'once')",
            "wf_start('door', 'old')",
            "wf_delete('door', 'old')",
            "wf_register('door', 1, unique_data => true)",
            "wf_register('door', 2, unique_data => true)",
            "wf_register('door', 3)",
            "wf_send_event('door', 1, 'open', unhandled => 'hold')",
            "wf_send_event('door', 'old', 'open', unhandled => 'hold')",
            "wf_enqueue_event('door', 1, 'open', idempotency_key => 'once')",
            &format!("wf_define({})", quote(&DOOR.replace("closed", "shut"))),
            "wf_drop('door', cascade => true)",
            "wf_drop('door')",
        ],
    );
}

#[test]
fn calls_on_a_job_with_a_newer_version() {
    let rounds = job("while: (wf.data->>'n')::int < 2\nactions: {set: {n: (wf.data->>'n')::int + 1}}")
        + "\nretention: 1 hour";
    assert_pairs_take_turns(
        &(defining(&rounds) + "select wf_start('job', 1);" + &defining(&rounds.replace("working", "busy"))),
        &[
            "wf_run_due(1) > 0",
            "wf_send_event('job', 1, 'leave')",
            "wf_send_event('job', 1, 'return', unhandled => 'hold')",
            "count(*) from wf_migrate('job', '1')",
            r#"count(*) from wf_migrate('job', '1', state_map => '{"working": "busy"}')"#,
            "wf_pause('job', 1, background => true)",
            "wf_stop('job', 1)",
            "wf_delete('job', 1)",
        ],
    );
}

#[test]
fn calls_on_a_problem_whose_flow_is_about_to_start() {
    let failing = job("actions: {sql: select 1 / 0}") + "\nproblems: {flows: {default: own_flow}}";
    assert_pairs_take_turns(
        &(defining(OWN_FLOW) + &defining(&failing) + "select wf_start('job', 1); select wf_run_due(1)"),
        &[
            DRAIN,
            "wf_resolve_problem(1, 'skip')",
            "wf_resolve_problem(1, 'restart_problem_flow')",
            "wf_send_event('job', 1, 'leave')",
            "wf_delete('job', 1)",
            "wf_drop('job', cascade => true)",
            "wf_drop('own_flow', cascade => true)",
        ],
    );
}

#[test]
fn calls_on_a_nested_group() {
    assert_pairs_take_turns(
        &format!(
            "{} {}; {}; select wf_run_group('outer')",
            defining(&member("a")),
            group("inner", "members: a"),
            group("outer", "members: {group: inner}"),
        ),
        &[
            DRAIN,
            "wf_run_group('inner')",
            "wf_stop_group('inner')",
            "wf_stop_group('outer')",
            "wf_start('a', 'inner')",
            "wf_drop_group('inner')",
            "wf_drop_group('outer')",
            "wf_drop('a', cascade => true)",
        ],
    );
}

#[test]
fn a_step_since_the_snapshot_fails_no_call_that_only_reads_the_instance_or_writes_to_it() {
    let calls = [
        "wf_get('counter', 1)",
        "wf_available_events('counter', 1)",
        "wf_should_continue('counter', 1)",
        "wf_enqueue_event('counter', 1, 'add')",
        "wf_note('counter', 1, 'name', '1')",
        "wf_progress('counter', 1, 1)",
        "wf_start('counter', 1, if_exists => 'return')",
        "count(*) from wf_migrate('counter', all_instances => true, dry_run => true)",
        "wf_send_event('sender', 1, 'go')",
    ];
    let db = TestDb::with_workflow(&COUNTER.replace("insert into log select", "select"));
    db.define("{name: sender, initial: a, states: {a: {on: {go: {actions: {send: {to: {workflow: counter, key: 1}, event: add}}}}}}}");
    db.run("select wf_start('counter', 1), wf_start('sender', 1)");
    let late = db.connect();

    for level in &ISOLATION_LEVELS[1..] {
        for call in calls {
            late.run(&format!("begin isolation level {level}; select 1"));
            db.send("1", "add");
            assert_eq!(code_of(&late, &format!("select {call}; commit")), None, "{call} at {level}");
        }
    }
}

#[test]
fn what_is_written_without_an_instances_lock_does_not_fail_its_end() {
    let db = TestDb::with_workflow(DOOR);
    let late = db.connect();

    for (earlier, later) in [
        ("wf_enqueue_event('door', 1, 'open', at => '2040-01-01')", "wf_stop('door', 1)"),
        ("wf_progress('door', 1, 1)", "wf_delete('door', 1)"),
    ] {
        db.start("1");
        late.run("begin isolation level repeatable read; select 1");
        db.run(&format!("select {earlier}"));
        late.run(&format!("select {later}; commit"));
    }

    assert_eq!(["wf_agenda", "workflow_engine.note"].map(|rows| db.count(rows)), [0, 0]);
}
