//! The order of claims, and their limits.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::charts::with_task;
use crate::harness::*;

const LIMITED: &str = "priority: wf.data->'priority', limits: [provider, {name: tenant, key: wf.data->>'tenant'}], retry: {retries: 99, delay: 0s}";

fn limited(provider: &str, tenant: &str) -> TestDb {
    let db = TestDb::new();
    db.run(&format!("select wf_define_limit('provider'{provider}), wf_define_limit('tenant'{tenant})"));
    db.using(&with_task(LIMITED))
}

/// The first letter of each key is its tenant.
fn start(db: &Connection, keys: &str) {
    keys.split(' ').for_each(|key| _ = db.start_with(key, json!({"tenant": key[..1]})));
}

fn claimed(db: &Connection, most: u32) -> String {
    db.rows(&format!("select key from wf_claim_tasks('q', 'me', {most})")).join(" ")
}

fn end(db: &Connection, key: &str, call: &str) {
    db.run(&format!("select {call} from workflow_engine.task where key = '{key}' and token is not null"));
}

#[test]
fn claims_take_the_highest_priority_and_then_the_oldest_over_all_workflows() {
    let db = TestDb::with_workflow(&with_task("priority: wf.data->'priority'"));
    db.define(&(with_task("").replace("name: w", "name: v") + "priority: 2"));
    for (key, priority) in [
        ("low", json!(-1)),
        ("plain", Value::Null),
        ("high", json!("5")),
        ("two", json!(2)),
        ("also_high", json!(5)),
    ] {
        db.start_with(key, json!({"priority": priority}));
    }
    db.on("v").start("usual");

    assert_eq!(
        db.rows("begin; select key from wf_claim_tasks('q', 'me', 9, workflows => '{v}'); rollback"),
        ["usual"]
    );
    assert_eq!([claimed(&db, 1), claimed(&db, 9)], ["high", "also_high two usual plain low"]);
    db.fails("22023", r#"select wf_start('w', 0, '{"priority": 1.5}')"#);
    db.fails("WF002", "select wf_claim_tasks('q', 'me', workflows => '{x}')");
}

#[test]
fn a_task_takes_room_under_all_of_its_limits_or_none() {
    let db = limited(", 3", ", 1");
    db.run("select wf_define_limit('tenant', 2, key => 'b')");
    start(&db, "a1 a2 b1 b2 b3 c1");

    assert_eq!(claimed(&db, 9), "a1 b1 b2");
    assert_eq!(
        db.rows("select name, key, max_claimed, claimed from wf_limits order by 1, 2"),
        ["provider||3|3", "tenant|b|2|2", "tenant||1|3"]
    );
    end(&db, "b1", "wf_complete_task(id, token => token)");
    assert_eq!(claimed(&db, 9), "b3");
    db.send("b2", "leave");
    assert_eq!(claimed(&db, 9), "");
    end(&db, "b2", "wf_release_task(id, token)");
    assert_eq!(claimed(&db, 9), "c1");
    db.run("select wf_delete('w', 'a1')");
    assert_eq!(claimed(&db, 9), "a2");
}

#[test]
fn a_rate_counts_claims_in_any_span_and_a_release_gives_its_share_back() {
    let db = limited("", ", max_rate => 2, per => '10 seconds'");
    start(&db, "a1 a2 a3 a4 a5");
    assert_eq!(claimed(&db, 1), "a1");
    db.advance("6 seconds");
    assert_eq!(claimed(&db, 9), "a2");

    end(&db, "a1", "wf_complete_task(id, token => token)");
    assert_eq!(claimed(&db, 9), "");
    end(&db, "a2", "wf_release_task(id, token)");
    assert_eq!(claimed(&db, 9), "a2");
    for (wait, keys) in [("3 seconds", ""), ("1 second", "a3"), ("6 seconds", "a4")] {
        db.advance(wait);
        assert_eq!(claimed(&db, 9), keys);
    }
}

#[test]
fn new_figures_count_the_claims_that_have_been_made() {
    let db = limited("", "");
    start(&db, "a1 a2 a3 a4 a5 a6");
    claimed(&db, 3);
    end(&db, "a1", "wf_complete_task(id, token => token)");

    for (change, keys) in [
        ("wf_define_limit('tenant', 2)", ""),
        ("wf_define_limit('tenant', 3, key => 'a')", "a4"),
        ("wf_drop_limit('tenant', 'a')", ""),
        ("wf_define_limit('tenant', 0)", ""),
        ("wf_drop_limit('tenant')", "a5 a6"),
    ] {
        db.run(&format!("select {change}"));
        assert_eq!(claimed(&db, 9), keys, "{change}");
    }
    db.fails("WF002", "select wf_start('w', 1)");
}

#[test]
fn a_heartbeat_keeps_room_but_does_not_take_back_what_a_lapsed_lease_has_lost() {
    let db = limited(", 1", "");
    start(&db, "a1 a2");
    let first = db.claim("q");
    db.advance("4 minutes");
    db.run(&first.heartbeat());
    db.advance("4 minutes");
    assert_eq!(claimed(&db, 9), "");

    db.advance("1 minute");

    assert_eq!(claimed(&db, 9), "a2");
    db.fails("WF009", &first.heartbeat());
}

#[test]
fn claims_side_by_side_neither_wait_nor_pass_a_limit_nor_miss_its_room() {
    for limit in [
        "wf_define_limit('provider', 2)",
        "wf_define_limit('tenant', max_rate => 2)",
        "wf_limit_queue('w', 'q', 2)",
    ] {
        let db = limited("", "");
        db.run(&format!("select {limit}"));
        start(&db, "a1 a2 a3 a4");
        let claimers = ISOLATION_LEVELS.map(|level| db.connect_at(level));
        claimers.iter().for_each(|claimer| claimer.run("begin"));

        assert_eq!(claimers.each_ref().map(|claimer| claimed(claimer, 1)), ["a1", "a2", ""], "{limit}");
        claimers.iter().zip(["rollback", "commit", "commit"]).for_each(|(claimer, end)| claimer.run(end));

        assert_eq!(claimed(&db, 9), "a1", "{limit}");
    }
}

#[test]
fn a_task_that_is_committed_after_its_line_has_emptied_is_still_claimed() {
    let db = limited("", "");
    start(&db, "a1");
    let late = db.connect();
    late.run("begin");
    start(&late, "a2");

    assert_eq!(claimed(&db, 9), "a1");
    late.run("commit");

    assert_eq!(claimed(&db, 9), "a2");
    assert_eq!(db.count("workflow_engine.front"), 0);
}

#[test]
fn many_full_keys_are_set_aside_until_each_has_room() {
    let db = limited("", ", 1");
    start(
        &db,
        &"abcdefgh".chars().map(|tenant| format!("{tenant}1 {tenant}2")).collect::<Vec<_>>().join(" "),
    );
    assert_eq!(claimed(&db, 99), "a1 b1 c1 d1 e1 f1 g1 h1");
    assert_eq!(
        (db.count("workflow_engine.front where full_limit is not null"), db.count("wf_inbox")),
        (8, 8)
    );

    end(&db, "c1", "wf_complete_task(id, token => token)");
    db.run("select wf_define_limit('tenant', 2, key => 'e')");
    assert_eq!(claimed(&db, 99), "c2 e2");
    db.advance("5 minutes");

    assert_eq!(claimed(&db, 99), "a2 b2 d2 f2 g2 h2");
}

#[test]
fn keys_that_are_no_longer_used_leave_no_slots() {
    let db = limited("", ", 1, 1");

    for number in 0..30 {
        db.start_with("1", json!({"tenant": number}));
        db.run(&db.claim("q").complete());
        db.advance("10 minutes");
    }

    assert_eq!(db.count("workflow_engine.slot"), 3);
}

/// After each random change, a claim gets what a plain search of all the tasks would choose.
#[test]
fn claims_agree_with_a_search_of_all_tasks() {
    let db = limited(", 12", ", 1");
    db.run("select wf_define_limit('tenant', 3, key => 0)");
    let steps = prop::collection::vec((0..10, 0..16, 0..3, 1..4_u32), 500)
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();

    for (number, (action, tenant, priority, wanted)) in steps.into_iter().enumerate() {
        let of_one = |call, status| {
            format!(
                "select {call} from (select * from workflow_engine.task where status = '{status}' order by md5(id || '{number}') limit 1) t"
            )
        };
        match action {
            0..4 => _ = db.start_with(&number.to_string(), json!({"tenant": tenant, "priority": priority})),
            4 => db.run(&of_one("wf_complete_task(id, token => token)", "claimed")),
            5 => db.run(&of_one("wf_release_task(id, token)", "claimed")),
            6 => db.run(&of_one("wf_fail_task(id, 'no', token)", "claimed")),
            7 => db.run(&of_one("wf_pause('w', key), wf_resume('w', key), wf_stop('w', key)", "ready")),
            _ => _ = db.advance_and_run_due("20 seconds"),
        }
        let tasks = db.rows("select t.status, data->>'tenant', t.key from workflow_engine.task t join wf_instances i on i.id = t.instance_id
                             where t.status in ('claimed', 'ready') order by t.status, t.priority desc, ready_at, t.id");
        let (mut taken, mut expected) = (HashMap::new(), Vec::new());
        for [status, tenant, key] in
            tasks.iter().map(|row| <[_; 3]>::try_from(row.split('|').collect::<Vec<_>>()).unwrap())
        {
            let has_room = taken.values().sum::<u32>() < 12
                && taken.get(tenant).unwrap_or(&0) < if tenant == "0" { &3 } else { &1 };
            if status == "claimed" || has_room && expected.len() < wanted as usize {
                *taken.entry(tenant).or_insert(0) += 1;
                expected.extend((status == "ready").then_some(key));
            }
        }
        assert_eq!(claimed(&db, wanted), expected.join(" "), "step {number}");
    }
}

#[test]
fn a_limit_takes_work_to_use_and_ownership_to_change() {
    let db = TestDb::new();
    let (staff, team) = (db.owner("staff"), db.owner("team"));
    team.define(&with_task("limits: provider"));
    assert_eq!(team.row("select message from wf_check()"), "limit \"provider\" does not exist");
    team.fails("WF002", "select wf_start('w')");
    staff.run("select wf_define_limit('provider', 1)");

    for call in [
        "wf_start('w')",
        "wf_define_limit('provider', 9)",
        "wf_define_limit('provider', 9, key => 1)",
        "wf_drop_limit('provider')",
        "wf_drop_limit('provider', 1)",
    ] {
        team.fails("42501", &format!("select {call}"));
    }
    staff.run("select wf_grant('provider', 'public', '{work}', kind => 'limit')");
    team.run("select wf_start('w'); select wf_limit_queue('w', 'q', max_per_minute => 5)");

    assert_eq!(team.rows("select name, workflow, queue, max_rate, per from wf_limits"), ["|w|q|5|00:01:00"]);
    for arguments in ["max_claimed => -1", "max_rate => 1, per => '0'", "key => ''"] {
        staff.fails("22023", &format!("select wf_define_limit('provider', {arguments})"));
    }
}

#[test]
fn the_idempotency_key_is_new_only_for_a_corrected_input() {
    let db = TestDb::with_workflow(&with_task("retry: {retries: 1, delay: 0s}"));
    db.start("1");
    let attempt = || {
        db.row("select idempotency_key, wf_fail_task(task_id, 'no', token) is null from wf_claim_tasks('q', 'me')")
    };

    let first = attempt();
    assert_eq!(attempt(), first);
    db.resolve("1", "retry");
    assert_eq!([attempt(), attempt()], [&*first; 2]);
    db.run(&format!("select wf_resolve_problem({}, 'retry', '[1]')", db.problem_id("1")));

    assert_ne!(attempt(), first);
}

#[test]
fn a_cancelled_claim_keeps_its_room_until_its_worker_answers_and_a_dropped_one_does_not() {
    let db = limited(", 1", "");
    db.define(&with_task("limits: provider").replace("name: w", "name: v"));
    start(&db, "a1 a2");
    db.run("select wf_start('v', 'v1')");
    let claim = db.claim("q");

    db.run("select wf_stop('w', 'a1')");
    assert_eq!(claimed(&db, 9), "");
    db.run(&claim.complete());
    assert_eq!(claimed(&db, 9), "a2");
    db.run("select wf_drop('w', cascade => true)");

    assert_eq!(claimed(&db, 9), "v1");
}

#[test]
fn a_task_with_two_keys_of_one_limit_can_reuse_an_old_slot() {
    let db = TestDb::new();
    db.run("select wf_define_limit('account', 1)");
    let db = db.using(&with_task("limits: [{name: account, key: \"'bank'\"}, {name: account, key: wf.key}]"));

    for key in ["x", "y", "z"] {
        db.start(key);
        db.run(&db.claim("q").complete());
        db.advance("2 minutes");
    }

    assert_eq!(db.count("wf_task_log where status = 'completed'"), 3);
}

#[test]
fn a_slot_that_is_freed_while_its_line_is_being_set_aside_waits_for_nobody_and_is_found() {
    let db = limited("", ", 1");
    start(&db, "a1 b1 c1 d1 e1 f1");
    assert_eq!(claimed(&db, 9), "a1 b1 c1 d1 e1 f1");
    start(&db, "a2 b2 c2 d2 e2 f2");
    let other = db.connect();
    other.run("begin");
    assert_eq!(claimed(&other, 9), "");

    db.run("set lock_timeout = '5s'");
    end(&db, "c1", "wf_complete_task(id, token => token)");
    other.run("commit");
    db.advance("1 second");

    assert_eq!(claimed(&db, 9), "c2");
}

#[test]
fn candidates_who_never_claim_are_left_no_fronts() {
    let db = TestDb::with_workflow(&with_task("candidates: [\"'me'\", wf.key]"));
    start(&db, "a b");

    assert_eq!((claimed(&db, 9), db.count("workflow_engine.front")), ("a b".to_owned(), 0));
}
