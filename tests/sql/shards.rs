//! sql/shard-router.sql, in front of two clusters that each have their own workers.

use std::io::{Write, stderr};

use crate::harness::*;

const PARCEL: &str = "\
name: parcel
initial: ordered
states:
  ordered: {on: {pack: settling}}
  settling: {after: {delay: 0s, target: delivering}}
  delivering:
    task: {queue: couriers, input: wf.data, retry: {retries: 1, delay: 0s}}
    on_done: {target: delivered, actions: {merge: wf.payload}}
  delivered: {type: final}
";

struct Fleet {
    router: TestDb,
    shards: [TestDb; 2],
}

/// None where the server has no PL/Proxy.
fn fleet() -> Option<Fleet> {
    let router = TestDb::blank("");
    if router.count("pg_available_extensions where name = 'plproxy'") == 0 {
        // Unlike eprintln, this is not hidden when the test passes.
        let _ = writeln!(stderr(), "This server has no PL/Proxy: skipping a test of shards");
        return None;
    }
    let shards = [TestDb::with_workers(""), TestDb::with_workers("")];
    let [first, second] =
        shards.each_ref().map(|it| format!("host={} port=5432 dbname={}", it.cluster.file(""), it.name));
    router.run(&format!(
        "create extension plproxy;
         create server workflow_shards foreign data wrapper plproxy options (p0 '{first}', p1 '{second}');
         create user mapping for current_user server workflow_shards options (user 'postgres')"
    ));
    router.run(include_str!("../../sql/shard-router.sql"));
    router.run("set search_path = workflow_router");
    assert_eq!(router.rows(&format!("select wf_define({})", quote(PARCEL))), ["1", "1"]);
    Some(Fleet { router, shards })
}

#[test]
fn instances_run_to_their_end_on_the_shard_of_their_key() {
    let Some(Fleet { router, shards }) = fleet() else { return };

    router.run(
        "select wf_start('parcel', n, jsonb_build_object('n', n)) from generate_series(1, 20) n;
         select wf_send_event('parcel', n, 'pack') from generate_series(1, 20) n",
    );
    for (number, shard) in shards.iter().enumerate() {
        let own = format!("select n from generate_series(1, 20) n where shard_of(n::text) = {number}");
        assert!(router.rows(&own).len() > 4);
        assert_eq!(shard.rows("select key from wf_instances order by key::int"), router.rows(&own));
        shard.wait_for("select bool_and(states = '{delivering}') from wf_instances");
    }

    let deliver = |most: u32| {
        router.count(&format!(
            "wf_claim_tasks('couriers', 'ada', {most}),
             wf_complete_task(task_id, jsonb_build_object('to', input->'n'), token)"
        ))
    };
    assert_eq!(deliver(17), 17);
    assert_eq!(shards.iter().map(|it| it.count("wf_tasks where status = 'ready'")).sum::<i64>(), 3);
    assert_eq!(deliver(17), 3);

    for key in 1..=20 {
        let parcel = router.on("parcel").get(&key.to_string());
        assert_eq!((&parcel["completion"], &parcel["data"]["to"]), (&json!("finished"), &json!(key)));
    }
}

#[test]
fn a_claimed_task_can_be_renewed_released_and_failed() {
    let Some(Fleet { router, shards }) = fleet() else { return };
    let key = router.row("select min(n) from generate_series(1, 20) n where shard_of(n::text) = 1");
    let parcels = router.on("parcel");
    parcels.start(&key);
    parcels.send(&key, "pack");
    shards[1].wait_for("exists (select from wf_tasks)");

    let first = router.claim("couriers");
    assert_eq!(router.row(&first.heartbeat()), "t");
    router.run(&first.release());
    let second = router.claim("couriers");
    router.fails("WF009", &first.complete());
    router.run(&second.fail(""));

    assert_eq!(router.claim("couriers").attempt, 2);
}

#[test]
fn errors_keep_their_codes_and_text_stays_text() {
    let Some(Fleet { router, shards }) = fleet() else { return };
    let (parcels, key) = (router.on("parcel"), "it's $1; \\ 📦");
    assert_eq!(parcels.start(key)["key"], key);

    let refusal = router.fails("WF003", &format!("select wf_send_event('parcel', {}, 'fly')", quote(key)));
    assert_contains(refusal.hint().unwrap(), "pack");
    router.fails("WF005", &format!("select wf_start('parcel', {})", quote(key)));
    router.fails("22004", "select wf_start('parcel', null)");
    router.fails("WF002", "select wf_complete_task(1030)");
    assert_eq!(parcels.get("missing"), Value::Null);

    // A rollback in the router does not reach the shard.
    router.run(
        "begin; select wf_start('parcel', n, shard_key => 'same') from generate_series(1, 9) n; rollback",
    );
    let home = &shards[router.number("select shard_of('same')") as usize];
    assert_eq!(home.count("wf_instances where length(key) = 1"), 9);
}

#[test]
fn an_event_is_held_for_a_time_and_waited_for_on_its_shard() {
    let Some(Fleet { router, shards }) = fleet() else { return };

    router.run("select wf_define_calendar('{name: c, day_plans: {days: all, hours: 9am-5pm}}')");
    assert_eq!(
        router.json("select wf_send_event('parcel', 1, 'pack', hold_for => '1 day')")["result"],
        "held"
    );
    assert_eq!(shards.iter().map(|it| it.count("wf_agenda where hold_until is not null")).sum::<i64>(), 1);
    router.run("select wf_start('parcel', 1)");

    assert_eq!(router.json("select wf_wait('parcel', 1, '{delivering}')")["result"], "reached");
    assert_eq!(shards.each_ref().map(|it| it.count("wf_calendars")), [1, 1]);
}
