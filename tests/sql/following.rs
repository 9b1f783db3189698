//! Timers that follow the data or count from an anchor, and jitter.

use crate::charts::ringing;
use crate::harness::*;

const FOLLOWING: &str = "{at: (wf.data->>'at')::timestamptz, follow: true, event: ring}";

fn set(db: &Connection, time: &str) {
    db.send_with("1", "set", json!({"at": Some(format!("2030-{time}")).filter(|_| !time.is_empty())}));
}

fn following_until(time: &str) -> TestDb {
    let db = TestDb::with_workflow(&ringing(FOLLOWING));
    db.start("1");
    set(&db, time);
    db
}

#[test]
fn a_timer_follows_its_date_to_later_earlier_and_none() {
    let db = following_until("01-05");

    for (time, due) in
        [("01-09", &["01-09 00:00"][..]), ("01-03", &["01-03 00:00"]), ("", &[]), ("01-04", &["01-04 00:00"])]
    {
        set(&db, time);
        assert_eq!(db.due_times(), due);
    }
    db.advance_and_run_due("1 month");

    assert_eq!(db.logged(), ["01-04 00:00"]);
}

#[test]
fn one_that_has_fired_is_armed_again_only_for_the_future() {
    let db = following_until("01-05");
    db.advance_and_run_due("6 days");

    for time in ["01-05", "01-06", "", "01-07", "01-02"] {
        set(&db, time);
        assert_eq!(db.count("wf_agenda"), 0, "{time}");
    }
    set(&db, "01-08");
    db.advance_and_run_due("6 days");

    assert_eq!(db.logged(), ["01-05 00:00", "01-08 00:00"]);
}

#[test]
fn one_that_has_not_fired_is_due_at_once_for_the_past() {
    let db = following_until("");
    db.advance("6 days");

    set(&db, "01-02");

    assert_eq!(db.run_due(), 1);
}

#[test]
fn its_now_is_the_states_entry_and_others_stay_put() {
    let at = "at: wf.now + (wf.data->>'wait')::interval";
    let db = TestDb::with_workflow(&ringing(&format!(
        "{{{at}, follow: true, event: ring}}, {{{at}, event: ring}}"
    )));
    db.start_with("1", json!({"wait": "2 days"}));
    db.advance("1 day");

    db.send_with("1", "set", json!({"wait": "5 days"}));

    assert_eq!(db.due_times(), ["01-03 00:00", "01-06 00:00"]);
}

