//! Random definitions under random calls. No result strands its instance, and nothing that was accepted
//! disappears without a record.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::harness::*;

const STATES: usize = 4;
const CHILD: &str =
    "{name: child, initial: a, states: {a: {after: {delay: 1h, target: b}}, b: {type: final}}}";

/// The keys of one of a region's states. `@` stands for the region.
fn state() -> impl Strategy<Value = String> {
    let target = || (0..=STATES).prop_map(|number| format!("@{number}"));
    let work = select(
        &[
            "task: {queue: q}",
            "task: {queue: q, timeout: 2h, retry: {retries: 100, delay: 0s}}",
            "job: {actions: {set: {n: (wf.data->>'n')::int + 1}}}",
            "job: {while: (wf.data->>'n')::int % 3 > 0, actions: {set: {n: (wf.data->>'n')::int + 1}}}",
            "subprocess: {workflow: child, count: 2, on_item_error: continue}",
            "subprocess: {workflow: child, count: 0}",
            "subprocess: {workflow: child, wait_for: created}",
        ][..],
    );
    let guard = select(&["true", "false", "wf.payload ? 'ok'", "(wf.data->>'n')::int % 2 = 0"][..]);
    let way_out = prop_oneof![
        Just(String::new()),
        target().prop_map(|to| format!("after: {{delay: 3h, target: {to}}}")),
        (select(&["a", "b"][..]), target()).prop_map(|(event, to)| format!("on: {{{event}: {to}}}")),
    ];
    // Work leads only forwards, so that it cannot go round for ever.
    (work, guard, way_out).prop_map(|(work, guard, way_out)| {
        format!("{work}, on_done: {{guard: {guard}, target: NEXT}}, {way_out}")
    })
}

fn definition() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::collection::vec(state(), STATES), 1..=2).prop_map(|regions| {
        let region = |(states, name): (&Vec<String>, &str)| {
            let keys = |(number, keys): (usize, &String)| {
                format!("@{number}: {{{}}}, ", keys.replace("NEXT", &format!("@{}", number + 1)))
            };
            let states: String = states.iter().enumerate().map(keys).collect();
            format!("@: {{initial: @0, states: {{{states}@{STATES}: {{type: final}}}}}}, ").replace('@', name)
        };
        let regions: String = regions.iter().zip(["x", "y"]).map(region).collect();
        format!("{{name: random, type: parallel, data: {{n: 0}}, states: {{{regions}}}}}")
    })
}

/// Each returns a row if it has been accepted. `$tag` is a payload that no other call has.
const CALLS: &[&str] = &[
    "select wf_send_event('random', 1, 'a', $tag, unhandled => 'hold')",
    "select wf_send_event('random', 1, 'b', $tag)",
    "select wf_send_event('random', 1, 'a', $tag, unhandled => 'ignore')",
    "select wf_enqueue_event('random', 1, 'b', $tag)",
    "select wf_enqueue_event('random', 1, 'a', $tag, at => $now + '2 hours')",
    "select wf_complete_task(min(id), $tag) from wf_tasks where queue = 'q' and status = 'ready' having count(*) > 0",
    "select wf_complete_task(max(id), $tag || '{\"ok\": 1}') from wf_tasks where queue = 'q' having count(*) > 0",
    "insert into claim select task_id, token from wf_claim_tasks('q', 'worker', 2, '1000 hours')",
    "with own as (delete from claim where task_id = (select min(task_id) from claim) returning *)
     select 1 from own, wf_complete_task(task_id, $tag, token) summary where summary->>'result' <> 'duplicate'",
    "select wf_run_due()",
    "select wf_run_due(1)",
    "select set_config('workflow_engine.fake_now', ($now + '90 minutes')::text, false)",
    "select wf_pause('random', 1)",
    "select wf_resume('random', 1)",
    "select wf_resume('random', 1, background => true)",
    "select wf_resolve_problem(min(id), 'retry') from wf_problems where status = 'open' having count(*) > 0",
    "select wf_move('random', 1, '{x1}')",
    "select wf_stop('random', 1) where (wf_get('random', 1)->>'seq')::int > 3",
    "select wf_start('random', 1, if_exists => 'return')",
];

/// Active states whose work has ended with no trace of a way on.
const STRANDED: &str = "
    select state from wf_instances i, unnest(states) state
     where workflow = 'random' and status = 'running' and state !~ '4$'
       and not exists (select from wf_tasks t where (t.instance_id, t.state) = (i.id, state.state))
       and not exists (select from wf_problems p where (p.instance_id, p.state, p.status) = (i.id, state.state, 'open'))
       and not exists (select from wf_loop_checklist c where (c.instance_id, c.loop_name, c.status) = (i.id, state.state, 'created'))";

/// The tags that history, problems or the agenda still have.
const RECORDED: &str = "
    select (payload->>'tag')::int from (select payload from wf_history union all select payload from wf_problems
                                        union all select payload from workflow_engine.agenda) kept
     where payload ? 'tag'";

fn play(db: &TestDb, definition: &str, calls: &[&str]) -> Result<(usize, i64), TestCaseError> {
    db.define(definition);
    db.run("truncate claim; select wf_start('random', 1)");
    let mut accepted = Vec::new();
    for (tag, call) in calls.iter().enumerate() {
        let sql = call.replace("$tag", &format!("'{{\"tag\": {tag}}}'::jsonb"));
        match db.try_rows(&sql.replace("$now", "current_setting('workflow_engine.fake_now')::timestamptz")) {
            Ok(rows) => accepted.extend((call.contains("$tag") && !rows.is_empty()).then(|| tag.to_string())),
            Err(error) => {
                let code = error.code().map(|code| code.code());
                prop_assert!(matches!(code, Some("WF003" | "WF004" | "WF009")), "{sql}: {error:?}");
            }
        }
    }
    db.run("select wf_run_due(); select wf_resume(workflow, key) from wf_instances where status = 'paused' and parent_id is null");
    db.run_due();

    prop_assert_eq!(db.rows(STRANDED), [""; 0]);
    let recorded = db.rows(RECORDED);
    prop_assert_eq!(accepted.iter().find(|tag| !recorded.contains(tag)), None);
    prop_assert_eq!(db.rows("select message from wf_problems where kind <> 'no_route'"), [""; 0]);
    let refusals = db.count("wf_problems");
    db.run("select wf_drop('random', true); select wf_run_due()");
    Ok((accepted.len(), refusals))
}

#[test]
fn no_result_strands_its_instance_and_nothing_accepted_disappears() {
    let db = TestDb::new();
    db.define(CHILD);
    db.run("create table claim (task_id bigint, token text); set client_min_messages = error");
    let config = ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    };
    let totals = std::cell::Cell::new((0, 0));

    let cases = (definition(), prop::collection::vec(select(CALLS), 5..40));
    let outcome = TestRunner::new(config).run(&cases, |(definition, calls)| {
        let (accepted, refusals) = play(&db, &definition, &calls)?;
        totals.update(|(all_accepted, all_refusals)| (all_accepted + accepted, all_refusals + refusals));
        Ok(())
    });

    outcome.unwrap();
    assert!(totals.get().0 > 500 && totals.get().1 > 50, "too little was tried: {:?}", totals.get());
}
