//! Groups: their members, runs and rights.

use std::thread;

use crate::harness::*;

/// Logs "workflow/key" when it starts, and ends as it is told to. `break` opens a problem.
pub fn member(name: &str) -> String {
    format!(
        "\
name: {name}
params: {{source: {{value: none}}}}
initial: working
entry:
  sql: insert into log values (wf.workflow || '/' || wf.key)
states:
  working:
    on: {{finish: finished, fail: failed, break: broken}}
  broken:
    job: {{actions: {{sql: select 1 / 0}}}}
    on_done: finished
  finished: {{type: final}}
  failed: {{type: final, failure: true}}
"
    )
}

/// The statement that defines a group. `keys` are the inside of a YAML flow map.
pub fn group(name: &str, keys: &str) -> String {
    format!("select wf_define_group({})", quote(&format!("{{name: {name}, {keys}}}")))
}

/// The members `a`, `b` and `c`, and a group `g` with these keys.
pub fn with_group(keys: &str) -> TestDb {
    let db = TestDb::new();
    for name in ["a", "b", "c"] {
        db.define(&member(name));
    }
    db.run(&group("g", keys));
    db
}

/// Gives a workflow the rows "1", "2" and so on.
pub fn add_rows(db: &Connection, workflow: &str, count: u32) {
    db.run(&format!(
        "select wf_set_row('{workflow}', n::text, '{{}}') from generate_series(1, {count}) as n"
    ));
}

/// Sends an event to "workflow/key", and runs what follows from that.
#[track_caller]
pub fn tell(db: &Connection, address: &str, event: &str) {
    let (workflow, key) = address.split_once('/').unwrap();
    db.on(workflow).send(key, event);
    db.run_due();
}

/// The statuses of the runs of `g`, oldest first.
pub fn runs(db: &Connection) -> Vec<String> {
    db.rows("select status from wf_group_runs where group_name = 'g' order by run_at, id")
}

/// Runs `g` and starts the members that can start. Returns the run's id.
#[track_caller]
fn run_group(db: &Connection) -> i64 {
    let run = db.number("select wf_run_group('g')");
    db.run_due();
    run
}

fn members(db: &Connection, run: i64) -> Vec<String> {
    db.rows(&format!(
        "select concat_ws('/', workflow, row_name, member_group) || ' ' || status
           from wf_group_members where run_id = {run} order by 1"
    ))
}

fn group_status(db: &Connection) -> String {
    db.row("select status from wf_groups where name = 'g'")
}

#[test]
fn a_member_without_rows_runs_once_under_the_groups_name() {
    let db = with_group("members: a");
    assert_eq!(db.row("select enabled, status, next_run_at, last_run_at from wf_groups"), "t|idle||");

    let run = run_group(&db);

    assert_eq!(db.logged(), ["a/g"]);
    assert!(db.holds("(wf_get('a', 'g')->'data'->>'run_at')::timestamptz = '2030-01-01 00:00+00'"));
    assert_eq!(
        db.rows("select run_id, group_name, instance_id, status from wf_group_members"),
        [format!("{run}|g|{}|running", db.on("a").get("g")["id"])]
    );
    assert_eq!(db.row("select status, last_run_at from wf_groups"), "running|2030-01-01 00:00:00+00");
}

#[test]
fn a_run_finishes_with_its_last_member() {
    let db = with_group("members: [a, b]");
    run_group(&db);

    tell(&db, "a/g", "finish");
    assert_eq!(runs(&db), ["running"]);
    db.advance("5 minutes");
    tell(&db, "b/g", "finish");

    assert_eq!(
        db.row("select status, run_at::time, started_at::time, completed_at::time from wf_group_runs"),
        "finished|00:00:00|00:00:00|00:05:00"
    );
    assert_eq!(group_status(&db), "idle");
}

#[test]
fn a_member_stands_for_every_row_that_its_table_has_when_the_run_begins() {
    let db = with_group("members: a");
    add_rows(&db, "a", 3);

    let run = run_group(&db);

    assert_eq!(members(&db, run), ["a/1 running", "a/2 running", "a/3 running"]);
    assert_eq!(db.on("a").get("2")["row_name"], "2");
}

