//! `wf_migrate`: moving live instances to another version.

use std::thread;

use crate::charts::{COUNTER, DOOR, job, parent, task};
use crate::concurrency::wait_for_a_blocked_connection;
use crate::harness::*;
use crate::loops::{checklist, fanned_out, tell_children};
use crate::tasks::with_task;

/// `arguments` follow the workflow's name.
#[track_caller]
fn migrate(db: &Connection, workflow: &str, arguments: &str) -> Vec<String> {
    db.rows(&format!(
        "select key, from_version, to_version, outcome from wf_migrate('{workflow}', {arguments}) order by 1"
    ))
}

/// Doors "1" (closed) and "2" (opened) on the first version. The second calls `opened` `ajar`.
fn two_doors() -> TestDb {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    db.start("2");
    db.send("2", "open");
    db.define(&DOOR.replace("opened", "ajar"));
    db
}

const AJAR: &str = r#"state_map => '{"opened": "ajar"}'"#;

/// A state with a timer for each name and delay, which logs the name and the time of day.
fn with_timers(timers: &[(&str, &str)]) -> String {
    let timer = |(name, delay): &(&str, &str)| {
        format!(
            "- {{delay: {delay}, actions: {{sql: insert into log values ('{name} ' || wf.now::time)}}}}\n"
        )
    };
    let after: String = timers.iter().map(|it| format!("    {}", timer(it))).collect();
    format!("name: timers\ninitial: waiting\nstates:\n  waiting:\n    after:\n{after}")
}

#[test]
fn one_instance_moves_to_the_newest_version_and_follows_it() {
    let db = two_doors();

    assert_eq!(migrate(&db, "door", "1"), ["1|1|2|migrated"]);

    assert_eq!(db.view("wf_instances", "key, version"), ["1|2", "2|1"]);
    assert_eq!(db.history("1", "kind"), ["start", "migrate"]);
    assert_eq!(db.send("1", "open")["states"], json!(["ajar"]));
}

#[test]
fn an_instance_can_go_back_and_one_that_is_there_already_is_unchanged() {
    let db = two_doors();
    migrate(&db, "door", "1");

    assert_eq!(migrate(&db, "door", "1"), ["1|2|2|unchanged"]);
    assert_eq!(migrate(&db, "door", "1, to_version => 1"), ["1|2|1|migrated"]);
}

#[test]
fn state_map_names_a_states_counterpart_and_no_action_runs() {
    let db = two_doors();
    db.define(&(DOOR.replace("opened", "ajar") + "on_step: {sql: insert into log values ('step')}\n"));

    assert_eq!(migrate(&db, "door", &format!("2, {AJAR}")), ["2|1|3|migrated"]);

    assert_eq!(db.states("2"), ["ajar"]);
    assert_eq!(db.logged(), ["opened 2"]);
}

#[test]
fn all_instances_means_the_live_ones_and_a_missing_state_holds_up_no_other() {
    let db = two_doors();
    db.run("select wf_start('door', 0, version => 1); select wf_send_event('door', 0, 'remove')");

    assert_eq!(migrate(&db, "door", "all_instances => true"), ["1|1|2|migrated", "2|1|2|state_missing"]);

    assert_eq!(db.view("wf_instances", "key, version"), ["0|1", "1|2", "2|1"]);
    assert_eq!(db.view("wf_problems", "key, kind, status"), ["2|state_missing|open"]);
}

#[test]
fn a_dry_run_gives_the_same_outcomes_and_changes_nothing() {
    let db = two_doors();
    let before = db.rows("select * from wf_instances order by id");

    let outcomes = migrate(&db, "door", "all_instances => true, dry_run => true");

    assert_eq!(outcomes, ["1|1|2|migrated", "2|1|2|state_missing"]);
    assert_contains(&db.row("select detail from wf_migrate('door', 2, dry_run => true)"), "opened");
    assert_eq!(db.rows("select * from wf_instances order by id"), before);
    assert_eq!(db.count("wf_problems"), 0);
}

