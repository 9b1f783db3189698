
-- Definitions

create function @extschema@.wf_define(definition text)
returns integer language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_define is
    'Checks a YAML or JSON definition, stores it as a new version and returns that number. An unchanged one'
    ' returns the current number.';

create function @extschema@.wf_validate(definition text)
returns table (severity text, path text, line integer, message text, hint text, column_no integer)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_validate is
    'Lists every error and warning in a definition, and stores nothing.';

create function @extschema@.wf_check(workflow text default null)
returns table (workflow text, version integer, severity text, line integer, message text)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_check is
    'Lists the errors and warnings that the newest version, and each with unfinished instances, would get now.';

create function @extschema@.wf_drop(workflow text, cascade boolean default false)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_drop is
    'Drops a workflow. While it has instances, that takes cascade.';

create function @extschema@.wf_import(source text, name text default null)
returns text language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_import is
    'Converts an SCXML document or an XState machine''s JSON to a YAML definition. A warning lists what '
    'could not be carried over.';

create function @extschema@.wf_diagram(
    workflow text,
    key anycompatible default null,
    format text default 'mermaid',
    version integer default null
)
returns text language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_diagram is
    'Draws a workflow in the format mermaid or dot. With a key, that instance''s active states are marked.';

create function @extschema@.wf_simulate(definition text, script text)
returns table (item_no integer, at timestamptz, status text, states text[], data jsonb, history jsonb, error text, waits jsonb)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_simulate is
    'Plays a script against a definition on a clock of its own, returns a row for each item, and rolls it all back.';

create function @extschema@.wf_chart(workflow text default null, version integer default null, definition text default null)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_chart is
    'The states and transitions of a stored version, or of a text, for tools to draw.';

create function @extschema@.wf_grant(name text, role text, privileges text[], kind text default 'workflow')
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_grant is
    'Gives a role read, start, send, work or operate on a workflow, group, lookup, suspension, calendar or limit.';

create function @extschema@.wf_revoke(name text, role text, privileges text[], kind text default 'workflow')
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_revoke is
    'Takes back what wf_grant has given.';

create function @extschema@.wf_set_owner(name text, role text, kind text default 'workflow')
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_set_owner is
    'Gives a workflow, group, lookup, suspension, calendar or limit to another role, under the rules of'
    ' ALTER ... OWNER.';

create function @extschema@.wf_adopt(name text default null, kind text default 'workflow')
returns integer language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_adopt is
    'Lets a restored or copied object run here, or all that the caller owns. Returns how many were waiting.';

-- Instances and events

