//! Each file in examples/, run through psql as a reader would.

use std::path::{Path, PathBuf};

use crate::harness::*;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")
}

/// Returns what it printed.
pub fn run_example_in(db: &TestDb, name: &str) -> String {
    let file = folder().join(name).with_extension("sql");
    let arguments = ["-XAt", "-v", "ON_ERROR_STOP=1", "-f", file.to_str().unwrap(), &db.name];
    db.cluster.run_program("psql", &arguments)
}

/// Returns the database that the example leaves, and what it printed.
pub fn run_example(name: &str) -> (TestDb, String) {
    // The others drive the agenda themselves.
    let db = if name == "demo" { TestDb::with_workers("") } else { TestDb::blank("") };
    let printed = run_example_in(&db, name);
    (db, printed)
}

/// The states after each step.
fn route(db: &TestDb, workflow: &str, key: &str) -> String {
    db.on(workflow).history(key, "array_to_string(to_states, '+')").join(" ")
}

#[test]
fn every_example_runs_to_its_end() {
    let examples = files_under(&folder(), "sql");
    assert!(!examples.is_empty());

    // Those with a test of their own need not run twice.
    for path in examples {
        let name = path.file_stem().unwrap().to_str().unwrap();
        if !include_str!("examples.rs").contains(&format!("run_example(\"{name}\")")) {
            let (db, _) = run_example(name);
            assert!(db.count("wf_instances") > 0, "{name} started nothing");
        }
    }
}

#[test]
fn a_bottling_line_resets_in_its_super_state_unless_a_child_overrides_it() {
    let (db, _) = run_example("bottling_line");

    assert_eq!(route(&db, "bottling_line", "bottle-1"), "empty filled empty filled capped uncapping broken");
    assert_eq!(db.on("bottling_line").get("bottle-1")["completion"], "failed");
}

#[test]
fn an_employee_returns_from_leave_to_the_same_grade() {
    let (db, _) = run_example("employee_leave");

    assert_eq!(route(&db, "employee", "ada"), "junior senior unpaid_leave senior");
}

#[test]
fn onboarding_resumes_through_two_levels_of_history() {
    let (db, _) = run_example("pause_and_resume");

    assert_eq!(
        route(&db, "onboarding", "grace"),
        "profile upload_id take_photo on_hold take_photo on_hold upload_id"
    );
}

#[test]
fn a_request_escalates_twice_and_is_approved_the_third_time() {
    let (db, _) = run_example("escalation");

    assert_eq!(
        db.rows("select level, at::date from escalation order by at"),
        ["1|2030-01-03", "2|2030-01-05"]
    );
    assert_eq!(
        db.on("escalation").view("wf_instances", "states, completed_at::date"),
        ["{auto_approved}|2030-01-07"]
    );
}

#[test]
fn an_sla_warns_at_eighty_percent_and_then_is_breached() {
    let (db, _) = run_example("sla");

    assert_eq!(
        db.rows("select ticket, alert, at::time from sla_alert order by at, ticket"),
        ["ticket-1|warning|16:00:00", "ticket-2|warning|16:00:00", "ticket-2|breach|18:00:00"]
    );
    assert_eq!(db.on("sla").view("wf_instances", "key, states"), ["ticket-1|{met}", "ticket-2|{breached}"]);
}

#[test]
fn an_issue_cannot_be_closed_once_its_sla_is_overdue() {
    let (db, _) = run_example("issue_and_sla");

    assert_eq!(
        db.on("issue_and_sla").view("wf_instances", "key, status, states"),
        ["issue-1|completed|{closed,met}", "issue-2|running|{open,overdue}"]
    );
    db.fails("WF003", "select wf_send_event('issue_and_sla', 'issue-2', 'close')");
}

#[test]
fn a_review_ends_when_approval_and_notification_both_have() {
    let (db, _) = run_example("approval_and_notification");

    assert_eq!(
        route(&db, "approval_and_notification", "policy-1"),
        "pending+sending approved+sending published"
    );
    assert_eq!(db.rows("select topic, ref from outbox"), ["review_started|policy-1"]);
}

#[test]
fn purchases_are_routed_by_amount() {
    let (db, _) = run_example("routing_by_amount");

    assert_eq!(
        db.on("routing_by_amount").view("wf_instances", "key, states"),
        ["coffee|{approved}", "forklift|{director}", "laptop|{manager}"]
    );
}

#[test]
fn a_retry_loop_gives_up_after_three_attempts() {
    let (db, _) = run_example("retry_loop");

    assert_eq!(route(&db, "retry_loop", "invoice-1"), "charging waiting charging waiting charging given_up");
    assert_eq!(db.on("retry_loop").data("invoice-1"), json!({"attempts": 3}));
}