#[test]
fn data_is_kept_and_a_new_super_state_becomes_active() {
    let db = TestDb::with_workflow("name: nest\ninitial: inner\nstates: {inner: {}}");
    db.start_with("1", json!({"n": 1}));
    db.define("name: nest\ninitial: outer\nstates: {outer: {initial: inner, states: {inner: {}}}}");

    migrate(&db, "nest", "1");

    assert_eq!(db.view("wf_instances", "active_states, data"), [r#"{outer,inner}|{"n": 1}"#]);
}

#[test]
fn unchanged_timers_keep_their_time_or_stay_spent_and_new_ones_are_armed_from_now() {
    let db = TestDb::with_workflow(&with_timers(&[
        ("spent", "1 hour"),
        ("kept", "3 hours"),
        ("changed", "4 hours"),
    ]));
    db.start("1");
    db.advance_and_run_due("2 hours");
    db.define(&with_timers(&[
        ("spent", "1 hour"),
        ("kept", "3 hours"),
        ("changed", "5 hours"),
        ("new", "30 minutes"),
    ]));

    migrate(&db, "timers", "1");

    db.advance_and_run_due("1 day");
    assert_eq!(db.logged(), ["spent 01:00:00", "new 02:30:00", "kept 03:00:00", "changed 05:00:00"]);
}

#[test]
fn a_timer_is_unchanged_when_only_its_place_in_the_list_is() {
    let timers = [("removed", "5 hours"), ("spent", "1 hour"), ("kept", "3 hours")];
    let db = TestDb::with_workflow(&with_timers(&timers));
    db.start("1");
    db.advance_and_run_due("2 hours");
    db.define(&with_timers(&timers[1..]));

    migrate(&db, "timers", "1");

    db.advance_and_run_due("1 day");
    assert_eq!(db.logged(), ["spent 01:00:00", "kept 03:00:00"]);
}

#[test]
fn a_paused_instance_stays_paused_and_its_new_timer_waits() {
    let db = TestDb::with_workflow(&with_timers(&[("old", "1 year")]));
    db.start("1");
    db.run("select wf_pause('timers', 1)");
    db.define(&with_timers(&[("new", "1 hour")]));

    migrate(&db, "timers", "1");

    db.advance_and_run_due("1 day");
    assert_eq!(db.view("wf_instances", "version, status"), ["2|paused"]);
    assert_eq!(db.count("log"), 0);
    db.run("select wf_resume('timers', 1); select wf_run_due()");
    assert_eq!(db.count("log where line like 'new %'"), 1);
}

#[test]
fn a_registered_instance_starts_on_its_new_version() {
    let db = TestDb::with_workflow(DOOR);
    db.run("select wf_register('door', 1)");
    db.define(&DOOR.replace("closed", "shut"));

    migrate(&db, "door", "1");

    assert_eq!(db.status("1"), "registered");
    assert_eq!(db.start("1")["states"], json!(["shut"]));
}

#[test]
fn what_a_history_state_has_recorded_comes_along() {
    let definition = "\
name: resumable
initial: busy
states:
  busy:
    initial: first
    on: {park: parked}
    states:
      first: {on: {next: second}}
      second: {}
      where_we_were: {type: history}
  parked: {on: {unpark: where_we_were}}
";
    let db = TestDb::with_workflow(definition);
    db.start("1");
    db.send("1", "next");
    db.send("1", "park");
    db.define(&definition.replace("second", "later").replace("  busy:\n", "  added: {}\n  busy:\n"));

    migrate(&db, "resumable", r#"1, state_map => '{"second": "later"}'"#);

    assert_eq!(db.send("1", "unpark")["states"], json!(["later"]));
}

const TOILING: &str = r#"1, state_map => '{"working": "toiling"}'"#;

#[test]
fn a_claimed_task_comes_along() {
    let db = with_task("");
    let claim = db.claim("chores");
    db.define(&task("").replace("working", "toiling").replace("target: done", "target: left"));

    migrate(&db, "task", TOILING);

    assert_eq!(db.view("wf_tasks", "state, status"), ["toiling|claimed"]);
    assert_eq!(db.json(&claim.complete())["states"], json!(["left"]));
}

#[test]
fn a_task_that_the_new_version_lacks_is_cancelled() {
    let db = with_task("");
    let claim = db.claim("chores");
    db.define("{name: task, initial: working, states: {working: {}}}");

    migrate(&db, "task", "1");

    assert_eq!(db.json(&claim.complete())["result"], "ignored");
}

#[test]
fn a_job_comes_along_and_runs_the_new_versions_actions() {
    let db = TestDb::with_workflow(&job("actions: {sql: insert into log values ('old')}"));
    db.start("1");
    db.define(&job("actions: {sql: insert into log values ('new')}").replace("working", "toiling"));

    migrate(&db, "job", TOILING);

    db.run_due();
    assert_eq!(db.logged(), ["new"]);
}

#[test]
fn a_loop_comes_along_and_spawns_nothing_twice() {
    let db = fanned_out("count: 3\nconcurrency: 1");
    tell_children(&db, "finish", &[1]);
    db.define(&parent("count: 3\nconcurrency: 1").replace("working", "toiling"));

    migrate(&db, "parent", TOILING);

    tell_children(&db, "finish", &[2]);
    tell_children(&db, "finish", &[3]);
    assert_eq!(checklist(&db), "finished finished finished");
    assert_eq!(db.states("1"), ["done"]);
}

#[test]
fn an_enqueued_event_reaches_the_new_version() {
    let db = two_doors();
    db.run("select wf_enqueue_event('door', 1, 'open')");

    migrate(&db, "door", "1");

    db.run_due();
    assert_eq!(db.states("1"), ["ajar"]);
}

#[test]
fn a_bad_state_map_changes_nothing_and_says_why() {
    let db = two_doors();

    for (state_map, culprit) in [
        (r#"{"opened": "agape"}"#, "agape"),
        (r#"{"opned": "ajar"}"#, "opned"),
        (r#"{"opened": 7}"#, "opened"),
        ("[]", "state_map"),
    ] {
        let call = format!("select wf_migrate('door', all_instances => true, state_map => '{state_map}')");
        assert_contains(&db.fails("22023", &call).to_string(), culprit);
    }

    assert_eq!(db.view("wf_instances", "version, open_problems"), ["1|0"; 2]);
}

#[test]
fn a_state_map_that_gives_an_illegal_configuration_is_refused() {
    let db = TestDb::with_workflow("name: pair\ntype: parallel\nstates: {left: {}, right: {}}");
    db.start("1");
    db.define("name: pair\ninitial: up\nstates: {up: {}, down: {}}");

    let error =
        db.fails("22023", r#"select wf_migrate('pair', 1, state_map => '{"left": "up", "right": "down"}')"#);

    assert_contains(&error.to_string(), "down");
    assert_eq!(db.view("wf_instances", "version, states"), ["1|{left,right}"]);
}

#[test]
fn what_to_migrate_must_be_named_and_exist() {
    let db = two_doors();

    for arguments in ["'nothing', 1", "'door', 9", "'door', 1, to_version => 9"] {
        db.fails("WF002", &format!("select wf_migrate({arguments})"));
    }
    assert!(db.try_rows("select wf_migrate('door')").is_err(), "a forgotten key must not mean all");
}

#[test]
fn migrating_takes_the_operate_privilege() {
    let db = two_doors();
    let operator = db.user("operator");

    db.run(&format!("select wf_grant('door', '{}', '{{read,start,send,work}}')", operator.user));
    operator.fails("42501", "select wf_migrate('door', 1)");

    db.run(&format!("select wf_grant('door', '{}', '{{operate}}')", operator.user));
    assert_eq!(migrate(&operator, "door", "1"), ["1|1|2|migrated"]);
}

#[test]
fn a_migration_that_waits_for_a_step_sees_where_it_led() {
    let db = two_doors();
    let sender = db.connect();
    sender.run("begin; select wf_send_event('door', 1, 'open')");

    let migration = db.connect().run_in_background(&format!("select wf_migrate('door', 1, {AJAR})"));
    wait_for_a_blocked_connection(&db);
    sender.run("commit");

    migration.join().unwrap();
    assert_eq!((&db.get("1")["version"], db.states("1")), (&json!(2), vec!["ajar".into()]));
}

#[test]
fn no_event_is_lost_while_instances_migrate_back_and_forth() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workflow(COUNTER);
        db.run("select wf_start('counter', n) from generate_series(0, 4) as n");
        db.define(&COUNTER.replace("states:\n", "states:\n  added: {}\n"));

        thread::scope(|scope| {
            for sender in (0..4).map(|_| db.connect_at(level)) {
                scope.spawn(move || {
                    (0..50).for_each(|n| {
                        drop(
                            sender.until_it_commits(&format!(
                                "select wf_send_event('counter', {n} % 5, 'add')"
                            )),
                        )
                    })
                });
            }
            for version in [2, 1].repeat(10) {
                migrate(&db, "counter", &format!("all_instances => true, to_version => {version}"));
            }
        });

        assert_eq!(db.view("wf_instances", "version, states, data->'n'"), ["1|{counting}|40"; 5]);
    }
}

#[test]
fn a_state_that_would_be_done_without_its_on_done_is_refused() {
    let definition = "name: nest
initial: outer
states:
  outer: {initial: inner, on_done: after, states: {inner: {on: {end: ended}}, ended: {type: final}}}
  after: {type: final}";
    let db = TestDb::with_workflow(definition);
    db.start("1");
    db.define(&format!("{definition}\ndescription: second"));

    let error = db.fails("22023", r#"select wf_migrate('nest', 1, state_map => '{"inner": "ended"}')"#);

    assert_contains(error.message(), "\"outer\" would be done");
}

#[test]
fn a_quorum_that_the_new_version_lowers_ends_the_join() {
    let keys = |quorum| format!("count: 3\nuntil: (wf.loop->>'finished')::int >= {quorum}");
    let db = fanned_out(&keys(3));
    tell_children(&db, "finish", &[1, 2]);
    db.define(&parent(&keys(2)));

    db.run("select wf_migrate('parent', 1); select wf_run_due()");

    assert_eq!(db.states("1"), ["done"]);
}

#[test]
fn a_tasks_timeout_follows_the_new_version_and_counts_from_when_it_was_armed() {
    for (keys, due) in [("timeout: 1h", &["01:00:00"][..]), ("timeout: 2h", &["02:00:00"]), ("", &[])] {
        let db = with_task("timeout: 1h");
        db.advance("30 minutes");
        db.define(&format!("{}description: second", task(keys)));

        db.run("select wf_migrate('task', 1)");

        assert_eq!(db.view("wf_agenda", "due_at::time"), due, "with {keys:?}");
    }
}

#[test]
fn a_new_required_parameter_comes_from_the_row_or_is_refused() {
    let db = TestDb::with_workflow(&format!("{DOOR}params: {{a: {{mode: per_workflow}}}}"));
    db.run(r#"select wf_set_row('door', 'front', '{"a": 1}'), wf_start('door', row_name => 'front')"#);
    db.define(&format!("{DOOR}params: {{a: {{mode: per_workflow}}, b: {{mode: per_workflow}}}}"));
    assert_contains(db.fails("22023", "select wf_migrate('door', 'front')").message(), "\"b\" must be set");

    db.run(r#"select wf_set_row('door', 'front', '{"a": 9, "b": 2}'); select wf_migrate('door', 'front')"#);

    assert_eq!(db.get("front")["params"], json!({"a": 1, "b": 2}));
}

#[test]
fn a_timer_that_leaves_a_missing_state_closes_its_problem() {
    let db = TestDb::with_workflow(&crate::charts::timed("raise: x"));
    db.start("1");
    db.define(&crate::charts::timed("raise: x").replace("waiting", "pending"));
    assert_eq!(migrate(&db, "timed", "1"), ["1|1|2|state_missing"]);

    db.run_due();

    assert_eq!(db.view("wf_problems", "status, resolution"), ["resolved|obsolete"]);
}