create function @extschema@.wf_start(
    workflow text,
    key anycompatible default null,
    data jsonb default '{}',
    if_exists text default 'error',
    version integer default null,
    background boolean default false,
    idempotency_key text default null,
    row_name text default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_start is
    'Creates and starts an instance, or starts a registered one, and returns its summary. if_exists is '
    'error or return.';

create function @extschema@.wf_register(
    workflow text,
    key anycompatible default null,
    data jsonb default '{}',
    unique_data boolean default false,
    idempotency_key text default null,
    row_name text default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_register is
    'Creates an instance without starting it. unique_data refuses while an unfinished one was registered '
    'with equal data.';

create function @extschema@.wf_send_event(
    workflow text,
    key anycompatible,
    event text,
    payload jsonb default '{}',
    unhandled text default null,
    idempotency_key text default null,
    expect_seq bigint default null,
    hold_for interval default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_send_event is
    'Runs one step in this transaction, and returns the summary with a result. unhandled is error, ignore '
    'or hold. The default is error, or hold with hold_for.';

create function @extschema@.wf_enqueue_event(
    workflow text,
    key anycompatible,
    event text,
    payload jsonb default '{}',
    at timestamptz default null,
    unhandled text default 'hold',
    idempotency_key text default null,
    hold_for interval default null
)
returns bigint language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_enqueue_event is
    'Leaves an event on the agenda without waiting for the instance, and returns the entry''s id.';

create function @extschema@.wf_cancel_event(entry_id bigint)
returns boolean language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_cancel_event is
    'Withdraws an enqueued or held event. False if it is no longer waiting.';

create function @extschema@.wf_get(
    workflow text,
    key anycompatible default null,
    instance_id bigint default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_get is
    'Returns an instance''s summary with its data, output and more, or null. instance_id reaches an older '
    'one.';

create function @extschema@.wf_wait(
    workflow text,
    key anycompatible,
    states text[] default null,
    timeout interval default '30 seconds'
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_wait is
    'Waits until one of the states is active, or the instance completes or has a problem. Returns the summary'
    ' and output with a result: reached, completed, problem or timeout.';

create function @extschema@.wf_instance_ids(
    workflow text,
    completion text default null,
    before bigint default null,
    max_rows integer default 100
)
returns table (id bigint, key text) language c rows 100 as 'MODULE_PATHNAME';
comment on function @extschema@.wf_instance_ids is
    'A workflow''s instances, newest first. completion is unfinished, finished, failed or stopped.';

create function @extschema@.wf_in_state(workflow text, key anycompatible, state text)
returns boolean language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_in_state is
    'Whether a state, or one inside it, is active.';

create function @extschema@.wf_available_events(workflow text, key anycompatible)
returns text[] language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_available_events is
    'The events that the instance would handle now, with an empty payload.';

create function @extschema@.wf_explain_event(
    workflow text,
    key anycompatible,
    event text,
    payload jsonb default '{}'
)
returns table (state text, target text, guard text, passed boolean, taken boolean)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_explain_event is
    'Lists each transition that an event matches, with its guard''s verdict. It changes nothing.';

-- Lifecycle

create function @extschema@.wf_pause(workflow text, key anycompatible)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_pause is
    'Pauses an instance and its children. If it is busy, this leaves a request and does not wait.';

create function @extschema@.wf_resume(workflow text, key anycompatible, background boolean default false)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_resume is
    'Resumes a paused instance and its children.';

create function @extschema@.wf_stop(workflow text, key anycompatible, reason text default null)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_stop is
    'Stops an instance and its children, running exit actions. If it is busy, this leaves a request and '
    'does not wait.';

create function @extschema@.wf_should_continue(workflow text, key anycompatible)
returns boolean language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_should_continue is
    'False once an instance is paused or completed, or has been asked to pause or stop.';

create function @extschema@.wf_progress(
    workflow text,
    key anycompatible,
    done bigint,
    total bigint default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_progress is
    'Records how far an instance has come. It is not a step.';

create function @extschema@.wf_note(workflow text, key anycompatible, name text, value jsonb)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_note is
    'Keeps a named value with an instance. It is not a step.';

create function @extschema@.wf_set_data(workflow text, key anycompatible, patch jsonb)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_set_data is
    'Replaces top-level fields of an instance''s data, and records that in its history.';

create function @extschema@.wf_move(workflow text, key anycompatible, states text[])
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_move is
    'Jumps to other states, running exit and entry actions.';

create function @extschema@.wf_migrate(
    workflow text,
    key anycompatible default null,
    to_version integer default null,
    state_map jsonb default '{}',
    all_instances boolean default false,
    dry_run boolean default false
)
returns table (key text, from_version integer, to_version integer, outcome text, detail text)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_migrate is
    'Moves unfinished instances to another version, by default the newest, and runs no actions. The outcome'
    ' is migrated, unchanged or state_missing.';

create function @extschema@.wf_delete(
    workflow text,
    key anycompatible default null,
    instance_id bigint default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_delete is
    'Removes an instance with all that it owns, its children too, and returns its last summary.';

-- The agenda

create procedure @extschema@.wf_drain(max_entries bigint default null)
language c as 'MODULE_PATHNAME';
comment on procedure @extschema@.wf_drain is
    'Runs due agenda entries until none is left, committing each.';

create function @extschema@.wf_run_due(max_entries bigint default null)
returns bigint language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_run_due is
    'Runs due agenda entries inside this transaction, and returns how many ran.';

create function @extschema@.wf_health()
returns table (item text, status text, detail text)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_health is
    'Reports ok, warning or error for workers, adoption, agenda lag, open problems, unclaimed tasks,'
    ' undelivered events, connections and versions.';

-- Tasks

create function @extschema@.wf_claim_tasks(
    queue text,
    worker text,
    max_tasks integer default 1,
    lease interval default '5 minutes',
    workflows text[] default null
)
returns table (task_id bigint, token text, workflow text, key text, input jsonb, attempt integer, idempotency_key uuid)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_claim_tasks is
    'Leases a queue''s ready tasks to a worker, by priority and then by age. It never waits.';

create function @extschema@.wf_complete_task(
    task_id bigint,
    result jsonb default '{}',
    token text default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_complete_task is
    'Ends a task and runs the step that follows, in this transaction. A claimed task needs its token.';

create function @extschema@.wf_fail_task(
    task_id bigint,
    message text,
    token text default null,
    kind text default 'action_failed',
    retryable boolean default null,
    retry_after interval default null,
    code text default null,
    details jsonb default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_fail_task is
    'Records one failed attempt at a task. One with a code is retried only if retryable is true.';

create function @extschema@.wf_release_task(task_id bigint, token text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_release_task is
    'Hands a claimed task back without counting an attempt.';

create function @extschema@.wf_heartbeat_task(task_id bigint, token text, lease interval default '5 minutes')
returns boolean language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_heartbeat_task is
    'Renews a lease. False if the task was cancelled, or its instance should pause or stop.';

create function @extschema@.wf_assign_task(task_id bigint, assignee text default null)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_assign_task is
    'Reserves a task for one worker, or with null leaves it to anyone.';

create function @extschema@.wf_define_limit(
    name text,
    max_claimed integer default null,
    max_rate integer default null,
    per interval default '1 minute',
    key anycompatible default null
)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_define_limit is
    'Defines a limit on the claims of tasks that name it, or replaces its figures. With key, only that key''s.';

create function @extschema@.wf_drop_limit(name text, key anycompatible default null)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_drop_limit is
    'Drops a limit, or the figures of one of its keys.';

create function @extschema@.wf_limit_queue(
    workflow text,
    queue text,
    max_claimed integer default null,
    max_per_minute integer default null
)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_limit_queue is
    'Caps what a workflow''s queue hands out. With neither limit, it lifts the cap.';

-- Problems

create function @extschema@.wf_resolve_problem(
    problem_id bigint,
    action text,
    payload jsonb default null,
    target text default null
)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_resolve_problem is
    'Resolves a problem by retry, skip, restart, move or cancel, or replaces its flow by '
    'restart_problem_flow.';

create function @extschema@.wf_reprocess(entry_id bigint, input jsonb default null)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_reprocess is
    'Starts the workflow that reprocesses an entry of the error store, or enqueues its event again, with a'
    ' corrected input if given.';

create function @extschema@.wf_discard(entry_id bigint)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_discard is
    'Drops an entry of the error store.';

-- Tables of workflows, groups, suspensions and lookups

create function @extschema@.wf_set_row(workflow text, row_name anycompatible, params jsonb)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_set_row is
    'Adds or replaces a row of parameters in a workflow''s table.';

create function @extschema@.wf_delete_row(workflow text, row_name anycompatible)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_delete_row is
    'Removes a row from a workflow''s table. Instances keep their values.';

create function @extschema@.wf_define_group(definition text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_define_group is
    'Defines or replaces a group. Its schedule is live at once.';

create function @extschema@.wf_drop_group(name text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_drop_group is
    'Drops a group and the record of its runs. Members that are running go on.';

create function @extschema@.wf_enable_group(name text, enabled boolean default true)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_enable_group is
    'Turns a group''s schedule on or off.';

create function @extschema@.wf_run_group(name text, run_at timestamptz default null)
returns bigint language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_run_group is
    'Runs a group now or for run_at, or restarts a realtime group''s aborted members, and returns the run''s id.';

create function @extschema@.wf_retry_run(run_id bigint)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_retry_run is
    'Runs again what failed or was skipped in an ended run, with the same run_at.';

create function @extschema@.wf_stop_group(name text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_stop_group is
    'Stops a group''s run and its members.';

create function @extschema@.wf_schedule_preview(name text, from_time timestamptz, to_time timestamptz)
returns table (run_at timestamptz, suspended boolean)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_schedule_preview is
    'Lists a group''s scheduled times, from inclusive and to exclusive.';

create function @extschema@.wf_schedule_chart(name text, from_day date, days integer default 7)
returns text language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_schedule_chart is
    'Draws a group''s scheduled times, a line for each day.';

create function @extschema@.wf_define_suspension(definition text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_define_suspension is
    'Defines or replaces windows of time in which workflows and groups wait.';

create function @extschema@.wf_drop_suspension(name text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_drop_suspension is
    'Drops a suspension. What it held up goes on.';

create function @extschema@.wf_define_lookup(name text, query text, refresh_every interval default null)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_define_lookup is
    'Loads a query''s rows, keyed by its first column, for every connection to share.';

create function @extschema@.wf_lookup(name text, key anycompatible)
returns jsonb language c stable as 'MODULE_PATHNAME';
comment on function @extschema@.wf_lookup is
    'Returns a lookup''s row with that key, or null.';

create function @extschema@.wf_refresh_lookup(name text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_refresh_lookup is
    'Loads a lookup again. Readers see the old rows until this commits.';

create function @extschema@.wf_drop_lookup(name text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_drop_lookup is
    'Drops a lookup.';

-- Business calendars

create function @extschema@.wf_define_calendar(definition text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_define_calendar is
    'Defines or replaces a business calendar. The timers and schedules that use it move in the background.';

create function @extschema@.wf_drop_calendar(name text)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_drop_calendar is
    'Drops a business calendar that nothing uses.';

create function @extschema@.wf_business_add(calendar text, start timestamptz, amount text)
returns timestamptz language c stable as 'MODULE_PATHNAME';
comment on function @extschema@.wf_business_add is
    'Adds an amount such as ''2 business days'' or ''90 business minutes'', as a timer does.';

create function @extschema@.wf_business_time(calendar text, from_time timestamptz, to_time timestamptz)
returns interval language c stable as 'MODULE_PATHNAME';
comment on function @extschema@.wf_business_time is
    'How long a calendar is open between two times, in hours.';
