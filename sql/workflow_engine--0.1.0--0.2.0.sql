\echo Use "ALTER EXTENSION workflow_engine UPDATE" to load this file. \quit

-- Nothing is looked up in the target schema, where others may create objects.
set local search_path = pg_catalog, pg_temp;

-- Tables

alter table workflow_engine.version add settings jsonb, add calendars text[];
alter table workflow_engine.instance add has_own_pause boolean not null default false, add terms jsonb,
    add unarmed text[], add alias_of bigint, add alias_count integer;
create index instance_by_alias on workflow_engine.instance (alias_of, id) where alias_of is not null;
alter table workflow_engine.idempotency add event text;
create index idempotency_by_entry on workflow_engine.idempotency (entry_id) where entry_id is not null;
alter table workflow_engine.agenda add armed_at timestamptz, add timer text, add terms jsonb,
    add hold_until timestamptz, add calendar_id integer, add calendar_version integer;
create index agenda_by_calendar on workflow_engine.agenda (calendar_id, calendar_version, scope_id, id)
    where calendar_id is not null;
create index agenda_requests on workflow_engine.agenda (instance_id, id)
    where kind in ('start', 'pause', 'resume', 'stop', 'delete', 'cascade');
alter table workflow_engine.task add terms jsonb;
alter table workflow_engine.set_aside add event text;
alter table workflow_engine.run add times bigint not null default 1;
alter table workflow_engine.object add owner_name text, add was_passed_to_superuser boolean not null default false;
alter table workflow_engine.attempt add owner_message text;
alter table workflow_engine.problem add owner_message text, add owner_detail text;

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
select pg_extension_config_dump('workflow_engine.residence', '');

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
    'Gives a workflow, group, lookup, suspension or calendar to another role, under the rules of'
    ' ALTER ... OWNER.';

create function @extschema@.wf_adopt(name text default null, kind text default 'workflow')
returns integer language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_adopt is
    'Lets a restored or copied object run here, or all that the caller owns. Returns how many were waiting.';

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
    'Gives a role read, start, send, work or operate on a workflow, group, lookup, suspension or calendar.';

-- These two get one more argument. Dropping them would take their grants, and fail for a view or a function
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
update pg_proc p
set (pronargs, pronargdefaults, proargtypes, proargnames, proargdefaults) =
    (model.pronargs, model.pronargdefaults, model.proargtypes, model.proargnames, model.proargdefaults)
from pg_proc model, pg_depend d, pg_extension e
where model.pronamespace = 'workflow_engine'::regnamespace and model.proname in ('wf_send_event', 'wf_enqueue_event')
  and p.proname = model.proname and p.oid <> model.oid
  and (d.classid, d.objid, d.refobjid, d.deptype) = ('pg_proc'::regclass, p.oid, e.oid, 'e')
  and e.extname = 'workflow_engine';
drop function workflow_engine.wf_send_event, workflow_engine.wf_enqueue_event;
comment on function @extschema@.wf_send_event is
    'Runs one step in this transaction, and returns the summary with a result. unhandled is error, ignore '
    'or hold. The default is error, or hold with hold_for.';

comment on function @extschema@.wf_health is
    'Reports ok, warning or error for workers, adoption, agenda lag, open problems, unclaimed tasks,'
    ' undelivered events and versions.';
comment on function @extschema@.wf_reprocess is
    'Starts the workflow that reprocesses an entry of the error store, or enqueues its event again, with a'
    ' corrected input if given.';

create function workflow_engine.calendar_zone(calendar_id integer)
returns text language c stable as 'MODULE_PATHNAME', 'wf_calendar_zone';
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

create or replace view @extschema@.wf_agenda with (security_barrier) as
select a.id, o.name as workflow, nullif(a.key, case when o.kind <> 'workflow' or a.kind = 'recount' then '' end) as key,
       a.kind, a.event, a.due_at, a.attempts,
       coalesce(a.instance_id, (select i.id from workflow_engine.instance i
                                 where i.workflow_id = a.workflow_id and i.key = a.key and i.retired = 0
                                   and i.status <> 'awaited' and a.kind in ('event', 'send', 'held'))) as instance_id,
       a.state,
       case a.lane when 3 then 'held' when 4 then 'parked' when 5 then 'failed' else 'scheduled' end as status,
       case when a.lane < 3 then a.run_at end as run_at, a.timer, a.hold_until
  from workflow_engine.agenda a
  join workflow_engine.object o on o.id = a.workflow_id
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
       a.instance_id
  from workflow_engine.attempt a
  join workflow_engine.object o on o.id = a.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(a.scope_id);

create or replace view @extschema@.wf_problems with (security_barrier) as
select p.id, o.name as workflow, p.key, p.state, p.kind, p.sqlstate,
       case when p.owner_message is not null and workflow_engine.is_owner(p.scope_id) then p.owner_message
            else p.message end as message,
       case when p.owner_message is not null and workflow_engine.is_owner(p.scope_id) then p.owner_detail
            else p.detail end as detail,
       p.event, p.payload,
       case when p.entry_id is null then 'resolved' else 'open' end as status,
       p.resolution, p.flow, p.opened_at, p.resolved_at, p.instance_id
  from workflow_engine.problem p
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
grant select on @extschema@.wf_calendars to public;

-- Stored rows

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