#[test]
fn a_member_waits_for_every_row_of_what_it_needs() {
    let db = with_group("members: a");
    add_rows(&db, "a", 2);
    add_rows(&db, "b", 2);
    db.run(&group("g", "members: [a, {workflow: b, row: '2', needs: a}]"));
    let run = run_group(&db);

    tell(&db, "a/1", "finish");
    assert_eq!(members(&db, run), ["a/1 finished", "a/2 running", "b/2 waiting"]);
    assert_eq!(db.on("b").view("wf_group_members", "needs, instance_id"), ["{a}|"]);
    assert_eq!(db.row("select total, waiting, running, finished, failed from wf_group_runs"), "3|1|1|1|0");

    tell(&db, "a/2", "finish");
    assert_eq!(members(&db, run), ["a/1 finished", "a/2 finished", "b/2 running"]);
}

#[test]
fn concurrency_starts_a_member_for_each_one_that_ends() {
    let db = with_group("members: [a, b, c], concurrency: 2");
    let run = run_group(&db);
    assert_eq!(members(&db, run), ["a running", "b running", "c waiting"]);

    tell(&db, "b/g", "finish");

    assert_eq!(members(&db, run), ["a running", "b finished", "c running"]);
}

#[test]
fn a_member_that_goes_wrong_frees_its_slot_and_what_needs_it_is_skipped() {
    for trouble in [
        "wf_send_event('a', 'g', 'fail')",
        "wf_send_event('a', 'g', 'break')",
        "wf_stop('a', 'g')",
        "wf_delete('a', 'g')",
    ] {
        let db = with_group("members: [a, {workflow: b, needs: a}, c], concurrency: 1");
        let run = run_group(&db);

        db.run(&format!("select {trouble}; select wf_run_due()"));
        assert_eq!(members(&db, run)[1..], ["b skipped", "c running"], "after {trouble}");

        tell(&db, "c/g", "finish");
        assert_eq!(runs(&db), ["failed"], "after {trouble}");
    }
}

#[test]
fn a_member_that_cannot_start_fails_with_its_error() {
    let db = with_group("members: [a, b], concurrency: 1");
    db.run("alter table log add constraint no_a check (line <> 'a/g')");

    let run = run_group(&db);

    assert_eq!(members(&db, run), ["a failed", "b running"]);
    assert_contains(&db.on("a").view("wf_group_members", "error")[0], "no_a");
}

#[test]
fn on_failure_stop_starts_nothing_more() {
    let db = with_group("members: [a, b], concurrency: 1, on_failure: stop");
    run_group(&db);

    tell(&db, "a/g", "fail");

    assert_eq!(db.logged(), ["a/g"]);
    assert_eq!(db.row("select status, waiting, running, failed from wf_group_runs"), "failed|0|0|1");
}

#[test]
fn a_member_that_is_running_already_is_waited_for() {
    let db = with_group("members: [a, {workflow: b, needs: a}]");
    db.on("a").start("g");

    let run = run_group(&db);
    assert_eq!(members(&db, run), ["a running", "b waiting"]);
    tell(&db, "a/g", "finish");

    assert_eq!(db.logged(), ["a/g", "b/g"]);
}

#[test]
fn two_groups_share_a_running_row_and_both_go_on() {
    let db = with_group("members: a");
    add_rows(&db, "a", 1);
    db.run(&group("h", "members: a"));
    db.run("select wf_run_group('g'), wf_run_group('h'); select wf_run_due()");

    tell(&db, "a/1", "finish");

    assert_eq!(db.logged(), ["a/1"]);
    assert_eq!(db.rows("select status from wf_group_runs"), ["finished"; 2]);
}

/// `g` runs the group `inner`, whose members are `a` and `b`, and then `c`.
fn with_nested_groups() -> TestDb {
    let db = with_group("members: c");
    db.run(&group("inner", "members: [a, b]"));
    db.run(&group("g", "members: [{group: inner}, {workflow: c, needs: inner}]"));
    db
}

#[test]
fn a_nested_group_is_one_member_that_ends_as_its_run_does() {
    for (event, expected) in
        [("finish", ["c running", "inner finished"]), ("fail", ["c skipped", "inner failed"])]
    {
        let db = with_nested_groups();
        let run = run_group(&db);

        tell(&db, "a/inner", "finish");
        assert_eq!(members(&db, run), ["c waiting", "inner running"]);
        tell(&db, "b/inner", event);

        assert_eq!(members(&db, run), expected);
    }
}

