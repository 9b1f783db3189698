\echo Use "ALTER EXTENSION workflow_engine UPDATE" to load this file. \quit

-- Nothing is looked up in the target schema, where others may create objects.
set local search_path = pg_catalog, pg_temp;

-- Tables

alter table workflow_engine.version add settings jsonb, add calendars text[];
alter table workflow_engine.instance add has_own_pause boolean not null default false, add terms jsonb,
    add unarmed text[], add alias_of bigint, add alias_count integer;
create index instance_by_alias on workflow_engine.instance (alias_of, id) where alias_of is not null;
create index instance_by_workflow on workflow_engine.instance (workflow_id, id);
create index instance_by_parent on workflow_engine.instance (parent_id) where parent_id is not null;
-- Views join by the workflow's name, so the planner would take each workflow to be as large as the largest.
alter table workflow_engine.instance alter workflow_id set (n_distinct = 1000);
alter table workflow_engine.instance add is_listed boolean not null default true;
alter table workflow_engine.instance alter is_listed set default false;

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
select pg_extension_config_dump('workflow_engine.roster', '');
insert into workflow_engine.roster
select id, workflow_id, coalesce(completion, 'unfinished') from workflow_engine.instance
 where status <> 'awaited' and completion is distinct from 'finished';
create index run_by_time on workflow_engine.run (group_id, run_at, id);
create index run_by_end on workflow_engine.run (group_id, completed_at) where completed_at is not null;
create index member_by_child_run on workflow_engine.member (child_run_id) where child_run_id is not null;
alter table workflow_engine.idempotency add event text;
create index idempotency_by_entry on workflow_engine.idempotency (entry_id) where entry_id is not null;
alter table workflow_engine.agenda add armed_at timestamptz, add timer text, add terms jsonb,
    add hold_until timestamptz, add calendar_id integer, add calendar_version integer;
create index agenda_by_calendar on workflow_engine.agenda (calendar_id, calendar_version, scope_id, id)
    where calendar_id is not null;
create index agenda_requests on workflow_engine.agenda (instance_id, id)
    where kind in ('start', 'pause', 'resume', 'stop', 'delete', 'cascade');
alter table workflow_engine.task add terms jsonb,
    add idempotency_key uuid default gen_random_uuid(),
    add priority integer not null default 0,
    add lined_at timestamptz,
    add line bigint,
    add limits text[],
    add is_counted boolean not null default false,
    add title text,
    add candidates text[],
    add excluded text[],
    add due_at timestamptz,
    add form jsonb,
    add opened_in text,
    add undo_version integer,
    add undo_no integer,
    add is_outcome_unknown boolean not null default false,
    add is_awaited boolean not null default false,
    add closed_at timestamptz,
    add outcome text,
    add result jsonb,
    add caller text,
    add actor text,
    add log_no bigint,
    add undone_by text[],
    add successor text,
    add keys_version integer,
    add keys_state text,
    add claimed_form jsonb;
update workflow_engine.task t set priority = o.priority
from workflow_engine.object o where o.id = t.workflow_id and o.priority <> 0;
create index task_by_age on workflow_engine.task (queue, assignee, claimable_at, id) where claimable_at is not null;
create index task_by_line on workflow_engine.task (line, lined_at, id) where line is not null;
create index task_log on workflow_engine.task (instance_id, log_no) where log_no is not null;
alter table workflow_engine.loop add abort_code text, add abort_details jsonb;
drop index workflow_engine.claim_by_time;
alter table workflow_engine.set_aside add event text;
alter table workflow_engine.run add times bigint not null default 1;
alter table workflow_engine.object add owner_name text, add was_passed_to_superuser boolean not null default false,
    add simulation integer not null default 0,
    drop constraint object_by_name, add constraint object_by_name unique (kind, name, simulation);
alter table workflow_engine.attempt add owner_message text, add code text, add details jsonb;
alter table workflow_engine.problem add owner_message text, add owner_detail text, add code text,
    add details jsonb, add resolved_by text, add resolved_by_actor text, add retry_caller text, add retry_actor text;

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

select pg_extension_config_dump('workflow_engine.residence', '');
select pg_extension_config_dump('workflow_engine.front', '');
select pg_extension_config_dump('workflow_engine.limit_figures', '');
select pg_extension_config_dump('workflow_engine.slot', '');
select pg_extension_config_dump('workflow_engine.undo', '');

-- Even for a schema alone, pg_dump reads the sequences.
grant usage on schema workflow_engine to pg_database_owner;
grant select on all sequences in schema workflow_engine to pg_database_owner;

-- Functions

create function @extschema@.wf_check(workflow text default null)
returns table (workflow text, version integer, severity text, line integer, message text)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_check is
    'Lists the errors and warnings that the newest version, and each with unfinished instances, would get now.';

create function @extschema@.wf_set_owner(name text, role text, kind text default 'workflow')
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_set_owner is
    'Gives a workflow, group, lookup, suspension, calendar or limit to another role, under the rules of'
    ' ALTER ... OWNER.';

create function @extschema@.wf_adopt(name text default null, kind text default 'workflow')
returns integer language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_adopt is
    'Lets a restored or copied object run here, or all that the caller owns. Returns how many were waiting.';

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

