//! `undo` and `compensate`.

use crate::harness::*;

const SAGA: &str = r#"
name: saga
initial: buying
states:
  buying:
    initial: reserving
    on: {cancel: undoing}
    on_error: undoing
    states:
      reserving:
        job: {actions: {set: {seat: 7}}}
        undo: {job: {actions: {sql: "insert into log values ('release ' || (wf.payload->'result'->>'seat'))"}}}
        on_done: charging
      charging:
        task: {queue: charges, input: {sum: 5}, timeout: 1 day, retry: {retries: 1, delay: 0s}}
        undo: {task: {queue: refunds, input: wf.payload, retry: {retries: 1, delay: 0s}}}
        on_done: shipping
      shipping:
        task: {queue: parcels}
        on_done: shipped
  undoing:
    compensate: all
    on: {wait: waiting}
    on_done: cancelled
  waiting:
    on: {cancel: undoing}
  shipped: {type: final}
  cancelled: {type: final, failure: true}
"#;

fn charging_in(source: &str) -> TestDb {
    let db = TestDb::with_workflow(source);
    db.start("1");
    db.run_due();
    db
}

fn undos(db: &Connection) -> Vec<String> {
    db.rows("select state, status from wf_undo_log order by undo_no")
}

/// Does each refund, and returns the results that they were for.
fn wind_up(db: &TestDb) -> Vec<String> {
    db.run_due();
    let refunds = db.rows("select input->'result' from wf_claim_tasks('refunds', 'me', 9) where wf_complete_task(task_id, token => token) is not null");
    db.run_due();
    assert_eq!((db.states("1"), db.logged()), (vec!["cancelled".to_owned()], vec!["release 7".to_owned()]));
    assert_eq!(db.count("workflow_engine.agenda"), 0);
    refunds
}

#[test]
fn undos_run_newest_first_one_at_a_time_with_what_was_done() {
    let db = charging_in(SAGA);
    let key = db.row("select idempotency_key from wf_claim_tasks('charges', 'me') where wf_complete_task(task_id, '9', token) is not null");

    db.send("1", "cancel");
    db.run_due();

    assert_eq!(
        (undos(&db), db.logged().len()),
        (vec!["reserving|recorded".to_owned(), "charging|running".to_owned()], 0)
    );
    assert_eq!(
        db.json("select input from wf_tasks where state = 'undoing'"),
        json!({"input": {"sum": 5}, "result": 9, "task_id": 1, "idempotency_key": key})
    );
    assert_eq!(wind_up(&db), ["9"]);
    assert_eq!(undos(&db), ["reserving|done", "charging|done"]);
    db.run("select wf_delete('saga', 1)");
    assert_eq!(db.count("workflow_engine.undo"), 0);
}

#[test]
fn a_claim_in_flight_is_waited_for_and_undone_if_it_may_have_had_its_effect() {
    type End = fn(&TestDb, &Claim);
    let ends: [(End, &[&str]); 6] = [
        (|db, claim| assert_eq!(db.json(&claim.complete())["result"], "ignored"), &["{}"]),
        (|db, claim| db.run(&claim.release()), &[]),
        (|db, claim| db.run(&claim.fail("")), &[]),
        (|db, claim| db.run(&claim.fail(", kind => 'timeout'")), &["null"]),
        (|db, _| db.advance("5 minutes"), &["null"]),
        (
            |db, claim| {
                db.advance("4 minutes");
                assert!(!db.holds(&claim.heartbeat()));
                db.advance_and_run_due("4 minutes");
                db.run(&[claim.complete(), claim.complete()].join(";"));
            },
            &["{}"],
        ),
    ];
    for (number, (end, refunds)) in ends.into_iter().enumerate() {
        let db = charging_in(SAGA);
        let claim = db.claim("charges");
        db.send("1", "cancel");
        db.run_due();
        assert_eq!(undos(&db), ["reserving|recorded"]);

        end(&db, &claim);

        assert_eq!(wind_up(&db), refunds, "end {number}");
    }
}

#[test]
fn an_attempt_with_an_unknown_outcome_is_undone_once_and_others_not_at_all() {
    for (attempts, refunds) in [
        ("", &[][..]),
        ("release", &[]),
        ("fail fail", &[]),
        ("unclaimed", &[]),
        ("lapse", &["null"]),
        ("lapse fail", &["null"]),
        ("lapse lapse", &["null"]),
        ("lapse complete", &["{}"]),
    ] {
        let db = charging_in(SAGA);

        for attempt in attempts.split_whitespace() {
            match attempt {
                "release" => db.run(&db.claim("charges").release()),
                "fail" => db.run(&db.claim("charges").fail("")),
                "complete" => db.run(&db.claim("charges").complete()),
                "unclaimed" => _ = db.advance_and_run_due("3 days"),
                _ => _ = (db.claim("charges"), db.advance_and_run_due("5 minutes")),
            }
        }
        db.run("select wf_send_event('saga', 1, 'cancel', unhandled => 'ignore')");

        assert_eq!(wind_up(&db), refunds, "{attempts}");
    }
}