#[test]
fn a_cycle_of_needs_or_of_groups_is_refused() {
    let db = with_nested_groups();

    let error = db.fails("WF001", &group("g", "members: [{workflow: a, needs: b}, {workflow: b, needs: a}]"));
    assert_contains(error.message(), "cycle");
    db.fails("WF001", &group("g", "members: {group: g}"));
    db.fails("WF001", &group("inner", "members: [a, {group: g}]"));
}

#[test]
fn an_unknown_member_or_group_is_refused() {
    let db = with_group("members: a");

    db.fails("WF002", &group("g", "members: nobody"));
    db.fails("WF002", &group("g", "members: {group: nobody}"));
    for function in ["wf_run_group", "wf_stop_group", "wf_enable_group", "wf_drop_group"] {
        db.fails("WF002", &format!("select {function}('nobody')"));
        db.fails("22004", &format!("select {function}(null)"));
    }
}

#[test]
fn a_stopped_run_stops_its_members_and_does_not_block_the_next() {
    let db = with_nested_groups();
    run_group(&db);
    db.fails("WF004", "select wf_run_group('g')");

    db.run("select wf_stop_group('g'); select wf_run_due()");
    assert_eq!(db.rows("select status from wf_group_runs"), ["stopped"; 2]);
    assert_eq!(db.rows("select completion from wf_instances"), ["stopped"; 2]);
    assert_eq!(group_status(&db), "idle");

    run_group(&db);
    assert_eq!(runs(&db), ["stopped", "running"]);
    assert_eq!(db.count("wf_instances where status = 'running'"), 2);
}

#[test]
fn a_run_rolls_back_with_its_transaction() {
    let db = with_group("members: a");

    db.run("begin; select wf_run_group('g'); rollback");

    assert_eq!((db.run_due(), db.count("wf_group_runs")), (0, 0));
}

#[test]
fn a_realtime_member_that_ends_is_left_aborted_until_the_group_is_run_again() {
    let db = with_group("members: [a, b], realtime: {restart: manual}");
    let run = run_group(&db);

    tell(&db, "a/g", "fail");
    db.advance_and_run_due("1 day");
    assert_eq!(members(&db, run), ["a aborted", "b running"]);
    assert_eq!(group_status(&db), "aborted");

    run_group(&db);
    assert_eq!(members(&db, run), ["a running", "b running"]);
    assert_eq!(db.logged(), ["a/g", "b/g", "a/g"]);
    assert_eq!(group_status(&db), "running");
}

#[test]
fn the_scheduler_restarts_a_realtime_member_at_its_next_time() {
    let db = with_group("members: [a, b], realtime: {restart: scheduler}, schedule: {cron: '0 * * * *'}");
    let run = run_group(&db);
    tell(&db, "a/g", "finish");

    db.advance_and_run_due("59 minutes");
    assert_eq!(members(&db, run), ["a aborted", "b running"]);
    db.advance_and_run_due("3 hours");

    assert_eq!(db.logged(), ["a/g", "b/g", "a/g"]);
    assert_eq!(runs(&db), ["running"]);
}

/// Logs its start and its end, around a short job.
const BRIEF: &str = "\
name: brief
params: {source: {value: none}}
initial: working
entry:
  sql: insert into log values ('start ' || wf.key)
states:
  working:
    job: {actions: {sql: select true from pg_sleep(0.01)}}
    on_done: done
  done:
    type: final
    entry:
      sql: insert into log values ('end ' || wf.key)
";

fn define_brief_group(db: &TestDb, rows: u32) {
    db.define(BRIEF);
    add_rows(db, "brief", rows);
    db.run(&group("g", "members: brief, concurrency: 3"));
}

#[track_caller]
fn assert_each_ran_once_and_three_at_most(db: &TestDb, rows: u32) {
    assert_eq!(db.row("select count(*), count(distinct line) from log"), format!("{0}|{0}", 2 * rows));
    let peak = db.number(
        "select max(active)
           from (select sum(case when line like 'start%' then 1 else -1 end) over (order by id) as active
                   from log) as timeline",
    );
    assert!(peak <= 3, "{peak} members ran at once");
    assert_eq!(db.row("select status, finished from wf_group_runs"), format!("finished|{rows}"));
}