#[test]
fn a_batch_import_pauses_between_rounds_and_resumes_where_it_left_off() {
    let (db, printed) = run_example("batch_import");

    assert_contains(&printed, r#"paused|{"done": 300, "total": 1000}|300"#);
    assert_contains(&printed, r#"completed|{"done": 1000, "total": 1000}|1000"#);
    assert_eq!(db.on("batch_import").states("customers"), ["imported"]);
}

#[test]
fn an_order_ships_once_each_of_its_lines_is_picked() {
    let (db, printed) = run_example("order_lines");

    for status in ["waiting", "created", r#"finished|{"shelf": "S"}"#] {
        assert_contains(&printed, &format!("order/42/lines/3|{status}"));
    }
    assert_eq!(db.on("order").states("42"), ["shipped"]);
}

#[test]
fn two_of_three_directors_decide_and_the_third_task_is_withdrawn() {
    let (db, _) = run_example("two_of_three");

    assert_eq!(
        db.on("two_of_three").view("wf_instances", "key, states"),
        ["new-roof|{approved}", "yacht|{rejected}"]
    );
    assert_eq!(db.rows("select status from wf_loop_checklist where item_no = 2"), ["cancelled"; 2]);
    assert_eq!(db.count("wf_tasks"), 0);
}

#[test]
fn a_copied_problem_flow_writes_to_the_outbox_only_on_cancel() {
    let (db, _) = run_example("problem_outbox");

    assert_eq!(
        db.on("booking").view("wf_instances", "key, completion"),
        ["ada|finished", "alan|finished", "grace|stopped"]
    );
    assert_eq!(db.rows("table outbox"), ["booking_cancelled|grace|invalid_data"]);
}

#[test]
fn a_collector_sets_a_bad_file_aside_goes_on_and_reprocesses_it() {
    let (db, printed) = run_example("file_collector");

    assert_eq!(db.on("load_file").view("wf_attempts", "key"), ["tuesday.csv"; 4]);
    assert_eq!(
        db.rows("select attributes->>'name', attributes->>'modified_at', status from wf_error_store"),
        ["tuesday.csv|2029-12-25T06:00:00|reprocessed"]
    );
    assert_contains(&printed, "\n1 2 5 6\n");
    assert_contains(&printed, "\n1 2 3 4 5 6\n");
    assert_eq!(db.on("file_collector").states("week-52"), ["collected"]);
}

#[test]
fn a_trigger_drives_a_parcel_whose_state_is_mirrored_to_its_row() {
    let (db, _) = run_example("trigger_and_mirror");

    db.fails("WF003", "update parcel set last_scan = 'deliver' where id = 2");

    assert_eq!(db.rows("select * from parcel order by id"), ["1|deliver|delivered", "2||announced"]);
}

#[test]
fn collectors_skip_the_maintenance_window_and_lose_no_record() {
    let (db, printed) = run_example("collectors");

    assert_eq!(
        db.rows("select to_char(run_at, 'Dy HH24:MI') from wf_group_runs where status = 'skipped'"),
        ["Sat 05:00"]
    );
    assert_eq!(
        db.rows("select to_char(run_at, 'Dy HH24:MI'), records_so_far from round_summary order by run_at"),
        ["Fri 05:00|18", "Fri 11:00|36", "Fri 17:00|54", "Sat 17:00|126", "Mon 05:00|234"]
    );
    assert_eq!(db.count("remote_record"), 0);
    assert_contains(&printed, r#""password": "********""#);
    assert_contains(
        &printed,
        "Sat 2030-01-05 ............x.......................*...........      1      1",
    );
}

#[test]
fn a_subscription_follows_its_trial_duns_by_its_plan_and_keeps_its_anniversary() {
    let (db, _) = run_example("subscription");
    db.run("set timezone = 'Europe/Paris'");

    assert_eq!(
        db.rows("select to_char(at, 'MM-DD HH24'), to_states[1] from wf_history where kind = 'timer' order by entry_no"),
        ["01-21 09|reminding", "01-28 09|reminding", "01-31 09|charging", "02-28 09|charging", "03-01 09|charging", "03-04 09|charging"]
    );
    assert_eq!(db.rows("select event, due_at from wf_agenda"), ["renew|2030-03-31 09:00:00+02"]);
}

#[test]
fn support_deadlines_skip_closed_hours_and_a_holiday_that_is_added_later() {
    let (db, printed) = run_example("support_hours");

    assert_contains(&printed, "printer|answer|2030-04-22 11:30:00+02");
    assert_contains(&printed, "printer|answer|2030-04-23 11:30:00+02");
    assert_contains(&printed, "outage|{escalated}|\nprinter|{solved}|02:30:00");
    assert_eq!(db.rows("select timer, due_at from wf_agenda"), ["solution|2030-04-24 13:30:00+00"]);
}

#[test]
fn a_shipment_takes_the_webhook_that_came_before_its_tracking_number() {
    let (db, printed) = run_example("shipment");

    assert_eq!(route(&db, "shipment", "order-7"), "booking booked in_transit delivered");
    assert_eq!(db.on("shipment").history("JD9999", "kind, at"), ["undelivered|2030-01-02 09:00:00+00"]);
    assert_contains(&printed, r#""result": "completed""#);
}

#[test]
fn an_expense_is_passed_by_two_others_than_its_submitter() {
    let (db, printed) = run_example("four_eyes");

    assert_contains(&printed, "}\n0\n");
    assert_eq!(db.rows("select actor from wf_task_log order by id"), ["alan", "grace"]);
    assert_eq!(
        db.on("four_eyes").view("wf_tasks", "queue, state, input->'amount'"),
        ["payouts|approved|850"]
    );
}

#[test]
fn a_saga_refunds_the_charge_that_was_in_flight_and_then_returns_the_stock() {
    let (_db, printed) = run_example("order_saga");

    assert_contains(&printed, "1|reserving|done|{}\n2|charging|done|{\"receipt\": \"R-77\"}\n{cancelled}|10");
}
