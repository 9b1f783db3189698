//! Aliases, and the events that wait for them.

use crate::harness::*;

pub const PARCEL: &str = "
name: parcel
initial: open
states:
  open:
    on:
      label: {actions: {alias: wf.payload->'as'}}
      scan:
        actions:
          sql: insert into log values (wf.key || coalesce(wf.payload->>'at', ''))
      close: closed
  closed: {type: final}
";

fn label(key: &str, alias: &str) -> String {
    format!("select wf_send_event('parcel', '{key}', 'label', jsonb_build_object('as', {alias}))")
}

fn labelled() -> TestDb {
    let db = TestDb::with_workflow(PARCEL);
    db.start("1");
    db.run(&label("1", "'T'"));
    db
}

#[test]
fn an_alias_works_wherever_a_key_does() {
    let db = labelled();
    db.define("{name: hub, initial: a, states: {a: {entry: {send: {event: scan, to: {workflow: parcel, key: wf.key}}}}}}");

    assert_eq!(db.send("T", "scan")["key"], "1");
    db.run(
        "select wf_enqueue_event('parcel', 'T', 'scan'); select wf_start('hub', 'T'); select wf_run_due()",
    );
    assert_eq!(db.logged(), ["1"; 3]);
    for call in [
        "wf_pause(@)",
        "wf_resume(@)",
        "wf_set_data(@, '{}')",
        "wf_note(@, 'n', '1')",
        "wf_get(@, instance_id => 1)",
        "wf_wait(@, '{open}')",
        "wf_start(@, if_exists => 'return')",
        "wf_stop(@)",
        "wf_delete(@)",
    ] {
        assert_eq!(db.json(&format!("select {}", call.replace('@', "'parcel', 'T'")))["key"], "1", "{call}");
    }
    assert_eq!(db.count("workflow_engine.instance where key <> 'T' or alias_of is not null"), 0);
}

#[test]
fn an_instance_lists_each_alias_once_and_views_show_no_more_instances() {
    let db = labelled();

    for alias in ["42", "'T'", "'1'", "null"] {
        db.run(&label("T", alias));
    }

    assert_eq!(db.get("42")["aliases"], json!(["T", "42"]));
    assert_eq!(db.view("wf_instances", "key"), ["1"]);
    assert_eq!(db.view("wf_stats", "running"), ["1"]);
    db.define(&format!("{PARCEL}priority: 1"));
    assert_eq!(db.rows("select key from wf_migrate('parcel', all_instances => true)"), ["1"]);
}

#[test]
fn a_bad_or_taken_alias_fails_its_step() {
    let db = labelled();
    db.start("2");
    db.run("select wf_register('parcel', 3)");

    for (code, alias) in [
        ("WF005", "'T'"),
        ("WF005", "1"),
        ("WF005", "3"),
        ("22023", "''"),
        ("22023", "true"),
        ("22023", "array[1]"),
        ("WF008", "repeat('x', 1001)"),
    ] {
        db.fails(code, &label("2", alias));
    }
    db.fails("WF005", "select wf_start('parcel', 'T')");
    db.fails("WF008", &(label("2", "'n' || n") + " from generate_series(1, 1001) n"));

    assert_eq!((&db.get("2")["aliases"], &db.get("2")["seq"]), (&json!([]), &json!(1)));
}

#[test]
fn afterwards_it_means_the_newest_that_had_it() {
    let db = labelled();
    db.send("T", "close");
    assert_eq!(db.get("T")["key"], "1");

    db.start("2");
    db.run(&label("2", "'T'"));
    db.run(&label("2", "1"));
    assert_eq!([&db.get("T")["key"], &db.get("1")["key"]], ["2"; 2]);
    db.send("T", "close");
    assert_eq!(db.start("T")["key"], "T");

    for holder in ["2", "1"] {
        db.run("select wf_delete('parcel', 'T')");
        assert_eq!(db.get("T")["key"], holder);
    }
}

