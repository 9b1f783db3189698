//! `wf_simulate`.

use crate::harness::*;

const CLAIM: &str = "
name: claim
time_zone: Europe/Berlin
initial: draft
states:
  draft: {on: {submit: {target: review, actions: {sql: insert into log values (wf.key)}}}}
  review:
    task: {queue: reviews, candidates: \"'dana'\", form: {ok: {type: boolean}}}
    after: {every: 1 day, actions: {set: {nudges: \"coalesce((wf.data->>'nudges')::int, 0) + 1\"}}}
    on_done: booking
  booking: {job: {actions: {set: {booked: wf.now}}}, on_done: paying}
  paying:
    task: {queue: bank, retry: {retries: 1, delay: 1 hour}}
    on_error: {code: closed, target: refused}
  refused: {type: final, failure: true}";
const PARENT: &str = "
name: parent
initial: working
states:
  working:
    subprocess: {workflow: child}
    on_done: {target: done, actions: {set: {got: wf.payload->'output'}}}
    on_error: {code: late, target: late}
  done: {type: final}
  late: {type: final}";
const CHILD: &str = "
name: child
initial: asking
states:
  asking: {entry: {sql: insert into log values ('child')}, task: {queue: q}, on_done: answered}
  answered: {type: final, output: wf.payload}";

fn call(definition: &str, script: &str) -> String {
    format!("wf_simulate({}, {})", quote(definition), quote(script))
}

fn play(db: &Connection, columns: &str, definition: &str, script: &str) -> Vec<String> {
    db.rows(&format!("select {columns} from {}", call(definition, script)))
}

fn stored_rows(db: &Connection) -> Vec<String> {
    let tables = db.rows(
        "select oid::regclass from pg_class
         where (relnamespace = 'workflow_engine'::regnamespace or relname = 'log') and relkind in ('r', 'm') order by relname",
    );
    tables.iter().map(|table| format!("{table}: {:?}", db.rows(&format!("table {table}")))).collect()
}

#[test]
fn a_script_gives_the_history_of_a_real_run_and_leaves_nothing_behind() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    let script = "
- {start: {amount: 12345678901234567890.10}, key: 7, at: 2030-03-30 12:00}
- {send: submit, payload: {note: é}, actor: eve}
- wait: 2 days
- {complete: review, result: {ok: true}, actor: dana}
- {fail: paying, message: busy}
- wait: 1 hour
- {fail: paying, message: gone, code: closed}";
    let before = stored_rows(&db);
    let simulated = owner.rows(&format!(
        "select row - 'entry_no' from {}, jsonb_array_elements(history) row",
        call(CLAIM, script)
    ));
    let last = play(&owner, "item_no, at, status, states, data, error", CLAIM, script).pop().unwrap();
    assert_eq!(stored_rows(&db), before);

    let real = owner.on("claim");
    real.define(CLAIM);
    real.run(r#"set workflow_engine.fake_now = '2030-03-30 11:00+00'; select wf_start('claim', 7, '{"amount": 12345678901234567890.10}')"#);
    real.run(r#"set local workflow_engine.actor = 'eve'; select wf_send_event('claim', 7, 'submit', '{"note": "é"}')"#);
    // The clocks have gone forward in between.
    real.advance_and_run_due("47 hours");
    real.run(r#"set local workflow_engine.actor = 'dana'; select wf_complete_task(id, '{"ok": true}') from wf_tasks"#);
    real.run_due();
    real.run("select wf_fail_task(id, 'busy') from wf_tasks");
    real.advance_and_run_due("1 hour");
    real.run("select wf_fail_task(id, 'gone', code => 'closed') from wf_tasks");
    let history =
        real.history("7", "to_jsonb(wf_history) - '{workflow, key, instance_id, entry_no}'::text[]");
    assert_eq!((simulated.len(), simulated), (7, history));
    assert_eq!(last, real.row("select 7, updated_at, status, states, data, null from wf_instances"));
}

#[test]
fn a_refused_item_has_its_message_and_the_script_goes_on() {
    let db = TestDb::new();
    let script = "[start: {}, send: approve, send: submit, complete: reveiw, {complete: review, actor: eve},
                   {complete: review, actor: dana}, {complete: review, result: {ok: true}, actor: dana}]";
    let rows = play(&db.owner("owner"), "states, jsonb_array_length(history), error", CLAIM, script);
    for (row, part) in rows.iter().zip([
        "{draft}|1|",
        "{draft}|0|event \"approve\"",
        "{review}|1|",
        "{review}|0|state \"reveiw\" has no open task. Did you mean \"review\"?",
        "is only for its candidates",
        "does not fit the form",
        "{paying}|2|",
    ]) {
        assert_contains(row, part);
    }
    assert_eq!(rows.len(), 7);
}

#[test]
fn an_actor_can_be_a_role_that_the_caller_is_not() {
    let db = TestDb::new();
    let (owner, clerk) = (db.owner("owner"), db.user("clerk"));
    let script = format!(
        "[start: {{}}, send: submit, {{complete: review, result: {{ok: true}}, actor: {}}}]",
        clerk.user
    );
    assert_eq!(play(&owner, "states", &CLAIM.replace("dana", &clerk.user), &script)[2], "{paying}");
}

#[test]
fn it_works_beside_workers_and_never_meets_the_live_instance_with_its_key() {
    let db = TestDb::with_workers("");
    let (owner, holder) = (db.owner("owner"), db.connect());
    let ticker =
        "name: t\ninitial: a\nstates: {a: {on: {go: b}, after: {delay: 1 day, target: b}}, b: {type: final}}";
    owner.define(ticker);
    owner.define("name: busy\ninitial: a\nstates: {a: {after: {every: 10 ms, actions: {sql: select 1}}}}");
    owner.run("select wf_start('t', 1), wf_start('t', 2), wf_start('busy', n) from generate_series(1, 1) n");
    holder.run("begin; select wf_send_event('t', 1, 'go'), wf_define(source || ' ') from wf_definitions where name = 't'");
    let draft = "{name: t, initial: a, states: {b: {}, a: {after: {delay: 2 days, target: b}, entry: [
        {send: {event: go, to: {key: 2}}}, {send: {event: x, to: {workflow: busy, key: 1}}},
        {sql: \"select wf_progress(wf.workflow, wf.key, 1)\"},
        {sql: \"select count(*) from wf_instances where workflow = wf.workflow\", into: seen}]}}}";
    assert_eq!(
        play(&owner, "states, data, error", draft, "[start: {}, wait: 1 year]"),
        ["{a}|{\"seen\": 1}|", "{b}|{\"seen\": 1}|"]
    );
    holder.run("rollback");
    assert_eq!(owner.on("t").view("wf_instances", "key, states, progress"), ["1|{a}|", "2|{a}|"]);
    assert_eq!(owner.count("wf_agenda where kind = 'send'"), 0);
    let seq = owner.number("select seq from wf_instances where workflow = 'busy'");
    owner.wait_for(&format!("select seq > {seq} from wf_instances where workflow = 'busy'"));
}

#[test]
fn its_sql_can_read_live_work_but_not_change_it() {
    let db = TestDb::with_workflow(CHILD);
    db.start("1");
    let outcome = |sql: &str| {
        let draft = format!("{{name: w, initial: a, states: {{a: {{entry: {{into: x, sql: \"{sql}\"}}}}}}}}");
        play(&db, "data, error", &draft, "- start: {}").remove(0)
    };
    assert_eq!(outcome("select wf_in_state('child', 1, 'asking')"), "{\"x\": true}|");
    assert_eq!(outcome("select count(*) from wf_claim_tasks('q', 'w')"), "{\"x\": 0}|");
    for sql in ["select wf_complete_task(id) from wf_tasks", "select wf_drop('child', true)::text"] {
        assert_eq!(outcome(sql), "|a simulation cannot change the live workflow \"child\"");
    }
    assert_contains(&outcome("select wf_stop('child', 1)"), "does not exist");
    assert_contains(&outcome("select count(*) from wf_simulate('', '')"), "from a workflow's own SQL");
}

#[test]
fn the_callers_own_child_runs() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    owner.define(CHILD);
    assert_eq!(
        play(
            &owner,
            "states, data, waits->'tasks'->0->>'workflow'",
            PARENT,
            "[start: {}, {complete: asking, result: {n: 1}}]"
        ),
        ["{working}|{}|child", "{done}|{\"got\": {\"n\": 1}}|"]
    );
}

#[test]
fn another_owners_child_is_not_run_and_stays_open_for_the_script() {
    let db = TestDb::new();
    let (owner, other) = (db.owner("owner"), db.owner("other"));
    other.define(&CHILD.replace("insert into log values ('child')", "select 1 / 0"));
    assert_contains(
        &play(&owner, "error", PARENT, "- start: {}")[0],
        "permission denied for workflow \"child\"",
    );
    other.run("select wf_grant('child', 'public', '{start}')");
    for caller in [&owner, &*db] {
        let script = "[start: {}, wait: 1 year, {complete: working, result: {n: 1}}]";
        let rows = play(caller, "states, data, waits->'children'", PARENT, script);
        assert_eq!(rows[1..], ["{working}|{}|[\"working\"]", "{done}|{\"got\": {\"n\": 1}}|[]"]);
    }
    assert_eq!(play(&owner, "states", PARENT, "[start: {}, {fail: working, code: late}]")[1], "{late}");
    let many = PARENT.replace("{workflow: child}", "{workflow: child, count: 5, concurrency: 2}");
    assert_eq!(play(&owner, "states", &many, "[start: {}, complete: working]")[1], "{done}");
}

#[test]
fn parameters_come_from_the_script_or_from_the_owners_row() {
    let db = TestDb::new();
    let (owner, other) = (db.owner("owner"), db.owner("other"));
    let template = "{name: t, params: {a: {mode: per_workflow, secret: true}, b: {value: x}}, initial: s,
                     states: {s: {entry: {merge: wf.params}}}}";
    owner.define(template);
    owner.run(r#"select wf_set_row('t', 'north', '{"a": "stored"}')"#);
    assert_eq!(
        play(&owner, "data", template, "- {start: {}, row_name: north, params: {b: y}}"),
        [r#"{"a": "stored", "b": "y"}"#]
    );
    assert_eq!(
        play(&other, "data", template, "- {start: {}, params: {a: own}}"),
        [r#"{"a": "own", "b": "x"}"#]
    );
    other.fails("42501", &format!("select {}", call(template, "- {start: {}, row_name: north}")));
    owner.fails("WF002", &format!("select {}", call(template, "- {start: {}, row_name: south}")));
}

#[test]
fn it_tells_of_problems_and_of_what_is_next_and_waits_in_business_time() {
    let db = TestDb::new();
    db.run("select wf_define_calendar('{name: office, day_plans: {days: weekdays, hours: 09:00-17:00}}')");
    let draft =
        "{name: w, calendar: office, initial: a, states: {a: {after: {delay: 1 business day, target: b}},
                  b: {job: {actions: {sql: select 1 / 0}}}}}";
    let script = "\u{feff}- start:\r\n  at: 2030-01-04 10:00\r\n- wait: 1 business day\r\n";
    assert_eq!(
        play(&db, "states, waits->>'next_at', waits->'problems'->0->>'message'", draft, script),
        ["{a}|2030-01-07T10:00:00+00:00|", "{b}||division by zero"]
    );
}

#[test]
fn a_bad_script_or_definition_is_refused_with_its_line() {
    let db = TestDb::new();
    for (script, message) in [
        ("", "line 1: expected a list that begins with"),
        ("- send: submit", "line 1: the first item must be a \"start\""),
        ("- start: {}\n- start: {}", "line 2: only the first item"),
        ("- start: {}\n- sned: x", "line 2: the item does not say what to do"),
        ("- start: {}\n- send: x\n  wait: 1 day", "line 3: the item has both"),
        ("- start: {}\n- {send: x, paylod: 1}", "line 2: unrecognized key \"paylod\""),
        ("- start: {}\n- wait: 5", "line 2:"),
        ("- start: {}\n- wait: a while", "line 2:"),
        ("- start: {}\n- wait: -1 day", "line 2: a wait cannot be negative"),
        ("- start: {}\n- wait: 1 business day", "line 2: a wait in business time needs"),
        ("- {start: {}, at: infinity}", "line 1: the clock cannot go that far"),
        ("- start: 5", "line 1: expected a map"),
        ("- start: {}\n- {fail: x, kind: odd}", "line 2: unrecognized kind"),
    ] {
        assert_contains(db.fails("22023", &format!("select {}", call(CLAIM, script))).message(), message);
    }
    db.fails("WF001", &format!("select {}", call("name: w", "- start: {}")));
    db.user("stranger").fails("42501", &format!("select {}", call(CLAIM, "- start: {}")));
    db.fails("WF008", &format!("select {}", call(CLAIM, &"- start: {}\n".repeat(10_001))));
}

#[test]
fn a_definition_that_loops_is_stopped_and_the_connection_has_its_clock_back() {
    let db = TestDb::new();
    let state = |text: &str| format!("{{name: w, initial: a, states: {{a: {text}, b: {{always: a}}}}}}");
    assert_contains(
        &play(&db, "error", &state("{always: {guard: 1 = 1, target: b}}"), "- start: {}")[0],
        "10000",
    );
    let endless = state("{job: {while: 1 = 1, actions: []}}");
    let error = db.fails("WF008", &format!("select {}", call(&endless, "- {start: {}, at: 2040-01-01}")));
    assert_contains(error.message(), "have followed line 1 of the script");
    db.run("set statement_timeout = 200");
    db.fails(
        "57014",
        &format!("select {}", call(&state("{entry: {sql: select pg_sleep(60)}}"), "- start: {}")),
    );
    db.run("reset statement_timeout");
    db.define(CHILD);
    db.on("child").start("1");
    assert_eq!(db.row("select created_at from wf_instances"), "2030-01-01 00:00:00+00");
}

#[test]
fn a_played_role_counts_only_for_the_simulations_own_tasks() {
    let db = TestDb::new();
    let (ann, bob, managers) = (db.owner("ann"), db.owner("bob"), db.user("managers"));
    let task = |assignee: &str, word: &str| {
        format!("task: {{queue: q, assignee: {{literal: {assignee}}}, input: {{literal: {word}}}}}")
    };
    for (name, assignee) in [("vault", &managers.user), ("desk", &bob.user)] {
        ann.define(&format!("{{name: {name}, initial: a, states: {{a: {{{}}}}}}}", task(assignee, name)));
        ann.run(&format!("select wf_start('{name}', 1), wf_grant('{name}', '{}', '{{work}}')", bob.user));
    }
    let look = "{sql: select jsonb_agg(input order by input) from wf_inbox, into: seen}";
    let draft = format!(
        "{{name: w, initial: a, states: {{a: {{{}, on: {{look: {{actions: {look}}}}}}}}}}}",
        task(&managers.user, "played")
    );
    let script = format!("[start: {{}}, {{send: look, actor: {}}}]", managers.user);
    assert_eq!(play(&bob, "data->'seen', error", &draft, &script)[1], r#"["desk", "played"]|"#);
}

#[test]
fn a_refusal_says_who_may_do_the_task_and_keeps_its_hint() {
    let db = TestDb::new();
    let script = "[start: {}, send: approve, send: submit, complete: review, fail: review]";
    let errors = play(&db.owner("owner"), "error", CLAIM, script);
    let expected = "the task of state \"review\" is only for its candidates. Its candidates are \"dana\". \
                    Set the item's \"actor\" to a user or role who may do it.";
    assert_contains(&errors[1], "submit");
    assert_eq!(errors[3..], [expected, expected]);
}

#[test]
fn a_problem_is_new_for_the_item_that_has_opened_it() {
    let db = TestDb::new();
    let draft = "{name: w, initial: a, states: {a: {job: {actions: {sql: select 1 / 0}}}}}";
    assert_eq!(
        play(
            &db,
            "waits#>'{problems,0,is_new}', waits#>'{problems,0,is_open}'",
            draft,
            "[start: {}, wait: 1 day]"
        ),
        ["true|true", "false|true"]
    );
}

#[test]
fn a_script_without_items_is_called_empty() {
    let db = TestDb::new();
    for script in ["[]", "# none yet"] {
        assert_contains(
            db.fails("22023", &format!("select {}", call(CLAIM, script))).message(),
            "the script is empty",
        );
    }
}