#[test]
fn a_failing_undo_opens_a_problem_and_skip_passes_over_only_that_one() {
    for (action, status) in [("retry", "done"), ("skip", "skipped")] {
        let db = charging_in(SAGA);
        db.run(&db.claim("charges").complete());
        db.run("alter table log add constraint closed check (false)");
        db.send("1", "cancel");
        (0..2).for_each(|_| db.run(&db.claim("refunds").fail("")));
        assert_eq!(db.view("wf_problems", "state, payload->'input'"), [r#"undoing|{"sum": 5}"#]);

        db.resolve("1", action);
        db.run("select wf_complete_task(id) from wf_tasks where workflow = 'saga'; select wf_run_due(); alter table log drop constraint closed");
        assert_eq!(undos(&db), ["reserving|running".to_owned(), format!("charging|{status}")]);
        db.resolve("1", action);

        assert_eq!(
            (db.states("1"), &undos(&db)[0]),
            (vec!["cancelled".to_owned()], &format!("reserving|{status}"))
        );
        assert_eq!(db.logged().len(), usize::from(action == "retry"));
    }
}

#[test]
fn leaving_keeps_the_rest_and_an_undo_in_flight_is_not_done_twice() {
    for (is_completed, refunds) in [(true, 0), (false, 1)] {
        let db = charging_in(SAGA);
        db.run(&db.claim("charges").complete());
        db.send("1", "cancel");
        let refund = db.claim("refunds");

        db.send("1", "wait");
        db.send("1", "cancel");
        db.run_due();
        assert_eq!(db.count("wf_tasks"), 0);
        db.run(&if is_completed { refund.complete() } else { refund.release() });

        assert_eq!(wind_up(&db).len(), refunds);
        assert_eq!(
            db.count(
                "(select distinct idempotency_key from workflow_engine.task where queue = 'refunds') keys"
            ),
            1
        );
    }
}

#[test]
fn a_pause_holds_it_and_a_stop_does_not_compensate() {
    let db = charging_in(SAGA);
    db.run(&db.claim("charges").complete());
    db.send("1", "cancel");
    let refund = db.claim("refunds");

    db.run("select wf_pause('saga', 1)");
    db.run(&refund.complete());
    db.run_due();
    db.run("select wf_stop('saga', 1); select wf_run_due()");

    assert_eq!(
        (undos(&db), db.count("workflow_engine.agenda")),
        (vec!["reserving|recorded".to_owned(), "charging|done".to_owned()], 0)
    );
}

#[test]
fn a_state_without_work_is_recorded_at_each_entry_and_states_choose_what_is_undone() {
    let db = TestDb::with_workflow(
        "name: w\ninitial: outer\nstates:
  outer:
    undo: {job: {actions: {sql: insert into log values ('outer')}}}
    initial: part
    on: {undo: undoing}
    states:
      part:
        initial: inner
        states:
          inner:
            undo: {job: {actions: {sql: insert into log values ('inner')}}}
            on: {again: inner}
  undoing: {compensate: [part], on_done: rest}
  rest: {entry: {sql: insert into log values ('rest')}, compensate: outer, on_done: done}
  done: {type: final}",
    );
    db.start("1");
    db.send("1", "again");

    db.send("1", "undo");
    db.run_due();

    assert_eq!(
        (db.logged(), db.status("1")),
        (["inner", "inner", "rest", "outer"].map(String::from).to_vec(), "completed".to_owned())
    );
}

#[test]
fn a_migration_carries_undos_to_renamed_states_and_keeps_those_that_have_gone() {
    let without_release =
        SAGA.lines().filter(|line| !line.contains("release")).collect::<Vec<_>>().join("\n");
    for is_undoing in [false, true] {
        let db = charging_in(SAGA);
        let charge = db.claim("charges");
        db.send("1", "cancel");
        if is_undoing {
            db.run(&charge.complete());
        }

        db.define(
            &without_release
                .replace("charging", "paying")
                .replace("undoing", "unwinding")
                .replace("input: wf.payload,", "input: {result: 2},"),
        );
        db.run(
            r#"select wf_migrate('saga', 1, state_map => '{"charging": "paying", "undoing": "unwinding"}')"#,
        );
        db.run(&charge.complete());

        assert_eq!(wind_up(&db), [if is_undoing { "{}" } else { "2" }]);
    }
}

#[test]
fn an_undo_that_nothing_runs_is_a_warning() {
    let db = TestDb::with_workflow(&SAGA.replace("compensate: all", "compensate: shipping"));

    assert_eq!(
        db.rows("select message from wf_check()"),
        [
            "nothing runs the \"undo\" of state \"reserving\"",
            "nothing runs the \"undo\" of state \"charging\"",
            "state \"undoing\" compensates no state that has an \"undo\""
        ]
    );
}

#[test]
fn a_claim_that_outlasts_the_tasks_timeout_is_waited_for() {
    let db = charging_in(&SAGA.replace("1 day, retry: {retries: 1, delay: 0s}", "1 minute"));
    let claim = db.claim("charges");
    db.advance_and_run_due("2 minutes");
    assert_eq!((db.states("1"), db.count("wf_tasks")), (vec!["undoing".to_owned()], 0));

    db.run(&claim.complete());

    assert_eq!(wind_up(&db), ["{}"]);
}

#[test]
fn an_operators_result_is_undone_and_so_is_a_doubtful_attempt_with_another_input() {
    for (kind, resolution, refunds) in [
        ("action_failed", "'skip'", &[][..]),
        ("action_failed", "'skip', '4'", &["4"]),
        ("timeout", "'skip'", &["null"]),
        ("timeout", "'skip', '4'", &["4"]),
        ("timeout", "'retry'", &["7"]),
        ("timeout", "'retry', '{\"sum\": 6}'", &["7", "null"]),
    ] {
        let db = charging_in(&SAGA.replace("    on_error: undoing\n", ""));
        db.run(&db.claim("charges").fail(&format!(", kind => '{kind}', retryable => false")));
        db.run_due();

        db.run(&format!("select wf_resolve_problem(id, {resolution}) from wf_problems"));
        db.run("select wf_complete_task(id, '7') from wf_tasks where queue = 'charges'");
        db.send("1", "cancel");
        let first = db.rows("select input->'result' from wf_claim_tasks('refunds', 'me') where wf_complete_task(task_id, token => token) is not null");

        assert_eq!([first, wind_up(&db)].concat(), refunds, "{kind} {resolution}");
    }
}

#[test]
fn a_migration_repairs_an_undo_that_has_begun() {
    let saga = |state: &str, undo: &str| {
        format!(
            "name: w\ninitial: {state}\nstates: {{{state}: {{undo: {undo}, on: {{cancel: u}}}}, u: {{compensate: {state}, on_done: z}}, z: {{type: final}}}}"
        )
    };
    let (broken, task) = ("{job: {actions: {sql: select 1 / 0}}}", "{task: {queue: q}}");
    let job = "{job: {actions: {sql: insert into log values (1)}}}";
    for (old, new) in [(broken, job), (broken, task), (task, job), (task, task)] {
        let db = TestDb::with_workflow(&saga("a", old));
        db.start("1");
        db.send("1", "cancel");
        db.run_due();

        db.define(&saga("b", new));
        db.run(r#"select wf_migrate('w', 1, state_map => '{"a": "b"}')"#);
        db.run("select wf_resolve_problem(id, 'retry') from wf_problems where status = 'open'; select wf_run_due()");
        assert_eq!(db.count("wf_tasks") + db.count("log"), 1, "{old} to {new}");
        db.run("select wf_complete_task(id) from wf_tasks; select wf_run_due()");

        assert_eq!((db.states("1"), undos(&db)), (vec!["z".to_owned()], vec!["b|done".to_owned()]));
        assert_eq!(db.count("log"), i64::from(new == job));
    }
}

#[test]
fn a_migration_does_not_hide_an_open_task_behind_an_awaited_one() {
    let source = "name: w\ntype: parallel\nstates: {
        x: {initial: a, states: {a: {task: {queue: p}, undo: {task: {queue: r}}, on: {leave_a: a2}}, a2: {}}},
        y: {initial: b, states: {b: {task: {queue: q}, undo: {task: {queue: r}}, on: {leave_b: b2}}, b2: {}}}}";
    let db = TestDb::with_workflow(source);
    db.start("1");
    let claim = db.claim("q");
    db.send("1", "leave_b");
    db.define(&source.replace("queue: r", "queue: s"));
    db.run(r#"select wf_migrate('w', 1, state_map => '{"b": "a"}')"#);

    db.send("1", "leave_a");
    db.run(&claim.complete());

    assert_eq!((db.count("wf_tasks"), undos(&db)), (0, vec!["a|recorded".to_owned()]));
}

/// `changes` are made to a version that has lost the state `charging`.
fn without_charging(source: &str, changes: &[(&str, &str)]) -> String {
    let (start, end) = (source.find("      charging:").unwrap(), source.find("      shipping:").unwrap());
    let rest = [&source[..start], &source[end..]].concat().replace("on_done: charging", "on_done: shipping");
    changes.iter().fold(rest, |source, (old, new)| source.replace(old, new))
}

#[test]
fn the_undo_of_a_state_that_is_gone_stays_in_reach() {
    let (parent, undoer) = (("buying", "purchasing"), ("undoing", "unwinding"));
    for (reach, changes, state_map) in [
        ("buying", &[][..], json!({})),
        ("buying", &[parent], json!({})),
        ("buying", &[undoer], json!({})),
        ("buying", &[parent, undoer], json!({"buying": "purchasing"})),
        ("buying", &[parent, undoer], json!({"undoing": "unwinding"})),
        ("[reserving, charging]", &[(", charging]", "]")], json!({})),
    ] {
        for is_awaited in [false, true] {
            let old = SAGA.replace("compensate: all", &format!("compensate: {reach}")).replace(
                "{cancel: undoing}\n    on_error",
                "{cancel: undoing, skip: shipping}\n    on_error",
            );
            let db = charging_in(&old);
            let charge = db.claim("charges");
            db.run(&if is_awaited {
                "select wf_send_event('saga', 1, 'skip')".to_owned()
            } else {
                charge.complete()
            });

            for (comment, state_map) in [("", &state_map), ("description: again", &json!({}))] {
                db.define(&(without_charging(&old, changes) + comment));
                assert_eq!(
                    db.row(&format!("select outcome from wf_migrate('saga', 1, state_map => '{state_map}')")),
                    "migrated"
                );
            }
            db.send("1", "cancel");
            db.run_due();
            db.run(&charge.complete());

            assert_eq!(wind_up(&db), ["{}"], "{reach} {changes:?} {is_awaited}");
        }
    }
}

#[test]
fn a_migration_does_not_leave_an_undo_out_of_reach() {
    let old = SAGA.replace("compensate: all", "compensate: buying");
    let db = charging_in(&old);
    db.run(&db.claim("charges").complete());
    db.define(&without_charging(&old, &[("buying", "purchasing"), ("undoing", "unwinding")]));

    assert_eq!(
        db.row("select outcome, detail from wf_migrate('saga', 1)"),
        r#"state_missing|state "charging" does not exist in version 2, and nothing there would run its undo"#
    );

    db.fails(
        "WF004",
        &format!("select wf_resolve_problem({}, 'move', target => 'unwinding')", db.problem_id("1")),
    );
    db.run(r#"select wf_migrate('saga', 1, state_map => '{"undoing": "unwinding"}')"#);
    db.send("1", "cancel");
    assert_eq!((wind_up(&db), db.count("wf_problems where status = 'open'")), (vec!["{}".to_owned()], 0));
}

#[test]
fn a_migration_corrects_the_input_of_an_undo_that_has_failed() {
    let db = charging_in(&SAGA.replace("input: wf.payload,", "input: {result: wf.payload->'inptu'},"));
    db.run(&db.claim("charges").complete());
    db.send("1", "cancel");
    db.run_due();
    db.run(&db.claim("refunds").fail(", retryable => false"));
    db.run_due();
    let key = || db.row("select idempotency_key from workflow_engine.task where queue = 'refunds'");
    let first_key = key();

    db.define(&SAGA.replace("input: wf.payload,", "input: {result: wf.payload->'input'},"));
    db.run("select wf_migrate('saga', 1)");
    db.resolve("1", "retry");

    assert_eq!(key(), first_key);
    assert_eq!(wind_up(&db), [r#"{"sum": 5}"#]);
}

#[test]
fn an_undo_does_not_pass_to_a_state_that_takes_over_its_name() {
    let source = |states: &[(&str, &str)]| {
        let state = |(name, queue): &(&str, &str)| match *queue {
            "" => format!("{name}: {{on: {{}}}}"),
            _ => format!("{name}: {{undo: {{task: {{queue: {queue}}}}}}}"),
        };
        let states: Vec<_> = states.iter().map(state).collect();
        format!(
            "name: w\ninitial: p\nstates: {{p: {{type: parallel, on: {{go: q}}, states: {{{}}}}}, q: {{on: {{cancel: u}}}}, u: {{compensate: all}}}}",
            states.join(", ")
        )
    };
    let (first, gone, moved) =
        (source(&[("x", "unx"), ("y", "uny")]), source(&[("x", "uny")]), source(&[("z", ""), ("x", "uny")]));
    let again = |source: &str| (format!("{source}\ndescription: again"), json!({}));
    let (to_gone, to_moved) =
        ((gone.clone(), json!({"y": "x"})), (moved.clone(), json!({"x": "z", "y": "x"})));
    for versions in [
        vec![to_gone.clone()],
        vec![to_gone, again(&gone)],
        vec![to_moved.clone(), again(&moved)],
        vec![to_moved, (again(&first).0, json!({"z": "x", "x": "y"}))],
    ] {
        let db = TestDb::with_workflow(&first);
        db.start("1");
        db.send("1", "go");
        for (source, state_map) in &versions {
            db.define(source);
            assert_eq!(
                db.row(&format!("select outcome from wf_migrate('w', 1, state_map => '{state_map}')")),
                "migrated"
            );
        }

        db.send("1", "cancel");
        (0..2).for_each(|_| db.run("select wf_run_due(); select wf_complete_task(id) from wf_tasks"));

        assert_eq!(db.rows("select queue from wf_task_log order by id"), ["uny", "unx"], "{versions:?}");
    }
}

#[test]
fn a_corrected_undo_keeps_its_new_key_when_it_is_begun_again() {
    let db = charging_in(SAGA);
    db.run(&db.claim("charges").complete());
    db.send("1", "cancel");
    db.run_due();
    db.run(&db.claim("refunds").fail(", retryable => false"));
    db.run(&format!(r#"select wf_resolve_problem({}, 'retry', '{{"sum": 4}}')"#, db.problem_id("1")));
    let key = || db.row("select idempotency_key from wf_claim_tasks('refunds', 'me')");
    let corrected = key();

    db.send("1", "wait");
    db.advance_and_run_due("1 hour");
    db.send("1", "cancel");
    db.run_due();

    assert_eq!(key(), corrected);
}

#[test]
fn a_move_after_a_migration_does_not_lose_the_undo_of_a_claim() {
    let old = SAGA.replace("compensate: all", "compensate: [charging]");
    let db = charging_in(&old);
    db.claim("charges");
    db.define(&old.replace("charging", "paying").replace("undoing", "unwinding"));
    db.run("select wf_migrate('saga', 1)");

    db.fails(
        "WF004",
        &format!("select wf_resolve_problem({}, 'move', target => 'shipping')", db.problem_id("1")),
    );
}

#[test]
fn an_undo_that_a_migration_records_keeps_its_state() {
    let source = |name: &str, work: &str| {
        format!(
            "name: w\ninitial: {name}\nstates: {{{name}: {{{work}, undo: {{task: {{queue: r}}}}, on: {{cancel: u}}}}, u: {{compensate: [{name}]}}}}"
        )
    };
    let db = TestDb::with_workflow(&source("a", "task: {queue: q}"));
    db.start("1");
    db.define(&source("b", "subprocess: {workflow: w, count: 0}"));
    db.run(r#"select wf_migrate('w', 1, state_map => '{"a": "b"}'); select wf_run_due()"#);

    db.send("1", "cancel");
    db.run_due();

    assert_eq!(undos(&db), ["b|running"]);
}

#[test]
fn an_attempt_in_doubt_keeps_its_input_for_its_undo_through_a_migration() {
    let old = SAGA.replace("    on_error: undoing\n", "");
    let db = charging_in(&old);
    (0..2).for_each(|_| _ = (db.claim("charges"), db.advance_and_run_due("5 minutes")));
    db.define(&old.replace("sum: 5", "sum: 6"));
    db.run("select wf_migrate('saga', 1)");

    db.resolve("1", "retry");
    db.send("1", "cancel");

    assert_eq!(db.rows("select input from wf_undo_log where state = 'charging'"), [r#"{"sum": 5}"#]);
}

#[test]
fn a_migration_can_cancel_one_compensation_and_rename_another_that_waits_for_it() {
    let source = |first: &str, second: &str| {
        format!(
            "name: w\ninitial: x\nstates: {{x: {{undo: {{task: {{queue: r}}}}, always: p}},
               p: {{type: parallel, states: {{a: {{{first}}}, {second}: {{compensate: all}}}}}}}}"
        )
    };
    let db = TestDb::with_workflow(&source("compensate: all", "b"));
    db.start("1");
    db.run_due();
    db.define(&source("", "c"));

    db.run(r#"select wf_migrate('w', 1, state_map => '{"b": "c"}'); select wf_run_due()"#);

    assert_eq!((db.view("wf_tasks", "state"), db.count("wf_attempts")), (vec!["c".to_owned()], 0));
}
