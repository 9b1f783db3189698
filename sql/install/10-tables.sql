\echo Use "CREATE EXTENSION workflow_engine" to load this file. \quit

-- Nothing is looked up in the target schema, where others may create objects.
set local search_path = pg_catalog, pg_temp;

-- The tables are private. There are no foreign keys, whose locks would make senders wait for steps.
create schema workflow_engine;
comment on schema workflow_engine is 'Private tables of the workflow_engine extension. Use the wf_* views.';

create sequence workflow_engine.object_id as integer;
create sequence workflow_engine.instance_id;
create sequence workflow_engine.entry_id;
create sequence workflow_engine.task_id;
create sequence workflow_engine.loop_id;
create sequence workflow_engine.problem_id;
create sequence workflow_engine.set_aside_id;
create sequence workflow_engine.run_id;

-- A workflow, group, suspension, lookup, calendar or limit. Its owner and grants are those of the empty
-- materialized view object_<id>. The built-in problem flows have negative ids and no such view.
create table workflow_engine.object (
    id integer primary key,
    kind text collate "C" not null,
    name text collate "C" not null,
    version integer not null,
    priority integer not null,
    -- Its owner, for a restore to compare.
    owner_name text,
    was_passed_to_superuser boolean not null default false,
    -- Only a simulation, which is rolled back, has rows in which this is not 0.
    simulation integer not null default 0,
    constraint object_by_name unique (kind, name, simulation)
);

create table workflow_engine.version (
    uuid uuid not null,
    object_id integer not null,
    number integer not null,
    created_at timestamptz not null,
    search_path text,
    source text not null,
    masked_source text,
    -- What wf_workflow_table fills in and hides.
    param_defaults jsonb not null,
    secret_params text[] not null,
    -- What its SQL runs under, by name. Null for a built-in flow, and for what has no SQL.
    settings jsonb,
    -- The calendars that it names.
    calendars text[],
    primary key (object_id, number)
);

-- The databases in which an object has been seen. One that turns up beside the last may be a copy.
create table workflow_engine.residence (
    system_id bigint not null,
    database_id bigint not null,
    seen_at timestamptz not null,
    object_id integer not null,
    is_copy boolean not null
);
create index residence_by_object on workflow_engine.residence (object_id, seen_at);
alter table workflow_engine.residence replica identity full;

create table workflow_engine.workflow_row (
    workflow_id integer not null,
    name text collate "C" not null,
    params jsonb not null,
    primary key (workflow_id, name)
);

-- scope_id, here and below, is the object whose rights apply: the workflow itself or, for a built-in
-- problem flow, the workflow that failed. No index has a column that a step changes, and those columns
-- stand together, so an update is HOT and its WAL record small.
create table workflow_engine.instance (
    id bigint primary key,
    -- 0 for the newest instance with its key, else its own id.
    retired bigint not null,
    created_at timestamptz not null,
    workflow_id integer not null,
    scope_id integer not null,
    version integer not null,
    held integer not null,
    key text collate "C" not null,
    status text not null,
    seq bigint not null,
    history_length bigint not null,
    updated_at timestamptz not null,
    states text[] not null,
    recorded text[],
    data jsonb not null,
    private jsonb,
    in_flow boolean not null,
    watched boolean not null,
    has_loops boolean not null,
    is_migrating boolean not null,
    completion text,
    completed_at timestamptz,
    output jsonb,
    reason text,
    blocker bigint,
    parent_id bigint,
    loop_id bigint,
    item_no integer,
    data_hash bigint,
    row_name text,
    params jsonb,
    -- It was paused by name, so its parent's resume passes it over.
    has_own_pause boolean not null default false,
    -- The computed values of the top level's retry policy.
    terms jsonb,
    -- The timers of active states that had no time, each as its place, a colon and its state.
    unarmed text[],
    -- Set for a row with the status 'awaited' that only gives its key to that instance.
    alias_of bigint,
    alias_count integer,
    -- False in a dump of 0.1, which has no roster.
    is_listed boolean not null default false,
    constraint instance_by_key unique (workflow_id, key, retired)
) with (fillfactor = 80);
create index instance_by_item on workflow_engine.instance (loop_id, item_no) where loop_id is not null;
create index instance_by_alias on workflow_engine.instance (alias_of, id) where alias_of is not null;
create index instance_by_workflow on workflow_engine.instance (workflow_id, id);
create index instance_by_parent on workflow_engine.instance (parent_id) where parent_id is not null;
-- Views join by the workflow's name, so the planner would take each workflow to be as large as the largest.
alter table workflow_engine.instance alter workflow_id set (n_distinct = 1000);