create function @extschema@.wf_simulate(definition text, script text)
returns table (item_no integer, at timestamptz, status text, states text[], data jsonb, history jsonb, error text, waits jsonb)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_simulate is
    'Plays a script against a definition on a clock of its own, returns a row for each item, and rolls it all back.';

create function @extschema@.wf_chart(workflow text default null, version integer default null, definition text default null)
returns jsonb language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_chart is
    'The states and transitions of a stored version, or of a text, for tools to draw.';

create function @extschema@.wf_instance_ids(
    workflow text,
    completion text default null,
    before bigint default null,
    max_rows integer default 100
)
returns table (id bigint, key text) language c rows 100 as 'MODULE_PATHNAME';
comment on function @extschema@.wf_instance_ids is
    'A workflow''s instances, newest first. completion is unfinished, finished, failed or stopped.';

create function @extschema@.wf_retry_run(run_id bigint)
returns void language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_retry_run is
    'Runs again what failed or was skipped in an ended run, with the same run_at.';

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

comment on function @extschema@.wf_grant is
    'Gives a role read, start, send, work or operate on a workflow, group, lookup, suspension, calendar or limit.';

-- These get more arguments. Dropping them would take their grants, and fail for a view or a function
-- that calls them, so each takes over the arguments of a model.
create function workflow_engine.wf_send_event(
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
create function workflow_engine.wf_enqueue_event(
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
create function workflow_engine.wf_claim_tasks(
    queue text,
    worker text,
    max_tasks integer default 1,
    lease interval default '5 minutes',
    workflows text[] default null
)
returns table (task_id bigint, token text, workflow text, key text, input jsonb, attempt integer, idempotency_key uuid)
language c as 'MODULE_PATHNAME';
create function workflow_engine.wf_fail_task(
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
create function workflow_engine.wf_validate(definition text)
returns table (severity text, path text, line integer, message text, hint text, column_no integer)
language c as 'MODULE_PATHNAME';
create function workflow_engine.wf_run_group(name text, run_at timestamptz default null)
returns bigint language c as 'MODULE_PATHNAME';
update pg_proc p
set (pronargs, pronargdefaults, proargtypes, proallargtypes, proargmodes, proargnames, proargdefaults) =
    (model.pronargs, model.pronargdefaults, model.proargtypes, model.proallargtypes, model.proargmodes,
     model.proargnames, model.proargdefaults)
from pg_proc model, pg_depend d, pg_extension e
where model.pronamespace = 'workflow_engine'::regnamespace and model.proname like 'wf\_%'
  and p.proname = model.proname and p.oid <> model.oid
  and (d.classid, d.objid, d.refobjid, d.deptype) = ('pg_proc'::regclass, p.oid, e.oid, 'e')
  and e.extname = 'workflow_engine';
drop function workflow_engine.wf_send_event, workflow_engine.wf_enqueue_event, workflow_engine.wf_claim_tasks,
    workflow_engine.wf_fail_task, workflow_engine.wf_validate, workflow_engine.wf_run_group;
comment on function @extschema@.wf_run_group is
    'Runs a group now or for run_at, or restarts a realtime group''s aborted members, and returns the run''s id.';
comment on function @extschema@.wf_claim_tasks is
    'Leases a queue''s ready tasks to a worker, by priority and then by age. It never waits.';
comment on function @extschema@.wf_fail_task is
    'Records one failed attempt at a task. One with a code is retried only if retryable is true.';
comment on function @extschema@.wf_send_event is
    'Runs one step in this transaction, and returns the summary with a result. unhandled is error, ignore '
    'or hold. The default is error, or hold with hold_for.';

comment on function @extschema@.wf_health is
    'Reports ok, warning or error for workers, adoption, agenda lag, open problems, unclaimed tasks,'
    ' undelivered events, connections and versions.';
comment on function @extschema@.wf_reprocess is
    'Starts the workflow that reprocesses an entry of the error store, or enqueues its event again, with a'
    ' corrected input if given.';

create function workflow_engine.is_row_suspended(workflow_id integer, row_name text)
returns boolean language c stable as 'MODULE_PATHNAME', 'wf_is_row_suspended';
create function workflow_engine.calendar_zone(calendar_id integer)
returns text language c stable as 'MODULE_PATHNAME', 'wf_calendar_zone';
create function workflow_engine.problem_actions(problem_id bigint)
returns text[] language c stable as 'MODULE_PATHNAME', 'wf_problem_actions';
create function workflow_engine.inbox()
returns table (task_id bigint, workflow_id integer) language c rows 100 as 'MODULE_PATHNAME', 'wf_inbox';
create function workflow_engine.configured_settings(object_id integer)
returns jsonb language c as 'MODULE_PATHNAME', 'wf_configured_settings';
create function workflow_engine.param_defaults(source text, settings jsonb)
returns jsonb language c as 'MODULE_PATHNAME', 'wf_param_defaults';
create function workflow_engine.masked_source(source text, secret_params text[])
returns text language c as 'MODULE_PATHNAME', 'wf_masked_source';

-- Only a restore or a subscription fires triggers, since the engine's own writes fire none.

-- A dump of 0.1 has no settings, and its masks leave out private data and parameters that became secret later.
create function workflow_engine.complete_versions() returns trigger language plpgsql
set search_path = pg_catalog, pg_temp as $$
begin
    perform workflow_engine.complete_version(object_id, number) from added where settings is null;
    return null;
end $$;
create function workflow_engine.complete_version(id integer, version integer) returns void language plpgsql
set search_path = pg_catalog, pg_temp as $$
begin
    update workflow_engine.version v
       set settings = configured,
           param_defaults = case when v.param_defaults = '{}' then '{}'
                                 else workflow_engine.param_defaults(source, configured) end,
           masked_source = workflow_engine.masked_source(source, array(
               select unnest(s.secret_params) from workflow_engine.version s where s.object_id = id))
      from workflow_engine.configured_settings(id) configured
     where (object_id, number) = (id, version);
end $$;
create trigger complete_versions after insert on workflow_engine.version referencing new table as added
    for each statement execute function workflow_engine.complete_versions();

-- A restore creates an object's anchor, with its owner, before it loads the object's row.
create function workflow_engine.compare_owner() returns trigger language plpgsql
set search_path = pg_catalog, pg_temp as $$
declare
    owner record;
begin
    select rolname, rolsuper into owner from pg_class join pg_roles r on r.oid = relowner
     where relname = ('object_' || new.id)::name and relnamespace = 'workflow_engine'::regnamespace;
    if not found then
        return new;
    elsif not owner.rolsuper then
        new.owner_name := owner.rolname;
        new.was_passed_to_superuser := false;
    elsif new.owner_name <> owner.rolname then
        new.was_passed_to_superuser := true;
        raise warning '% "%" of role "%" has passed to a superuser, and takes no steps', new.kind, new.name, new.owner_name
            using hint = 'Give it back with wf_set_owner. To run its SQL as a superuser, call wf_adopt.';
    end if;
    return new;
end $$;
create trigger compare_owner before insert on workflow_engine.object
    for each row execute function workflow_engine.compare_owner();
alter table workflow_engine.object enable always trigger compare_owner;

create function workflow_engine.add_to_roster() returns trigger language plpgsql
set search_path = pg_catalog, pg_temp as $$
begin
    insert into workflow_engine.roster values (new.id, new.workflow_id, coalesce(new.completion, 'unfinished'));
    new.is_listed := true;
    return new;
end $$;
create trigger add_to_roster before insert on workflow_engine.instance
    for each row when (not new.is_listed and new.status <> 'awaited' and new.completion is distinct from 'finished')
    execute function workflow_engine.add_to_roster();
alter table workflow_engine.instance enable always trigger add_to_roster;

-- A claim moves a slot that is beyond its limit's figure to a free number.
create function workflow_engine.claim_to_slot() returns trigger language plpgsql
set search_path = pg_catalog, pg_temp as $$
begin
    insert into workflow_engine.slot (number, mark, expires_at, limit_id, is_rate, key)
    select greatest(max(number) + 1, 2147483648), new.at, new.at + interval '1 minute', new.workflow_id, true, new.queue
    from workflow_engine.slot where limit_id = new.workflow_id and key = new.queue and is_rate;
    return null;
end $$;
create trigger claim_to_slot before insert on workflow_engine.claim
    for each row execute function workflow_engine.claim_to_slot();

-- A subscriber has the built-in flows already.
create function workflow_engine.skip_row() returns trigger language plpgsql
set search_path = pg_catalog, pg_temp as $$ begin return null; end $$;
create trigger skip_built_in before insert on workflow_engine.object
    for each row when (new.id < 0) execute function workflow_engine.skip_row();
create trigger skip_built_in before insert on workflow_engine.version
    for each row when (new.object_id < 0) execute function workflow_engine.skip_row();
alter table workflow_engine.object enable always trigger skip_built_in;
alter table workflow_engine.version enable always trigger skip_built_in;

create function workflow_engine.before_drop_owned()
returns event_trigger language c as 'MODULE_PATHNAME', 'wf_before_drop_owned';
create event trigger workflow_engine_drop_owned on ddl_command_start when tag in ('DROP OWNED')
    execute function workflow_engine.before_drop_owned();
alter event trigger workflow_engine_drop_owned enable always;

create function workflow_engine.after_alteration()
returns event_trigger language c as 'MODULE_PATHNAME', 'wf_after_alteration';
create event trigger workflow_engine_alteration on ddl_command_end
    when tag in ('ALTER TABLE', 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TRIGGER', 'CREATE RULE')
    execute function workflow_engine.after_alteration();
alter event trigger workflow_engine_alteration enable always;

-- The views and the triggers need these, whatever the default privileges are.
grant execute on all functions in schema workflow_engine to public;
revoke execute on function workflow_engine.configured_settings from public;

-- Views

-- A runner shows its entry's id, and when it began, as the keys of two locks.
create view workflow_engine.running with (security_barrier) as
select pid, max(number) filter (where objsubid = 22278) as entry_id,
       timestamptz '2000-01-01 00:00+00' + max(number) filter (where objsubid = 22279) * interval '1 microsecond' as started_at
  from pg_locks, lateral (select (classid::bigint << 32) | objid::bigint as number) key
 where locktype = 'advisory' and objsubid in (22278, 22279)
   and database = (select oid from pg_database where datname = current_database())
 group by pid;

create or replace view @extschema@.wf_agenda with (security_barrier) as
select a.id, a.name as workflow, a.shown_key as key, a.kind, a.event, a.due_at, a.attempts,
       coalesce(a.instance_id, (select i.id from workflow_engine.instance i
                                 where i.workflow_id = a.workflow_id and i.key = a.key and i.retired = 0
                                   and i.status <> 'awaited' and a.kind in ('event', 'send', 'held'))) as instance_id,
       case when a.state not like 'wf.task.%' then a.state end as state,
       case when a.lane = 3 then 'held' when a.lane = 4 then 'parked' when a.lane = 5 then 'failed'
            when a.id in (select entry_id from workflow_engine.running) then 'running'
            else 'scheduled' end as status,
       case when a.lane < 3 then a.run_at end as run_at, a.timer, a.hold_until
  from (select a.*, o.name, a.key as shown_key
          from workflow_engine.agenda a join workflow_engine.object o on o.id = a.workflow_id
         where a.key <> ''
        union all
        select a.*, o.name, case when o.kind = 'workflow' and a.kind <> 'recount' then a.key end
          from workflow_engine.agenda a join workflow_engine.object o on o.id = a.workflow_id
         where a.key = '') a
 where a.kind not in ('wake', 'lapse', 'forget', 'redefined') and a.lane < 6 and workflow_engine.may_read(a.scope_id);
comment on column @extschema@.wf_agenda.timer is 'The id of its timer.';
comment on column @extschema@.wf_agenda.hold_until is 'When an event that is still held counts as undelivered.';

create or replace view @extschema@.wf_error_store with (security_barrier) as
select s.id, o.name as workflow, s.key, s.input, s.attributes,
       case when s.is_reprocessed then 'reprocessed' else 'open' end as status,
       s.created_at, s.reprocess_with, s.instance_id, s.event
  from workflow_engine.set_aside s
  join workflow_engine.object o on o.id = s.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(s.scope_id);
comment on view @extschema@.wf_error_store is 'Inputs that workflows have set aside, and undelivered events.';
comment on column @extschema@.wf_error_store.event is
    'The name of an event that was never delivered. Its payload is the input.';

create or replace view @extschema@.wf_group_runs with (security_barrier) as
select r.id, o.name as group_name, r.run_at, r.status, r.started_at, r.completed_at,
       m.total, m.waiting, m.running, m.finished, m.failed, r.times
  from workflow_engine.run r
  join workflow_engine.object o on o.id = r.group_id and o.kind = 'group'
  left join lateral (
       select count(*)::integer as total,
              (count(*) filter (where status in ('blocked', 'waiting')))::integer as waiting,
              (count(*) filter (where status = 'running'))::integer as running,
              (count(*) filter (where status = 'finished'))::integer as finished,
              (count(*) filter (where status in ('failed', 'stopped', 'aborted')))::integer as failed
         from workflow_engine.member where run_id = r.id) m on true
 where workflow_engine.may_read(o.id);
comment on column @extschema@.wf_group_runs.times is
    'How many scheduled times it stands for: 1, except for a long series of missed ones from run_at on.';

create or replace view @extschema@.wf_attempts with (security_barrier) as
select o.name as workflow, a.key, a.state, a.attempt, a.at, a.kind, a.sqlstate,
       case when a.owner_message is not null and workflow_engine.is_owner(a.scope_id) then a.owner_message
            else a.message end as message,
       a.instance_id, a.code, a.details
  from workflow_engine.attempt a
  join workflow_engine.object o on o.id = a.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(a.scope_id);

create or replace view @extschema@.wf_problems with (security_barrier) as
select p.id, o.name as workflow, p.key, p.state, p.kind, p.sqlstate,
       case when p.owner_message is not null and workflow_engine.is_owner(p.scope_id) then p.owner_message
            else p.message end as message,
       case when p.owner_message is not null and workflow_engine.is_owner(p.scope_id) then p.owner_detail
            else p.detail end as detail,
       p.event, p.payload, p.status,
       p.resolution, p.flow, p.opened_at, p.resolved_at, p.instance_id, p.code, p.details,
       p.resolved_by, p.resolved_by_actor,
       case when p.entry_id is null then '{}' else workflow_engine.problem_actions(p.id) end as actions
  from (select *, 'open' as status from workflow_engine.problem where entry_id is not null
        union all select *, 'resolved' from workflow_engine.problem where entry_id is null) p
  join workflow_engine.object o on o.id = p.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(p.scope_id);

create or replace view @extschema@.wf_stats with (security_barrier) as
select o.name as workflow,
       count(*) filter (where i.status = 'registered') as registered,
       count(*) filter (where i.status = 'running') as running,
       count(*) filter (where i.status = 'paused') as paused,
       count(*) filter (where i.status = 'completed') as completed,
       count(*) filter (where i.completion = 'finished') as finished,
       count(*) filter (where i.completion = 'failed') as failed,
       count(*) filter (where i.completion = 'stopped') as stopped,
       (select count(*) from workflow_engine.problem p
         where p.workflow_id = o.id and p.entry_id is not null and workflow_engine.may_read(p.scope_id)) as open_problems,
       coalesce(sum((select count(*) from workflow_engine.history h
                      where h.instance_id = i.id and h.kind not in ('ignored', 'undelivered', 'assign')
                        and h.at > workflow_engine.now() - interval '1 minute'))
                    filter (where i.updated_at > workflow_engine.now() - interval '1 minute'), 0)::bigint as steps_per_minute,
       avg(i.completed_at - i.created_at) as avg_duration,
       max(i.completed_at - i.created_at) as max_duration
  from workflow_engine.object o
  left join workflow_engine.instance i on i.workflow_id = o.id and (o.id > 0 or workflow_engine.may_read(i.scope_id))
 where o.kind = 'workflow' and workflow_engine.may_read(o.id) and (o.id > 0 or i.id is not null)
 group by o.id, o.name;

-- The union lets a filter on status pass over one half. An "exists" can be hashed, which its subquery cannot.
create or replace view @extschema@.wf_instances with (security_barrier) as
select i.id, i.name as workflow, i.key, i.version, i.shown_status as status,
       i.completion, i.states, workflow_engine.active_states(i.workflow_id, i.version, i.states) as active_states,
       i.data, i.output, i.seq, i.parent_id,
       case when exists (select from workflow_engine.note n where n.instance_id = i.id) then
           (select n.value from workflow_engine.note n where n.instance_id = i.id and n.name = '') end as progress,
       case when exists (select from workflow_engine.problem p
                          where (p.workflow_id, p.key) = (i.workflow_id, i.key) and p.entry_id is not null) then
           (select count(*)::integer from workflow_engine.problem p
             where p.workflow_id = i.workflow_id and p.key = i.key and p.instance_id = i.id and p.entry_id is not null)
           else 0 end as open_problems,
       i.created_at, i.updated_at, i.completed_at, i.reason, i.row_name, i.id as instance_id,
       i.history_length as last_entry_no
  from (select i.*, o.name, 'completed' as shown_status
          from workflow_engine.object o
          join workflow_engine.instance i on i.workflow_id = o.id and i.status = 'completed'
         where o.kind = 'workflow' and workflow_engine.may_read(o.id)
        union all
        select i.*, o.name,
               case when exists (select from workflow_engine.agenda a where a.instance_id = i.id
                                    and a.kind in ('start', 'pause', 'resume', 'stop'))
                    then (select a.kind || '_requested' from workflow_engine.agenda a
                           where a.instance_id = i.id and a.kind in ('start', 'pause', 'resume', 'stop')
                           order by a.kind = 'stop' desc, a.id desc limit 1)
                    else i.status end
          from workflow_engine.object o
          join workflow_engine.roster r on r.workflow_id = o.id and r.standing = 'unfinished'
          join workflow_engine.instance i on i.id = r.instance_id and i.workflow_id = o.id
         where o.kind = 'workflow' and workflow_engine.may_read(o.id)) i
 where i.workflow_id > 0 or workflow_engine.may_read(i.scope_id);

create or replace view @extschema@.wf_workflow_table with (security_barrier) as
select o.name as workflow, r.name as row_name,
       v.param_defaults || coalesce(
           (select jsonb_object_agg(p.key, case when exists (select from workflow_engine.version s
                                                              where s.object_id = o.id and p.key = any (s.secret_params))
                                                then '"********"' else p.value end)
              from jsonb_each(r.params) p), '{}') as params,
       array(select jsonb_object_keys(r.params)) as given
  from workflow_engine.workflow_row r
  join workflow_engine.object o on o.id = r.workflow_id and o.kind = 'workflow'
  join workflow_engine.version v on v.object_id = o.id and v.number = o.version
 where workflow_engine.may_read(o.id);
comment on column @extschema@.wf_workflow_table.given is 'The parameters that the row itself sets.';

create or replace view @extschema@.wf_group_members with (security_barrier) as
select m.run_id, m.workflow, m.row_name, m.needs, m.instance_id,
       case m.status when 'blocked' then 'waiting' else m.status end as status,
       o.name as group_name, m.member_group, m.error, m.child_run_id as member_run_id
  from workflow_engine.member m
  join workflow_engine.run r on r.id = m.run_id
  join workflow_engine.object o on o.id = r.group_id and o.kind = 'group'
 where workflow_engine.may_read(o.id);
comment on column @extschema@.wf_group_members.member_run_id is 'For a nested group, its own run.';

create view @extschema@.wf_calendars with (security_barrier) as
select o.name, workflow_engine.owner(o.id) as owner, workflow_engine.calendar_zone(o.id) as time_zone, v.source
  from workflow_engine.object o
  join workflow_engine.version v on v.object_id = o.id and v.number = o.version
 where o.kind = 'calendar' and workflow_engine.may_read(o.id);
comment on view @extschema@.wf_calendars is 'Business calendars.';
comment on column @extschema@.wf_calendars.name is 'The calendar''s name.';
comment on column @extschema@.wf_calendars.owner is 'The role that owns it.';
comment on column @extschema@.wf_calendars.time_zone is 'The zone of its days and hours.';
comment on column @extschema@.wf_calendars.source is 'Its definition, as it was given.';

create or replace view @extschema@.wf_tasks with (security_barrier) as
select t.id, o.name as workflow, i.key,
       nullif(coalesce(t.opened_in collate "C", t.state), '') as state, t.queue, t.input, nullif(t.assignee, '') as assignee,
       case when t.status = 'claimed' then 'claimed'
            when coalesce(t.claimable_at, t.lined_at) <= workflow_engine.now()
                 and not workflow_engine.is_row_suspended(t.workflow_id, t.row_name) then 'ready'
            else 'waiting' end as status,
       t.attempt, t.worker, t.lease_until, t.created_at, t.instance_id, t.title, t.candidates, t.due_at, t.priority, t.form
  from workflow_engine.task t
  join workflow_engine.instance i on i.id = t.instance_id
  join workflow_engine.object o on o.id = i.workflow_id and o.kind = 'workflow'
 where t.status in ('ready', 'claimed', 'failed') and workflow_engine.may_read(t.scope_id);

create view @extschema@.wf_inbox with (security_barrier) as
select t.id, o.name as workflow, t.key,
       nullif(coalesce(t.opened_in collate "C", t.state), '') as state, t.queue, t.input, nullif(t.assignee, '') as assignee,
       t.status,
       t.attempt, t.worker, t.lease_until, t.created_at, t.instance_id, t.title, t.candidates, t.due_at, t.priority, t.form
  from workflow_engine.inbox() mine
 cross join lateral (select * from workflow_engine.task where id = mine.task_id and status = 'ready' offset 0) t
  join workflow_engine.object o on o.id = mine.workflow_id
 order by t.due_at, t.priority desc, t.id;

create view @extschema@.wf_task_log with (security_barrier) as
select t.id, t.instance_id, o.name as workflow, t.key, nullif(coalesce(t.opened_in collate "C", t.state), '') as state,
       t.queue, t.title, t.outcome as status, t.result, t.caller, t.actor, t.worker, t.created_at, t.closed_at
  from workflow_engine.task t
  join workflow_engine.object o on o.id = t.workflow_id and o.kind = 'workflow'
 where t.closed_at is not null and workflow_engine.may_read(t.scope_id);

create view @extschema@.wf_undo_log with (security_barrier) as
select u.instance_id, o.name as workflow, i.key, u.undo_no, u.state, u.status, u.input, u.result
  from workflow_engine.undo u
  join workflow_engine.instance i on i.id = u.instance_id
  join workflow_engine.object o on o.id = i.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(i.scope_id);

create view @extschema@.wf_limits with (security_barrier) as
select o.name, nullif(f.key, '') as key, null::text collate "C" as workflow, null::text collate "C" as queue,
       f.max_claimed, f.max_rate, f.per,
       case f.key
           when '' then (select count(*) from workflow_engine.slot s
                         where s.limit_id = o.id and not s.is_rate and s.expires_at > workflow_engine.now() and s.claim is not null)
           else (select count(*) from workflow_engine.slot s
                 where s.limit_id = o.id and s.key = f.key and not s.is_rate and s.mark > workflow_engine.now())
       end::integer as claimed,
       workflow_engine.owner(o.id) as owner
  from workflow_engine.limit_figures f
  join workflow_engine.object o on o.id = f.limit_id
 where workflow_engine.may_read(o.id)
 union all
select null, null, o.name, q.queue, q.max_claimed, q.max_per_minute, interval '1 minute',
       (select count(*)::integer from workflow_engine.task t
         where t.workflow_id = o.id and t.queue = q.queue and t.lease_until > workflow_engine.now()),
       workflow_engine.owner(o.id)
  from workflow_engine.queue_limit q
  join workflow_engine.object o on o.id = q.workflow_id
 where workflow_engine.may_read(o.id);

comment on column @extschema@.wf_tasks.status is
    'ready; claimed; or waiting, for a retry, a resume, the end of a suspension or a problem''s resolution.';
comment on column @extschema@.wf_tasks.title is 'What it is about, for people.';
comment on column @extschema@.wf_tasks.candidates is 'The roles or users who may do it while it has no assignee.';
comment on column @extschema@.wf_tasks.due_at is 'When it should be done.';
comment on column @extschema@.wf_tasks.priority is 'The highest is claimed first.';
comment on column @extschema@.wf_tasks.form is 'What its result must be, as JSON Schema.';
comment on column @extschema@.wf_attempts.code is 'The code that a worker gave, or the final state of a child that failed.';
comment on column @extschema@.wf_attempts.details is 'The details that a worker gave, or that child''s output.';
comment on column @extschema@.wf_problems.code is 'The code that a worker gave, or the final state of a child that failed.';
comment on column @extschema@.wf_problems.details is 'The details that a worker gave, or that child''s output.';

comment on view @extschema@.wf_inbox is 'The ready tasks that the caller, as role and actor, may complete. Those due first come first.';
comment on column @extschema@.wf_inbox.id is 'The task''s id.';
comment on column @extschema@.wf_inbox.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_inbox.key is 'The instance''s key.';
comment on column @extschema@.wf_inbox.state is 'The state that it belongs to.';
comment on column @extschema@.wf_inbox.queue is 'The queue that it is claimed from.';
comment on column @extschema@.wf_inbox.input is 'What the worker is given.';
comment on column @extschema@.wf_inbox.assignee is 'The only worker that may claim it, if any.';
comment on column @extschema@.wf_inbox.status is 'Always ready.';
comment on column @extschema@.wf_inbox.attempt is 'Counts from 1.';
comment on column @extschema@.wf_inbox.worker is 'Who has claimed it.';
comment on column @extschema@.wf_inbox.lease_until is 'When the claim ends.';
comment on column @extschema@.wf_inbox.created_at is 'When its state was entered.';
comment on column @extschema@.wf_inbox.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_inbox.title is 'What it is about, for people.';
comment on column @extschema@.wf_inbox.candidates is 'The roles or users who may do it while it has no assignee.';
comment on column @extschema@.wf_inbox.due_at is 'When it should be done.';
comment on column @extschema@.wf_inbox.priority is 'The highest is claimed first.';
comment on column @extschema@.wf_inbox.form is 'What its result must be, as JSON Schema.';

comment on view @extschema@.wf_task_log is 'Tasks that are closed.';
comment on column @extschema@.wf_task_log.id is 'The task''s id.';
comment on column @extschema@.wf_task_log.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_task_log.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_task_log.key is 'The instance''s key.';
comment on column @extschema@.wf_task_log.state is 'The state that opened it.';
comment on column @extschema@.wf_task_log.queue is 'Its queue.';
comment on column @extschema@.wf_task_log.title is 'What it was about.';
comment on column @extschema@.wf_task_log.status is 'completed, cancelled or failed.';
comment on column @extschema@.wf_task_log.result is 'Its result.';
comment on column @extschema@.wf_task_log.caller is 'The role that gave the result.';
comment on column @extschema@.wf_task_log.actor is 'The user whom that role named.';
comment on column @extschema@.wf_task_log.worker is 'The worker whose claim it ended under.';
comment on column @extschema@.wf_task_log.created_at is 'When it was opened.';
comment on column @extschema@.wf_task_log.closed_at is 'When it was closed.';

comment on view @extschema@.wf_undo_log is 'What instances have done that can be undone.';
comment on column @extschema@.wf_undo_log.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_undo_log.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_undo_log.key is 'The instance''s key.';
comment on column @extschema@.wf_undo_log.undo_no is 'Its number in the instance. The highest is undone first.';
comment on column @extschema@.wf_undo_log.state is 'The state that has the undo.';
comment on column @extschema@.wf_undo_log.status is 'recorded, running, done or skipped.';
comment on column @extschema@.wf_undo_log.input is 'The input of the task that it undoes.';
comment on column @extschema@.wf_undo_log.result is 'The result of that work. Null if it is not known.';

comment on view @extschema@.wf_limits is 'Limits on claims: named ones, their keys that have figures of their own, and those of queues.';
comment on column @extschema@.wf_limits.name is 'The limit''s name. Null for a queue''s.';
comment on column @extschema@.wf_limits.key is 'Null for the figures of every other key.';
comment on column @extschema@.wf_limits.workflow is 'For a queue''s limit, the workflow.';
comment on column @extschema@.wf_limits.queue is 'For a queue''s limit, the queue.';
comment on column @extschema@.wf_limits.max_claimed is 'The most tasks that may be claimed at once.';
comment on column @extschema@.wf_limits.max_rate is 'The most claims in any span of the length per.';
comment on column @extschema@.wf_limits.per is 'The span of max_rate.';
comment on column @extschema@.wf_limits.claimed is 'How many are claimed now. Without a key, over all keys.';
comment on column @extschema@.wf_limits.owner is 'The role that owns it.';

create view @extschema@.wf_running with (security_barrier) as
select o.name as workflow, nullif(a.key, '') as key, case when a.state not like 'wf.task.%' then a.state end as state,
       a.kind, r.pid, r.started_at, pg_blocking_pids(r.pid) as blocked_by
  from workflow_engine.running r
 cross join lateral (select * from workflow_engine.agenda where id = r.entry_id offset 0) a
  join workflow_engine.object o on o.id = a.workflow_id
 where workflow_engine.may_read(a.scope_id);

create view @extschema@.wf_state_counts with (security_barrier) as
select o.name as workflow, c.version, state collate "C", c.status, sum(c.instances)::bigint as instances
  from workflow_engine.object o
 cross join lateral (select i.version, i.states, i.status, count(*) as instances
                       from workflow_engine.roster r,
                            lateral (select * from workflow_engine.instance where id = r.instance_id offset 0) i
                      where r.workflow_id = o.id and r.standing = 'unfinished'
                        and (o.id > 0 or workflow_engine.may_read(i.scope_id))
                      group by 1, 2, 3) c
 cross join unnest(c.states) state
 where o.kind = 'workflow' and workflow_engine.may_read(o.id)
 group by o.name, c.version, state, c.status;

create view @extschema@.wf_grants with (security_barrier) as
select o.kind, o.name, pg_get_userbyid(c.relowner)::text as owner,
       case g.grantee when 0 then 'public' else pg_get_userbyid(g.grantee)::text end as grantee, g.privileges
  from workflow_engine.object o
  join pg_class c on c.relname = ('object_' || o.id)::name and c.relnamespace = 'workflow_engine'::regnamespace
 cross join lateral (
       select c.relowner as grantee, '{read,start,send,work,operate}'::text[] as privileges
       union all
       select a.grantee, array_agg(p.word order by p.place)
         from (select distinct grantee, privilege_type from aclexplode(c.relacl)) a
         join (values (1, 'SELECT', 'read'), (2, 'INSERT', 'start'), (3, 'UPDATE', 'send'), (4, 'REFERENCES', 'work'),
                      (5, 'TRIGGER', 'operate')) p (place, stored, word) on p.stored = a.privilege_type
        where a.grantee <> c.relowner group by a.grantee) g
 where workflow_engine.is_owner(o.id) or case g.grantee when 0 then true else pg_has_role(g.grantee, 'usage') end;

comment on view @extschema@.wf_running is 'The background work that is in hand now.';
comment on column @extschema@.wf_running.workflow is 'The name of the workflow, group or lookup.';
comment on column @extschema@.wf_running.key is 'The instance''s key.';
comment on column @extschema@.wf_running.state is 'The state that owns it.';
comment on column @extschema@.wf_running.kind is 'As in wf_agenda.';
comment on column @extschema@.wf_running.pid is 'The process that runs it.';
comment on column @extschema@.wf_running.started_at is 'When it began.';
comment on column @extschema@.wf_running.blocked_by is 'The processes whose locks it waits for.';

comment on view @extschema@.wf_state_counts is 'Unfinished instances, counted for each active leaf.';
comment on column @extschema@.wf_state_counts.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_state_counts.version is 'The version that they are on.';
comment on column @extschema@.wf_state_counts.state is 'A leaf.';
comment on column @extschema@.wf_state_counts.status is 'running or paused.';
comment on column @extschema@.wf_state_counts.instances is 'How many are in it.';

comment on view @extschema@.wf_grants is 'Who may do what: all rows for an owner, and their own for others.';
comment on column @extschema@.wf_grants.kind is 'workflow, group, suspension, lookup, calendar or limit.';
comment on column @extschema@.wf_grants.name is 'The object''s name.';
comment on column @extschema@.wf_grants.owner is 'The role that owns it.';
comment on column @extschema@.wf_grants.grantee is 'A role, or public.';
comment on column @extschema@.wf_grants.privileges is 'Of read, start, send, work and operate.';

comment on column @extschema@.wf_instances.last_entry_no is 'The entry_no of its newest row in wf_history.';
comment on column @extschema@.wf_problems.actions is 'The actions of wf_resolve_problem that apply to it now.';
comment on column @extschema@.wf_problems.resolved_by is 'The role that resolved it.';
comment on column @extschema@.wf_problems.resolved_by_actor is 'The user whom that role named.';
comment on column @extschema@.wf_agenda.status is
    'scheduled; running; held; parked, behind a pause, a suspension or a failed event; or failed, with an open problem.';

grant select on
    @extschema@.wf_calendars, @extschema@.wf_inbox, @extschema@.wf_task_log, @extschema@.wf_undo_log,
    @extschema@.wf_limits, @extschema@.wf_running, @extschema@.wf_state_counts, @extschema@.wf_grants
to public;

-- Stored rows

with moved as (delete from workflow_engine.claim returning *) insert into workflow_engine.claim select * from moved;

select workflow_engine.complete_version(object_id, number) from workflow_engine.version where object_id > 0;

update workflow_engine.object o set owner_name = r.rolname
  from pg_class c join pg_roles r on r.oid = c.relowner
 where c.relname = ('object_' || o.id)::name and c.relnamespace = 'workflow_engine'::regnamespace;

insert into workflow_engine.residence (system_id, database_id, seen_at, object_id, is_copy)
select system_identifier, d.oid::bigint, clock_timestamp(), o.id, false
  from workflow_engine.object o, pg_control_system(), pg_database d
 where o.id > 0 and d.datname = current_database();

-- A problem's flow goes with the problem.
insert into workflow_engine.agenda
       (id, run_at, due_at, queued_at, workflow_id, scope_id, attempts, crashes, lane, instance_id, key, kind)
select nextval('workflow_engine.entry_id'), now(), now(), now(), workflow_id, scope_id, 0, 0, 0, id, key, 'delete'
  from workflow_engine.instance i
 where workflow_id < 0 and in_flow
   and not exists (select from workflow_engine.problem p where p.id::text = i.key);

-- A parent's pause has no caller.
update workflow_engine.instance i set has_own_pause = true
 where status = 'paused'
   and (select h.caller is not null from workflow_engine.history h
         where h.instance_id = i.id and h.kind = 'pause' order by h.entry_no desc limit 1);

-- An event belongs to the instance that was unfinished when it was made.
update workflow_engine.agenda a set instance_id = i.id
  from workflow_engine.instance i
 where a.kind in ('event', 'send') and a.instance_id is null
   and (i.workflow_id, i.key) = (a.workflow_id, a.key) and i.status <> 'awaited'
   and a.queued_at >= i.created_at and (i.completed_at is null or a.queued_at < i.completed_at);
