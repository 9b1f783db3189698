//! What a migration makes of an instance's data, timers and work.

use crate::charts::task;
use crate::harness::*;

/// `timers` are the items of `after`.
fn timed(timers: &str) -> String {
    format!(
        "name: timed\ninitial: a\nstates:\n  b: {{}}\n  a: {{after: [{timers}], on: {{'*': {{actions: note}}}}}}\n"
    ) + "actions:\n  note: {sql: insert into log values (wf.event || ' ' || wf.now)}\n"
}

/// The timers that wait, after a migration on day 29, each with the day on which it is due.
fn migrated(old: &str, new: &str) -> Vec<String> {
    let db = TestDb::with_workflow(&timed(old));
    db.start_with("1", json!({"day": 20}));
    db.advance_and_run_due("29 days");
    db.define(&timed(new));
    db.run("select wf_migrate('timed', 1)");
    db.view("wf_agenda", "coalesce(timer, event) || ' ' || extract(day from due_at - '2030-01-01')")
}

#[test]
fn a_changed_timer_counts_from_when_it_was_armed() {
    for (old, new, due) in [
        ("{delay: 30 days, event: e}", "{delay: 31 days, event: e}", "e 31"),
        ("{delay: 30 days, event: e}", "{delay: 20 days, event: e}", "e 20"),
        ("{delay: 30 days, target: b}", "{delay: 31 days, target: b, actions: note}", "wf.after.1.a 31"),
        ("{delay: 30 days, event: e}", "{at: wf.now + interval '40 days', event: e}", "e 40"),
        (
            "{delay: 30 days, event: e}",
            "{delay: {sql: 2 * (wf.data->>'day')::int || ' days'}, event: e}",
            "e 40",
        ),
        ("{every: 7 days, event: e}", "{every: 8 days, event: e}", "e 32"),
        ("{id: x, delay: 30 days, event: e}", "{id: x, delay: 31 days, target: b}", "x 31"),
        ("{delay: 30 days, event: e}", "{id: x, delay: 31 days, event: e}", "x 31"),
    ] {
        assert_eq!(migrated(old, new), [due], "{old} to {new}");
    }
}

#[test]
fn only_a_new_timer_counts_from_the_migration() {
    for (old, new, due) in [
        ("{id: x, delay: 30 days, event: e}", "{id: y, delay: 30 days, event: e}", &["y 59"][..]),
        (
            "{delay: 30 days, event: e}",
            "{delay: 1 day, event: e}, {delay: 30 days, event: e}",
            &["e 30", "e 30"],
        ),
        (
            "{delay: 1 day, actions: note}",
            "{delay: 2 days, actions: []}, {delay: 3 days, actions: note}",
            &["wf.after.1.a 31"],
        ),
        ("{at: null, event: e}", "{delay: 1 day, event: e}", &["e 30"]),
        ("{delay: {sql: wf.data->>'none'}, event: e}", "{delay: 1 day, event: e}", &["e 30"]),
    ] {
        assert_eq!(migrated(old, new), due, "{old} to {new}");
    }
}

#[test]
fn a_timer_that_has_fired_stays_fired() {
    let old = "{at: wf.now+interval '1 day', event: e}";
    for new in ["{at: wf.now + INTERVAL '1 day', event: e}", "{delay: 40 days, event: e}"] {
        assert_eq!(migrated(old, new), [""; 0], "{new}");
    }
}

#[test]
fn defaults_are_added_where_the_field_is_absent() {
    let first = "name: w\ninitial: a\nstates: {a: {on: {go: {actions: {set: {seen: wf.private}}}}}}\n";
    let db = TestDb::with_workflow(first);
    db.start_with("1", json!({"own": 1, "empty": null}));
    db.define(&format!("{first}data: {{cap: 1000, own: 2, empty: 3}}\nprivate: {{rate: 4}}"));

    db.run("select wf_migrate('w', 1)");

    db.send("1", "go");
    assert_eq!(db.data("1"), json!({"cap": 1000, "own": 1, "empty": null, "seen": {"rate": 4}}));
}

