//! Small definitions that tests of several features share.

pub const DOOR: &str = "\
name: door
initial: closed
states:
  closed:
    on: {open: opened, remove: gone}
  opened:
    entry:
      sql: insert into log values ('opened ' || wf.key)
    on: {close: closed}
  gone: {type: final}
";

/// Counts the event `add` in `data.n`, and logs its payload's `tag` if it has one.
pub const COUNTER: &str = "\
name: counter
initial: counting
data: {n: 0}
states:
  counting:
    on:
      finish: finished
      add:
        actions:
          - set:
              n: (wf.data->>'n')::int + 1
          - sql: insert into log select wf.payload->>'tag' where wf.payload ? 'tag'
  finished: {type: final}
";

pub const CHORE: &str = "
name: chore
initial: working
states:
  working:
    task:
      queue: chores
      assignee: wf.data->>'assignee'
      priority: coalesce((wf.data->>'priority')::int, 0)
    on_done: done
  done: {type: final}
";

/// Logs its key after the interval `data.in`, or as soon as it can.
pub const ALARM: &str = "\
name: alarm
initial: armed
states:
  armed:
    after:
      at: wf.now + coalesce((wf.data->>'in')::interval, '0s')
      target: rung
    on:
      disarm: disarmed
      touch: {actions: {set: {touched: true}}}
  disarmed: {}
  rung:
    type: final
    entry:
      sql: insert into log values (wf.key)
";

/// `select fail(sqlstate)` raises that error, with the message "it broke".
pub const FAIL_FUNCTION: &str = "
    create function fail(code text) returns boolean language plpgsql
    as $$ begin raise 'it broke' using errcode = code; end $$";

/// The workflow `acting`: the event `go` leads from `idle` to `acted` by way of these actions.
pub fn acting(actions: &str) -> String {
    format!(
        "\
name: acting
initial: idle
states:
  acted: {{}}
  idle:
    on:
      go:
        target: acted
        actions:
{}",
        indented(actions)
    )
}

/// The workflow `timed`: a timer that is due at once leads from `waiting` to `fired` by way of these actions.
pub fn timed(actions: &str) -> String {
    format!(
        "\
name: timed
initial: waiting
states:
  fired: {{}}
  left: {{}}
  waiting:
    on: {{leave: left}}
    after:
      delay: 0s
      target: fired
      actions:
{}",
        indented(actions)
    )
}

/// The workflow `job`: a job with these keys leads from `working` to `done`, and leaves its result in `data`.
pub fn job(keys: &str) -> String {
    format!(
        "\
name: job
initial: working
data: {{n: 0}}
states:
  done: {{}}
  left:
    on: {{return: working}}
  working:
    on:
      leave: left
      touch: {{actions: {{set: {{touched: true}}}}}}
    on_done:
      target: done
      actions: {{set: {{result: wf.payload}}}}
    job:
{}",
        indented(keys)
    )
}

/// The workflow `task`: like `job`, for a task with these keys on the queue `chores`.
pub fn task(keys: &str) -> String {
    renamed(&job(&format!("queue: chores\n{keys}")), "task").replace("    job:\n", "    task:\n")
}

/// Logs its key when it is created, and ends as it is told to.
pub const CHILD: &str = "\
name: child
initial: working
entry:
  sql: insert into log values (wf.key)
states:
  working:
    on: {finish: finished, fail: failed}
  finished: {type: final, output: wf.data}
  failed: {type: final, failure: true}
";

/// The workflow `parent`: like `job`, for a subprocess with these keys whose loop `items` holds `CHILD`ren.
pub fn parent(keys: &str) -> String {
    let keys = format!("workflow: child\nloop: items\n{keys}");
    renamed(&job(&keys), "parent").replace("    job:\n", "    subprocess:\n")
}

/// The same definition under another name.
pub fn renamed(definition: &str, name: &str) -> String {
    let (_, rest) = definition.split_once('\n').expect("the name on the first line");
    format!("name: {name}\n{rest}")
}

fn indented(yaml: &str) -> String {
    yaml.lines().map(|line| format!("          {line}\n")).collect()
}

/// In UTC. 2030-01-01 is a Tuesday.
pub fn office(closed: &str) -> String {
    let plans = format!("{{days: [{closed}], hours: []}}, {{days: weekdays, hours: '09:00-17:00'}}");
    format!("select wf_define_calendar($${{name: office, day_plans: [{plans}]}}$$)")
}

/// It stays in one state, which has these timers and logs each `ring`. The event `set` merges its payload.
pub fn ringing(timers: &str) -> String {
    format!(
        r#"
name: timed
initial: waiting
on:
  set: {{actions: {{merge: wf.payload}}}}
  ring:
    actions:
      sql: insert into log values (to_char(wf.now, 'MM-DD HH24:MI'))
states:
  waiting: {{after: [{timers}], on: {{leave: left}}}}
  left: {{}}
"#
    )
}

/// Its one state has a task with these keys, on the queue `q`.
pub fn with_task(keys: &str) -> String {
    format!(
        "name: w\ninitial: a\nstates:\n  a:\n    task: {{queue: q, {keys}}}\n    on: {{leave: b}}\n    on_done: b\n  b: {{type: final}}\n"
    )
}