-- The instances that are unfinished, have failed or were stopped.
create table workflow_engine.roster (
    instance_id bigint not null,
    workflow_id integer not null,
    standing text collate "C" not null,
    primary key (workflow_id, standing, instance_id)
) with (
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_threshold = 2000,
    vacuum_truncate = false
);

create table workflow_engine.history (
    instance_id bigint not null,
    entry_no bigint not null,
    seq bigint not null,
    at timestamptz not null,
    kind text not null,
    event text,
    caller text,
    actor text,
    from_states text[] not null,
    to_states text[] not null,
    payload jsonb,
    primary key (instance_id, entry_no)
);

create table workflow_engine.idempotency (
    instance_id bigint,
    entry_id bigint,
    workflow_id integer not null,
    key text collate "C" not null,
    name text collate "C" not null,
    -- What it was used for. Null if that is not known.
    event text,
    primary key (workflow_id, key, name)
);
create index idempotency_by_entry on workflow_engine.idempotency (entry_id) where entry_id is not null;

-- The data with which unfinished instances were registered.
create table workflow_engine.registration (
    data_hash bigint not null,
    slot bigint not null,
    instance_id bigint not null,
    workflow_id integer not null,
    data jsonb not null,
    primary key (workflow_id, data_hash, slot)
);

-- The note with an empty name is the progress.
create table workflow_engine.note (
    instance_id bigint not null,
    name text collate "C" not null,
    value jsonb not null,
    primary key (instance_id, name)
);