#[test]
fn an_always_that_holds_is_taken_in_the_background() {
    let with = |keys: &str| format!("name: w\ninitial: a\nstates: {{b: {{}}, a: {{{keys}}}}}");
    let db = TestDb::with_workflow(&with(""));
    for key in ["ready", "paused", "unready"] {
        db.start_with(key, json!({"ready": key == "ready"}));
    }
    db.define(&with("always: {guard: (wf.data->'ready')::boolean, target: b}"));

    db.run("select wf_migrate('w', all_instances => true)");
    assert_eq!(db.states("ready"), ["a"]);
    db.run_due();
    db.run(r#"select wf_pause('w', 'paused'); select wf_set_data('w', 'paused', '{"ready": true}')"#);
    db.run("select wf_run_due(); select wf_resume('w', 'paused'); select wf_run_due()");

    assert_eq!(db.view("wf_instances", "key, states"), ["paused|{b}", "ready|{b}", "unready|{a}"]);
    assert_eq!(db.history("ready", "kind"), ["start", "migrate", "always"]);
    assert_eq!(db.history("unready", "kind"), ["start", "migrate"]);
}

#[test]
fn a_dry_run_names_what_would_change_and_changes_nothing() {
    let timers = |list: &str| format!("    after: [{list}]\n");
    let db = TestDb::with_workflow(
        &(task("timeout: 1h") + &timers("{id: chase, delay: 1h, event: touch}, {delay: 2h, event: leave}")),
    );
    db.start("1");
    let second =
        task("timeout: 3h") + &timers("{id: chase, delay: 4h, event: touch}, {delay: 5h, target: done}");
    db.define(&second);
    db.define(&second.replace("task:\n          queue: chores", "job:\n          actions: []"));
    let agenda = db.view("wf_agenda", "id, due_at");
    let detail = |arguments| db.row(&format!("select detail from wf_migrate('task', 1, {arguments})"));

    db.run("set default_transaction_read_only = on");
    let (to_second, to_third) = (detail("2, dry_run => true"), detail("3, dry_run => true"));
    db.run("reset default_transaction_read_only");

    let expected = [
        "move timer \"chase\" of state \"working\", due 2030-01-01 04:00:00+00",
        "cancel timer 2 of state \"working\"",
        "add timer 2 of state \"working\", due 2030-01-01 05:00:00+00",
        "move timeout of state \"working\", due 2030-01-01 03:00:00+00",
    ];
    assert_eq!(to_second, expected.join("; "));
    assert_contains(&to_third, "cancel task of state \"working\"; add job of state \"working\"");
    assert_eq!(db.view("wf_agenda", "id, due_at"), agenda);
    assert_eq!(detail("2"), to_second);
}

#[test]
fn like_timers_that_all_change_are_known_by_their_order() {
    let reminders =
        |first, second| format!("{{delay: {first} days, event: e}}, {{delay: {second} days, event: e}}");

    assert_eq!(migrated(&reminders(1, 30), &reminders(30, 60)), ["e 60"]);
    assert_eq!(migrated(&reminders(1, 30), &reminders(30, 1)), ["e 30"]);
}

#[test]
fn a_fired_timer_that_now_repeats_is_armed() {
    assert_eq!(migrated("{id: x, delay: 1 day, event: e}", "{id: x, every: 2 days, event: e}"), ["x 31"]);
}

#[test]
fn whether_a_timer_has_fired_does_not_depend_on_the_present_data() {
    let db = TestDb::with_workflow(&timed("{id: x, delay: {sql: wf.data->>'in'}, event: e}"));
    db.start_with("fired", json!({"in": "1 day"}));
    db.start("unarmed");
    db.advance_and_run_due("2 days");
    db.run(r#"select wf_set_data('timed', 'fired', '{"in": null}'), wf_set_data('timed', 'unarmed', '{"in": "1 day"}')"#);

    for version in ["{id: x, delay: {sql: wf.data->>'in'}, event: f}", "{id: x, delay: 5 days, event: f}"] {
        db.define(&timed(version));
        db.run("select wf_migrate('timed', all_instances => true)");
    }

    assert_eq!(db.view("wf_agenda", "key, due_at::date"), ["unarmed|2030-01-08"]);
}

#[test]
fn a_new_zone_moves_every_timer_and_neither_drops_nor_repeats_a_period() {
    let timers = "{id: bill, every: 1 month, event: e}, {id: due, at: \"'2031-01-01'::date\", event: f}";
    for (is_run_first, next) in [(false, "2030-11-15 10:00"), (true, "2030-12-15 10:00")] {
        let db = TestDb::with_workflow(&timed(timers));
        db.advance("6 months 14 days 9 hours");
        db.start("1");
        db.advance_and_run_due("3 months");
        db.advance(if is_run_first { "1 month 30 minutes" } else { "1 month 2 hours" });
        db.run(&format!("select wf_run_due({})", i32::from(is_run_first)));
        db.define(&(timed(timers) + "time_zone: Europe/Berlin"));

        db.run("select wf_migrate('timed', 1)");

        let agenda = db.view("wf_agenda", "timer, to_char(due_at, 'YYYY-MM-DD HH24:MI')");
        assert_eq!(agenda, [&format!("bill|{next}"), "due|2030-12-31 23:00"]);
    }
}

fn paying(states: &str) -> TestDb {
    let db = TestDb::with_workflow(&format!("name: payroll\ninitial: a\nstates: {states}"));
    db.define("{name: task, initial: a, states: {a: {task: {queue: chores}, on_done: z}, z: {type: final}}}");
    db
}

#[test]
fn a_renamed_loop_goes_on_without_running_its_children_again() {
    let subprocess = "subprocess: {workflow: task, count: 3}";
    let two = |first: &str, second: &str| {
        format!(
            "{{{first}: {{{subprocess}, on_done: {second}}}, {second}: {{{subprocess}, on_done: z}}, z: {{}}}}"
        )
    };
    let joined = |name: &str| {
        let work =
            format!("entry: {{spawn: {{loop: {name}, workflow: task, count: 3}}}}, join: {{loop: {name}}}");
        format!("{{a: {{{subprocess}, on_done: b}}, b: {{{work}, on_done: z}}, z: {{}}}}")
    };
    let merged = format!("{{a: {{{subprocess}, on_done: z}}, z: {{}}}}");
    for (old, new, state_map, loops) in [
        (two("a", "b"), two("a", "c"), json!({"b": "c"}), ["a 1", "c 1"]),
        (two("a", "b"), two("b", "a"), json!({"a": "b", "b": "a"}), ["b 1", "a 1"]),
        (two("a", "b"), merged, json!({"b": "a"}), ["a 1", "a 2"]),
        (joined("x"), joined("y"), json!({}), ["a 1", "y 1"]),
    ] {
        let db = paying(&old);
        let pay = |count| {
            db.run_due();
            db.claim_as("chores", "me", count).iter().for_each(|claim| db.run(&claim.complete()));
            db.run_due();
        };
        db.start("1");
        pay(3);
        pay(2);

        db.define(&format!("name: payroll\ninitial: a\nstates: {new}"));
        let detail = db
            .row(&format!("select detail is null from wf_migrate('payroll', 1, state_map => '{state_map}')"));
        pay(1);

        assert_eq!((&*detail, db.states("1")), ("t", vec!["z".to_owned()]), "{new}");
        assert_eq!(
            (db.count("wf_instances"), db.count("wf_instances where completion = 'finished'")),
            (7, 6)
        );
        assert_eq!(
            db.rows(
                "select loop_name || ' ' || round from wf_loop_checklist group by 1 order by min(child_id)"
            ),
            loops
        );
    }
}

fn asking(keys: &str) -> String {
    format!("name: w\ninitial: z\nstates: {{z: {{on: {{go: a}}}}, a: {{task: {{{keys}}}, on_done: z}}}}")
}

#[test]
fn a_retry_takes_what_the_new_version_corrects() {
    let old = "queue: q, input: {who: wf.payload->'who', n: nextval('n'), to: wf.data->'mial'}";
    let (mended, kept) =
        (json!({"who": "al", "n": 1, "to": "a@b"}), json!({"who": "al", "n": 1, "to": null}));
    for (changes, failure, queue, input, has_same_key) in [
        (&[("mial", "mail")][..], "", "q", &mended, false),
        (&[("mial", "mail")], ", kind => 'timeout'", "q", &mended, true),
        (&[("queue: q", "queue: r")], "", "r", &kept, true),
        (&[("queue: q", "queue: r"), ("wf.data->'mial'", "wf.payload->'mail'")], "", "q", &kept, true),
    ] {
        for fails_first in [true, false] {
            let db = TestDb::new();
            db.run("create sequence n");
            let db = db.using(&asking(old));
            db.start_with("1", json!({"mail": "a@b"}));
            db.send_with("1", "go", json!({"who": "al"}));
            let key = || db.row("select idempotency_key from workflow_engine.task where id = 1");
            let (first_key, fail) = (key(), || db.run(&db.claim("q").fail(failure)));

            fails_first.then(fail);
            let new = changes.iter().fold(asking(old), |source, (old, new)| source.replace(old, new));
            for source in [new.clone(), new + "\ndescription: again"] {
                db.define(&source);
                db.run("select wf_migrate('w', 1)");
            }
            (!fails_first).then(fail);
            db.run_due();
            db.resolve("1", "retry");

            assert_eq!(
                &db.json(&format!("select input from wf_claim_tasks('{queue}', 'me')")),
                input,
                "{changes:?}"
            );
            assert_eq!(key() == first_key, has_same_key, "{changes:?} {failure}");
        }
    }
}

#[test]
fn a_retry_takes_the_new_limits_and_keeps_what_an_operator_has_corrected() {
    let db = TestDb::with_workflow(&asking("queue: q, input: {x: wf.key, y: 1}"));
    db.run("select wf_define_limit('l', max_claimed => 0), wf_start('w', 1), wf_send_event('w', 1, 'go')");
    db.run(&db.claim("q").fail(""));
    db.run(&format!(
        r#"select wf_resolve_problem({}, 'retry', '{{"x": 5, "y": 1, "z": 0}}')"#,
        db.problem_id("1")
    ));
    db.run(&db.claim("q").fail(""));

    db.define(&asking("queue: q, input: {x: wf.key, y: 2}, limits: l"));
    db.run("select wf_migrate('w', 1)");
    db.resolve("1", "retry");

    assert_eq!(db.view("wf_tasks", "input"), [r#"{"x": 5, "y": 2, "z": 0}"#]);
    assert_eq!(db.count("wf_claim_tasks('q', 'me')"), 0);
}

#[test]
fn a_task_takes_the_new_form_except_for_a_claim_that_has_been_made() {
    let db = TestDb::with_workflow(&asking("queue: q, input: 1, form: {ok: {type: boolean}}"));
    db.run("select wf_start('w', k), wf_send_event('w', k, 'go') from generate_series(1, 3) k");
    let (kept, released) = (db.claim("q"), db.claim("q"));

    db.define(&asking("queue: r, input: 2, form: {verdict: {type: text}}"));
    let details = db.rows("select distinct detail from wf_migrate('w', all_instances => true)");
    db.run(&released.release());

    assert_eq!(details, [r#"change form of state "a""#]);
    assert_eq!(
        db.rows("select distinct queue, input, form->'required' from wf_tasks"),
        [r#"q|1|["verdict"]"#]
    );
    db.run(&format!(r#"select wf_complete_task({}, '{{"ok": true}}', {})"#, kept.task_id, kept.token));
    for key in ["2", "3"] {
        assert_eq!(db.complete(db.task_id(key), json!({"verdict": "fine"}))["result"], "handled");
    }
}

#[test]
fn every_kind_of_work_can_be_cancelled_by_a_migration() {
    let source = |work: &str| {
        format!(
            "name: w\ncalendar: c\ninitial: x\nstates: {{x: {{undo: {{task: {{queue: q}}}}, always: a}}, a: {{{work}}}}}"
        )
    };
    for work in [
        "compensate: all",
        "task: {queue: q, due: 2 business days, timeout: 1 day}",
        "subprocess: {workflow: task}",
        "job: {actions: {sql: select 1 / 0}}",
    ] {
        let db = TestDb::with_workflow(&task(""));
        db.run("select wf_define_calendar('{name: c, day_plans: [{days: weekdays, hours: 09:00-17:00}]}')");
        let db = db.using(&source(work));
        db.start("1");
        db.run_due();
        db.claim_as("q", "me", 1);

        db.define(&source(""));
        assert_contains(&db.row("select detail from wf_migrate('w', 1)"), "cancel ");
        db.advance_and_run_due("1 hour");

        assert_eq!(db.count("wf_agenda") + db.count("wf_tasks"), 0, "{work}");
    }
}

#[test]
fn a_loop_is_not_lost_with_the_name_of_a_join_that_is_yet_to_come() {
    let states = |name: &str, join: &str| {
        format!(
            "{{a: {{entry: {{spawn: {{loop: {name}, workflow: task}}}}, on: {{go: {join}}}}}, {join}: {{join: {{loop: {name}}}, on_done: z}}, z: {{}}}}"
        )
    };
    let db = paying(&states("x", "j"));
    db.start("1");
    db.define(&format!("name: payroll\ninitial: a\nstates: {}", states("y", "k")));

    assert_eq!(db.row("select outcome from wf_migrate('payroll', 1)"), "state_missing");
    db.run(r#"select wf_migrate('payroll', 1, state_map => '{"j": "k"}')"#);
    db.send("1", "go");
    db.run_due();

    assert_eq!(db.states("1"), ["k"]);
    db.run(&db.claim("chores").complete());
    db.run_due();
    assert_eq!(db.states("1"), ["z"]);
}

#[test]
fn a_dry_run_keeps_nothing_that_a_timers_sql_has_written() {
    let db = TestDb::with_workflow(&timed("{delay: 1 day, event: e}"));
    db.run("create function noted() returns interval language sql as $$ insert into log values (1) returning interval '2 days' $$");
    db.start("1");
    db.define(&timed("{delay: {sql: noted()}, event: e}"));

    assert_contains(&db.row("select detail from wf_migrate('timed', 1, dry_run => true)"), "due 2030-01-03");
    assert_eq!(db.count("log"), 0);
}

#[test]
fn children_of_a_renamed_loop_do_not_keep_their_keys_from_the_loop_that_takes_its_name() {
    let states = |first: &str, second: &str| {
        let work = "subprocess: {workflow: task, count: 2, unfinished: leave}";
        format!("{{{first}: {{{work}, on: {{go: {second}}}}}, {second}: {{{work}}}}}")
    };
    let db = paying(&states("a", "b"));
    db.start("1");
    db.run_due();
    db.define(&format!("name: payroll\ninitial: b\nstates: {}", states("b", "a")));
    db.run(r#"select wf_migrate('payroll', 1, state_map => '{"a": "b", "b": "a"}')"#);

    db.send("1", "go");
    db.run_due();

    assert_eq!((db.count("wf_problems"), db.count("wf_instances where workflow = 'task'")), (0, 4));
}