const RUN_IS_OVER: &str = "not exists (select from wf_group_runs where status = 'running')";

#[test]
fn eight_drainers_never_exceed_concurrency_or_start_a_member_twice() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::new();
        define_brief_group(&db, 60);
        db.run("select wf_run_group('g')");

        thread::scope(|scope| {
            for drainer in (0..8).map(|_| db.connect_at(level)).collect::<Vec<_>>() {
                scope.spawn(move || {
                    wait_until("the run is over", || {
                        drainer.run("call wf_drain()");
                        drainer.until_it_commits(&format!("select {RUN_IS_OVER}")) == ["t"]
                    });
                });
            }
        });

        assert_each_ran_once_and_three_at_most(&db, 60);
    }
}

#[test]
fn a_run_goes_on_after_a_crash_and_does_not_block_the_next() {
    let mut db = TestDb::with_workers("");
    define_brief_group(&db, 200);
    db.run("select wf_run_group('g')");
    db.wait_for("select count(*) >= 20 from log");

    db.cluster.stop("immediate");
    db.cluster.start();
    db.reconnect();

    db.wait_for(RUN_IS_OVER);
    assert_each_ran_once_and_three_at_most(&db, 200);
    db.run("select wf_run_group('g')");
    db.wait_for("select count(*) > 400 from log");
}

#[test]
fn stats_count_a_workflows_instances_and_time_them() {
    let db = with_group("members: a");
    add_rows(&db, "a", 6);
    run_group(&db);
    db.run("select wf_register('a', 'later'), wf_pause('a', 4), wf_send_event('a', 5, 'break')");

    for end in ["wf_send_event('a', 1, 'finish')", "wf_send_event('a', 2, 'fail')", "wf_stop('a', 3)"] {
        db.advance_and_run_due("10 seconds");
        db.run(&format!("select {end}"));
    }

    let stats = |columns| db.on("a").view("wf_stats", columns);
    assert_eq!(stats("registered, running, paused, completed, open_problems"), ["1|2|1|3|1"]);
    assert_eq!(stats("finished, failed, stopped"), ["1|1|1"]);
    assert_eq!(stats("avg_duration, max_duration, steps_per_minute > 0"), ["00:00:20|00:00:30|t"]);
    assert_eq!(db.user("stranger").on("a").view("wf_stats", "running"), [""; 0]);
}

#[test]
fn a_groups_owner_needs_start_on_its_members_and_only_it_may_replace_the_group() {
    let db = with_group("members: a");
    let owner = db.owner("owner");
    owner.fails("42501", &group("mine", "members: a"));

    db.run(&format!("select wf_grant('a', '{}', '{{start}}')", owner.user));
    owner.run(&group("mine", "members: a"));
    owner.run("select wf_run_group('mine')");
    db.run_due();

    assert_eq!(db.logged(), ["a/mine"]);
    owner.fails("42501", &group("g", "members: a"));
    db.fails("2BP01", &format!("drop role {}", owner.user));
}

#[test]
fn each_call_on_a_group_takes_its_privilege() {
    let db = with_group("members: a, schedule: {cron: '0 6 * * *'}");
    run_group(&db);
    let user = db.user("user");
    let change = |function, privilege| {
        db.run(&format!("select {function}('g', '{}', '{{{privilege}}}', kind => 'group')", user.user));
    };
    let visible = || ["wf_groups", "wf_group_runs", "wf_group_members"].map(|view| user.count(view));
    assert_eq!(visible(), [0; 3]);

    for (privilege, call) in [
        ("read", "wf_schedule_preview('g', '2030-01-01', '2030-01-02')"),
        ("read", "wf_schedule_chart('g', '2030-01-01')"),
        ("operate", "wf_stop_group('g')"),
        ("start", "wf_run_group('g')"),
        ("operate", "wf_enable_group('g', false)"),
    ] {
        user.fails("42501", &format!("select {call}"));
        change("wf_grant", privilege);
        user.run(&format!("select {call}"));
        user.fails("42501", "select wf_drop_group('g')");
        change("wf_revoke", privilege);
        db.run_due();
    }
    change("wf_grant", "read");
    assert_eq!(visible(), [1, 2, 2]);
}