#[test]
fn it_follows_corrections_private_data_and_a_jobs_round() {
    for (change, state) in [
        (r#"select wf_set_data('w', 1, '{"at": "2030-01-09"}')"#, ""),
        (r#"select wf_pause('w', 1); select wf_set_data('w', 1, '{"at": "2030-01-09"}')"#, ""),
        (
            "select wf_send_event('w', 1, 'go')",
            "on: {go: {actions: {set_private: {at: {literal: 2030-01-09}}}}}",
        ),
        ("select wf_run_due()", "job: {actions: {set: {at: {literal: 2030-01-09}}}}"),
    ] {
        let timer = "{at: ((wf.data || wf.private)->>'at')::timestamptz, follow: true, target: a}";
        let db = TestDb::with_workflow(&format!(
            "name: w\ninitial: a\nafter: {timer}\nstates: {{a: {{{state}}}}}"
        ));
        db.start_with("1", json!({"at": "2030-01-05"}));

        db.run(change);

        assert_eq!(db.due_times(), ["01-09 00:00"], "{change}");
    }
}

#[test]
fn leaving_its_state_leaves_nothing_and_a_bad_date_fails_its_step() {
    let db = following_until("01-02");

    db.fails("22007", r#"select wf_send_event('timed', 1, 'set', '{"at": "soon"}')"#);
    assert_eq!(db.advance_and_run_due("2 days"), 1);
    db.send("1", "leave");
    set(&db, "02-01");

    assert_eq!(db.count("workflow_engine.agenda"), 0);
}

#[test]
fn a_firing_that_has_failed_moves_with_its_date_and_only_then() {
    let db = following_until("01-02");
    db.run("alter table log add constraint closed check (false)");
    db.advance_and_run_due("2 days");
    db.run("alter table log drop constraint closed");

    for (time, problem) in [("01-02", "open|"), ("01-09", "resolved|obsolete")] {
        set(&db, time);
        assert_eq!(db.view("wf_problems", "status, resolution"), [problem]);
    }
    db.advance_and_run_due("1 month");

    assert_eq!(db.logged(), ["01-09 00:00"]);
}

#[test]
fn a_transaction_that_began_before_it_fired_does_not_arm_it_again() {
    let db = following_until("01-02");
    let earlier = db.connect();
    db.advance_and_run_due("2 days");

    set(&earlier, "01-02");

    assert_eq!(db.count("wf_agenda"), 0);
}

#[test]
fn a_migration_knows_whether_it_has_fired() {
    let plain = FOLLOWING.replace("follow: true", "follow: false");
    for (old, new) in [(FOLLOWING, FOLLOWING), (&plain, FOLLOWING)] {
        let db = TestDb::with_workflow(&ringing(old));
        db.start_with("fired", json!({"at": "2030-01-02"}));
        db.start("unarmed");
        db.advance_and_run_due("3 days");

        db.define(&ringing(&format!("{{delay: 1 year, event: leave}}, {new}")));
        db.run("select wf_migrate('timed', all_instances => true)");
        db.run(r#"select wf_set_data('timed', key, '{"at": "2030-01-03"}') from wf_instances"#);

        assert_eq!(db.rows("select key from wf_agenda where event = 'ring'"), ["unarmed"], "{old}");
    }
}

#[test]
fn a_migration_can_end_the_following() {
    let db = following_until("");

    db.define(&ringing("{at: wf.now + interval '1 day', event: ring}"));
    db.run("select wf_migrate('timed', 1)");
    set(&db, "01-09");

    assert_eq!((db.due_times(), db.count("workflow_engine.agenda")), (vec!["01-02 00:00".to_owned()], 1));
}

#[test]
fn keys_that_cannot_work_are_refused() {
    let db = TestDb::new();

    for (timer, part) in [
        ("at: (wf.payload->>'at')::timestamptz, follow: true", "cannot read wf.payload"),
        ("delay: 1 day, follow: true", "belongs to a timer with \"at\""),
        ("delay: 1 day, from: wf.now", "belongs to a timer with \"every\""),
        ("every: 1 day, from: 2030-01-31", "looks like a date"),
    ] {
        let source = quote(&ringing(&format!("{{{timer}, event: ring}}")));
        assert_contains(db.fails("WF001", &format!("select wf_define({source})")).message(), part);
    }
}

#[test]
fn periods_count_from_their_anchor_and_only_later_ones_fire() {
    let db = TestDb::with_workflow(&ringing(
        "{every: 1 month, from: (wf.data->>'from')::timestamptz, event: ring}",
    ));

    for (from, fired) in [
        (json!("2027-01-31 06:00"), ["01-31 06:00", "02-28 06:00", "03-31 06:00"]),
        (json!("2030-01-01"), ["02-01 00:00", "03-01 00:00", "04-01 00:00"]),
        (json!("2030-01-30"), ["01-30 00:00", "02-28 00:00", "03-30 00:00"]),
        (Value::Null, ["02-01 00:00", "03-01 00:00", "04-01 00:00"]),
    ] {
        db.run("begin");
        db.start_with("1", json!({"from": from}));
        db.advance_and_run_due("3 months");
        assert_eq!(db.logged(), fired, "{from}");
        db.run("rollback");
    }
    db.fails("22023", r#"select wf_start('timed', 1, '{"from": "infinity"}')"#);
}

#[test]
fn a_migration_moves_a_timer_to_its_new_anchor() {
    let db = TestDb::with_workflow(&ringing("{every: 1 month, event: ring}"));
    db.start("1");
    db.advance("2 days");

    db.define(&ringing("{every: 1 month, from: {literal: 2029-06-10}, event: ring}"));
    db.run("select wf_migrate('timed', 1)");
    db.advance_and_run_due("40 days");

    assert_eq!(db.logged(), ["01-10 00:00", "02-10 00:00"]);
}

#[test]
fn jitter_shortens_each_wait_by_up_to_its_share() {
    for (jitter, least) in [("0.5", 50), ("{sql: wf.data->'share'}", 75), ("0", 100)] {
        let retry = format!("retry: {{retries: 1, delay: 1 hour, max_delay: 100 seconds, jitter: {jitter}}}");
        let db = TestDb::with_workflow(&format!(
            "name: w\n{retry}\ninitial: a\nstates: {{a: {{job: {{actions: {{sql: select 1 / 0}}}}}}}}"
        ));

        db.run(r#"select wf_start('w', n, '{"share": 0.25}') from generate_series(1, 200) n; select wf_run_due()"#);

        let waits = "from wf_agenda, extract(epoch from run_at - due_at) wait";
        let range = format!("min(wait) between {least} and {least} + 5 and max(wait) between 95 and 100");
        assert!(db.holds(&format!("select count(*) = 200 and {range} {waits}")), "{jitter}");
        if jitter.contains("sql") {
            db.fails("22023", r#"select wf_start('w', 0, '{"share": 2}')"#);
        }
    }
}