create table workflow_engine.agenda (
    id bigint primary key,
    run_at timestamptz not null,
    due_at timestamptz not null,
    queued_at timestamptz not null,
    workflow_id integer not null,
    scope_id integer not null,
    attempts integer not null,
    crashes smallint not null,
    lane smallint not null,
    instance_id bigint,
    subject bigint,
    sender_id bigint,
    key text collate "C" not null,
    kind text not null,
    state text collate "C",
    event text,
    unhandled text,
    caller text,
    actor text,
    send_id text collate "C",
    payload jsonb,
    -- When its timer or timeout was armed, or its event sent. Null if that is not known.
    armed_at timestamptz,
    timer text,
    -- The computed values of its timer or job.
    terms jsonb,
    hold_until timestamptz,
    -- The calendar, and its version, by which it is due.
    calendar_id integer,
    calendar_version integer
) with (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
create index agenda_by_time on workflow_engine.agenda (scope_id, lane, run_at, id);
create index agenda_by_key on workflow_engine.agenda (workflow_id, key, lane, run_at, id);
create index agenda_by_state on workflow_engine.agenda (instance_id, state) where state is not null;
create index agenda_by_send_id on workflow_engine.agenda (sender_id, send_id) where send_id is not null;
create index agenda_by_calendar on workflow_engine.agenda (calendar_id, calendar_version, scope_id, id)
    where calendar_id is not null;
-- Every step asks this, so it is kept nearly empty.
create index agenda_requests on workflow_engine.agenda (instance_id, id)
    where kind in ('start', 'pause', 'resume', 'stop', 'delete', 'cascade');

-- A closed task stays, so that a late or repeated completion can be told what became of it.
create table workflow_engine.task (
    id bigint primary key,
    instance_id bigint not null,
    created_at timestamptz not null,
    ready_at timestamptz not null,
    workflow_id integer not null,
    scope_id integer not null,
    attempt integer not null,
    claimable_at timestamptz,
    lease_until timestamptz,
    is_paused boolean not null,
    notifies boolean not null,
    status text not null,
    worker text,
    token text,
    key text collate "C" not null,
    row_name text,
    state text collate "C" not null,
    queue text collate "C" not null,
    -- Empty if anyone may claim it.
    assignee text collate "C" not null,
    input jsonb not null,
    -- The computed values of its timeout and retry policy.
    terms jsonb,
    idempotency_key uuid default gen_random_uuid(),
    priority integer not null default 0,
    -- One with a priority, limits or candidates has these instead of claimable_at.
    lined_at timestamptz,
    line bigint,
    -- Each as its id, a colon and its key.
    limits text[],
    is_counted boolean not null default false,
    title text,
    candidates text[],
    excluded text[],
    due_at timestamptz,
    form jsonb,
    -- For one that nothing waits for, the state whose action has opened it.
    opened_in text,
    undo_version integer,
    undo_no integer,
    is_outcome_unknown boolean not null default false,
    is_awaited boolean not null default false,
    -- These are set while it is in the log.
    closed_at timestamptz,
    outcome text,
    result jsonb,
    caller text,
    actor text,
    log_no bigint,
    -- These are set by a migration.
    undone_by text[],
    successor text,
    keys_version integer,
    keys_state text,
    claimed_form jsonb
) with (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0
);
create index task_by_state on workflow_engine.task (instance_id, state, id);
create index task_by_age on workflow_engine.task (queue, assignee, claimable_at, id) where claimable_at is not null;
create index task_by_queue on workflow_engine.task (queue, assignee, scope_id, claimable_at, id)
    where claimable_at is not null;
create index task_claimed on workflow_engine.task (workflow_id, queue, lease_until) where lease_until is not null;
create index task_by_line on workflow_engine.task (line, lined_at, id) where line is not null;
create index task_log on workflow_engine.task (instance_id, log_no) where log_no is not null;

-- Where each line of tasks begins, for each name that may claim from it.
create table workflow_engine.front (
    line bigint not null,
    shape bigint not null,
    rank bigint not null,
    at timestamptz not null,
    task_id bigint not null,
    first_at timestamptz not null,
    scope_id integer not null,
    priority integer not null,
    full_limit integer,
    is_candidate boolean not null,
    full_key text collate "C",
    name text collate "C" not null,
    queue text collate "C" not null
) with (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
create index front_in_order on workflow_engine.front (queue, is_candidate, name, scope_id, shape, rank, at, task_id);
create index front_by_line on workflow_engine.front (line, name);
create index front_by_limit on workflow_engine.front (full_limit, full_key) where full_limit is not null;
alter table workflow_engine.front replica identity full;

-- The empty key has the figures of every key that has none of its own.
create table workflow_engine.limit_figures (
    limit_id integer not null,
    max_claimed integer,
    max_rate integer,
    per interval not null,
    key text collate "C" not null,
    primary key (limit_id, key)
);

-- Room under a limit. For a queue's, limit_id is the workflow and key the queue.
create table workflow_engine.slot (
    number bigint not null,
    mark timestamptz not null,
    expires_at timestamptz not null,
    claim bigint,
    limit_id integer not null,
    is_rate boolean not null,
    key text collate "C" not null,
    primary key (limit_id, key, is_rate, number)
) with (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
create index slot_by_mark on workflow_engine.slot (limit_id, key, is_rate, mark);
create index slot_by_expiry on workflow_engine.slot (limit_id, expires_at);
create index slot_by_claim on workflow_engine.slot (claim) where claim is not null;

create table workflow_engine.undo (
    instance_id bigint not null,
    task_id bigint,
    undo_no integer not null,
    version integer not null,
    idempotency_key uuid,
    own_key uuid not null,
    status text collate "C" not null,
    state text not null,
    run_by text,
    input jsonb,
    result jsonb,
    undone_by text[],
    successor text,
    primary key (instance_id, undo_no)
);
create index undo_by_status on workflow_engine.undo (instance_id, status, undo_no);

create table workflow_engine.queue_limit (
    workflow_id integer not null,
    max_claimed integer,
    max_per_minute integer,
    queue text collate "C" not null,
    primary key (workflow_id, queue)
);

-- It stays empty. A dump of 0.1 has rows for it, which become slots.
create table workflow_engine.claim (
    at timestamptz not null,
    workflow_id integer not null,
    queue text collate "C" not null
);

-- One round of a loop.
create table workflow_engine.loop (
    id bigint primary key,
    instance_id bigint not null,
    round integer not null,
    last_item_no integer not null,
    next_item_no integer not null,
    waiting integer not null,
    created integer not null,
    finished integer not null,
    failed integer not null,
    cancelled integer not null,
    started integer not null,
    is_creating boolean not null,
    name text collate "C" not null,
    status text not null,
    joined_by text,
    abort_reason text,
    abort_code text,
    abort_details jsonb,
    constraint loop_by_name unique (instance_id, name, round)
) with (fillfactor = 70);

create table workflow_engine.item (
    loop_id bigint not null,
    child_id bigint,
    item_no integer not null,
    concurrency integer,
    aborts_on_error boolean not null,
    status text not null,
    workflow text not null,
    code text not null,
    item jsonb not null,
    input jsonb,
    output jsonb,
    error text,
    primary key (loop_id, item_no)
) with (fillfactor = 80);

create table workflow_engine.attempt (
    at timestamptz not null,
    instance_id bigint,
    workflow_id integer not null,
    scope_id integer not null,
    attempt integer not null,
    key text collate "C" not null,
    state text,
    kind text not null,
    sqlstate text,
    message text not null,
    -- Set if message leaves out what only the owner may see.
    owner_message text,
    code text,
    details jsonb
);
create index attempt_by_key on workflow_engine.attempt (workflow_id, key);

create table workflow_engine.problem (
    id bigint primary key,
    opened_at timestamptz not null,
    resolved_at timestamptz,
    instance_id bigint,
    -- The failed agenda entry, while the problem is open.
    entry_id bigint,
    flow_id integer,
    workflow_id integer not null,
    scope_id integer not null,
    key text collate "C" not null,
    state text,
    kind text not null,
    sqlstate text,
    message text not null,
    detail text,
    event text,
    payload jsonb,
    resolution text,
    flow text,
    -- Set if message and detail leave out what only the owner may see.
    owner_message text,
    owner_detail text,
    code text,
    details jsonb,
    resolved_by text,
    resolved_by_actor text,
    retry_caller text,
    retry_actor text
);
create index problem_by_key on workflow_engine.problem (workflow_id, key);
create unique index problem_by_entry on workflow_engine.problem (entry_id) where entry_id is not null;

create table workflow_engine.set_aside (
    id bigint primary key,
    instance_id bigint not null,
    created_at timestamptz not null,
    workflow_id integer not null,
    scope_id integer not null,
    is_reprocessed boolean not null,
    key text collate "C" not null,
    reprocess_with text,
    attributes jsonb not null,
    input jsonb not null,
    -- Set for an event that was never delivered, whose payload is the input.
    event text
);
create index set_aside_by_instance on workflow_engine.set_aside (instance_id);

-- Its row is the lock on a group's runs and members.
create table workflow_engine.group_state (
    group_id integer primary key,
    enabled boolean not null
);

create table workflow_engine.run (
    id bigint primary key,
    run_at timestamptz not null,
    started_at timestamptz,
    completed_at timestamptz,
    group_id integer not null,
    version integer not null,
    running integer not null,
    status text collate "C" not null,
    times bigint not null default 1
);
create index run_by_status on workflow_engine.run (group_id, status, run_at, id);
create index run_by_time on workflow_engine.run (group_id, run_at, id);
create index run_by_end on workflow_engine.run (group_id, completed_at) where completed_at is not null;

create table workflow_engine.member (
    run_id bigint not null,
    instance_id bigint,
    child_run_id bigint,
    member_no integer not null,
    -- Its place among the members in the definition.
    place integer not null,
    status text collate "C" not null,
    workflow text,
    row_name text,
    member_group text,
    needs text[] not null,
    error text,
    primary key (run_id, member_no)
);
create index member_by_status on workflow_engine.member (run_id, status, place, member_no);
create index member_by_child_run on workflow_engine.member (child_run_id) where child_run_id is not null;

-- A member of a run that waits for an instance, or for another group's run, to end.
create table workflow_engine.watcher (
    subject_id bigint not null,
    run_id bigint not null,
    group_id integer not null,
    member_no integer not null,
    may_stop boolean not null,
    subject text collate "C" not null
);
create index watcher_by_subject on workflow_engine.watcher (subject, subject_id);

create table workflow_engine.suspension_target (
    suspension_id integer not null,
    target_id integer not null,
    row_name text
);
create index suspension_target_by_target on workflow_engine.suspension_target (target_id);
create index suspension_target_by_suspension on workflow_engine.suspension_target (suspension_id);

create table workflow_engine.lookup (
    refreshed_at timestamptz not null,
    row_count bigint not null,
    lookup_id integer primary key,
    refresh_every interval,
    error text
);

create table workflow_engine.lookup_row (
    -- The lookup's id, and below it 32 bits of the key's hash. One integer is searched faster than an id and a text.
    slot bigint not null,
    key text collate "C" not null,
    value jsonb not null,
    primary key (slot, key)
);

-- These have no primary key. Without this, a publication FOR ALL TABLES would forbid deleting from them.
alter table workflow_engine.attempt replica identity full;
alter table workflow_engine.claim replica identity full;
alter table workflow_engine.watcher replica identity full;
alter table workflow_engine.suspension_target replica identity full;

do $$
declare
    relation pg_class;
begin
    for relation in
        select * from pg_class
         where relnamespace = 'workflow_engine'::regnamespace and relkind in ('r', 'S')
    loop
        perform pg_extension_config_dump(
            relation.oid,
            case relation.relname when 'object' then 'where id > 0' when 'version' then 'where object_id > 0' else '' end);
    end loop;
end
$$;

-- Even for a schema alone, pg_dump reads the sequences.
grant usage on schema workflow_engine to pg_database_owner;
grant select on all sequences in schema workflow_engine to pg_database_owner;