#[test]
fn retention_and_a_drop_take_the_aliases() {
    for removal in ["select wf_run_due()", "select wf_drop('parcel', cascade => true)"] {
        let db = TestDb::with_workflow(&format!("{PARCEL}retention: 0s"));
        db.start("1");
        db.run(&label("1", "'T'"));
        db.run("select wf_send_event('parcel', 'T', 'close', idempotency_key => 'k')");

        db.run(removal);

        assert_eq!([db.count("workflow_engine.instance"), db.count("workflow_engine.idempotency")], [0, 0]);
    }
}

#[test]
fn events_that_came_early_are_taken_in_order_and_later_ones_belong_to_the_instance() {
    let db = TestDb::with_workflow(PARCEL);
    db.start("1");
    db.run(r#"select wf_send_event('parcel', 'T', 'scan', jsonb_build_object('at', at), 'hold') from unnest('{a, b}'::text[]) at;
              select wf_enqueue_event('parcel', 'T', 'scan', at => '2030-02-01')"#);

    db.run(&label("1", "'T'"));
    assert_eq!(db.logged(), ["1a", "1b"]);
    db.send("1", "close");

    assert_eq!(db.history("1", "kind").last().unwrap(), "undelivered");
    assert_eq!(db.count("workflow_engine.agenda"), 0);
}

#[test]
fn a_job_gives_an_alias_when_its_round_ends() {
    let db = TestDb::with_workflow(
        "name: w\ninitial: a\nstates: {a: {job: {actions: {alias: {literal: T}}}, on: {go: b}}, b: {}}",
    );
    db.run("select wf_send_event('w', 'T', 'go', unhandled => 'hold')");
    db.start("1");

    db.run_due();

    assert_eq!(db.states("T"), ["b"]);
}

#[test]
fn an_idempotency_key_counts_under_the_key_and_its_aliases_before_and_after() {
    let db = TestDb::with_workflow(PARCEL);
    db.start("1");
    let send = |key, name| {
        format!(
            "select wf_send_event('parcel', '{key}', 'scan', unhandled => 'hold', idempotency_key => '{name}')"
        )
    };
    db.run(&send("T", "early"));
    db.run(&label("1", "'T'"));
    db.run(&send("T", "late"));

    for (key, name) in [("T", "early"), ("1", "early"), ("T", "late"), ("1", "late")] {
        assert_eq!(db.json(&send(key, name))["result"], "duplicate", "{key} {name}");
    }
    assert_eq!(db.logged(), ["1"; 2]);
}

#[test]
fn an_alias_and_its_event_meet_in_either_order_at_each_isolation_level() {
    let events = [
        "select wf_send_event('parcel', 'T', 'scan', unhandled => 'hold')",
        "select wf_enqueue_event('parcel', 'T', 'scan')",
        "select wf_enqueue_event('parcel', 'T', 'scan'); select wf_run_due()",
    ];
    let (db, alias) = (TestDb::with_workflow(PARCEL), label("1", "'T'"));
    for level in ISOLATION_LEVELS {
        let (first, second) = (db.connect_at(level), db.connect_at(level));
        for (event, is_awaited) in events.into_iter().flat_map(|event| [(event, false), (event, true)]) {
            for [opening, following] in [[event, &alias], [&alias, event]] {
                db.start("1");
                if is_awaited {
                    db.run("select wf_send_event('parcel', 'T', 'unheard', unhandled => 'hold')");
                }

                first.run(&format!("begin; {opening}"));
                std::thread::scope(|scope| {
                    let other = scope.spawn(|| second.until_it_commits(following));
                    let is_waiting = "exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')";
                    wait_until("the second waits or ends", || other.is_finished() || db.holds(is_waiting));
                    if first.try_rows("commit").is_err() {
                        other.join().unwrap();
                        first.until_it_commits(opening);
                    }
                });
                db.run_due();

                assert_eq!(db.logged(), ["1"], "{level}: {opening}, then {following}");
                db.run("select wf_delete('parcel', 1); truncate log");
            }
        }
    }
}

#[test]
fn an_event_waits_for_whoever_is_taking_over_a_completed_instances_alias() {
    let db = labelled();
    db.send("T", "close");
    db.start("2");
    let (taker, sender) = (db.connect(), db.connect());

    taker.run(&format!("begin; {}", label("2", "'T'")));
    let sending =
        sender.run_in_background("select wf_send_event('parcel', 'T', 'scan', unhandled => 'hold')");
    db.wait_for_a_lock_wait();
    taker.run("commit");
    sending.join().unwrap();

    assert_eq!(db.logged(), ["2"]);
}

#[test]
fn of_two_that_take_one_alias_side_by_side_the_second_fails() {
    let db = TestDb::with_workflow(PARCEL);
    db.run("select wf_start('parcel', 1), wf_start('parcel', 2)");
    let (first, second) = (db.connect(), db.connect());

    first.run(&format!("begin; {}", label("1", "'T'")));
    std::thread::scope(|scope| {
        scope.spawn(|| second.fails("WF005", &label("2", "'T'")));
        db.wait_for_a_lock_wait();
        first.run("commit");
    });

    assert_eq!(db.get("T")["key"], "1");
}

#[test]
fn an_event_that_waited_under_an_alias_is_no_second_use_of_its_idempotency_key() {
    for (early, is_overlapping) in
        [("wf_send_event", false), ("wf_enqueue_event", false), ("wf_enqueue_event", true)]
    {
        let db = TestDb::with_workflow(PARCEL);
        db.start("1");
        let sender = db.connect();
        sender.run(&format!(
            "begin; select {early}('parcel', 'T', 'scan', unhandled => 'hold', idempotency_key => 'k')"
        ));
        if !is_overlapping {
            sender.run("commit");
        }

        db.run("select wf_send_event('parcel', 1, 'scan', idempotency_key => 'k')");
        db.run(&label("1", "'T'"));
        sender.run("commit");
        db.run_due();

        assert_eq!((db.logged().len(), db.count("wf_agenda")), (1, 0), "{early} {is_overlapping}");
    }
}

#[test]
fn a_repeat_under_a_reused_alias_does_not_use_up_the_new_holders_idempotency_key() {
    let db = labelled();
    db.run(
        "select wf_send_event('parcel', 'T', 'close', idempotency_key => 'k'); select wf_start('parcel', 2)",
    );
    db.run(&label("2", "'T'"));

    let results = ["T", "2"].map(|key| {
        db.row(&format!(
            "select wf_send_event('parcel', '{key}', 'close', idempotency_key => 'k')->>'result'"
        ))
    });

    assert_eq!(results, ["duplicate", "handled"]);
}

#[test]
fn a_deletion_takes_what_was_sent_to_an_alias() {
    let db = labelled();
    db.send("T", "close");
    db.run("select wf_enqueue_event('parcel', 'T', 'scan', at => at, unhandled => 'error') from unnest('{2030-01-01, 2031-01-01}'::date[]) at");
    db.run_due();
    assert_eq!(db.get("1")["open_problems"], 1);

    db.run("select wf_delete('parcel', 1)");

    assert_eq!(["wf_problems", "wf_attempts", "wf_agenda"].map(|view| db.view(view, "key").len()), [0; 3]);
}

#[test]
fn an_event_that_has_waited_for_an_aliass_last_holder_does_not_keep_its_lock() {
    let db = labelled();
    db.run(&label("1", "'U'"));
    db.send("T", "close");
    db.start("2");
    let (taker, sender) = (db.connect(), db.connect());
    taker.run(&format!("begin; {}", label("2", "'T'")));
    let sending = sender.run_in_background("begin; select wf_send_event('parcel', 'T', 'scan')");
    db.wait_for_a_lock_wait();

    taker.run("commit");
    sending.join().unwrap();

    assert_eq!(
        db.count("(select from workflow_engine.instance where key = '1' for update skip locked) free"),
        1
    );
}
