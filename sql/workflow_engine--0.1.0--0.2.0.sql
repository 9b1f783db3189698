\echo Use "ALTER EXTENSION workflow_engine UPDATE" to load this file. \quit

-- Nothing is looked up in the target schema, where others may create objects.
set local search_path = pg_catalog, pg_temp;

-- Tables

alter table workflow_engine.version add settings jsonb;
alter table workflow_engine.instance add has_own_pause boolean not null default false, add terms jsonb;
alter table workflow_engine.idempotency add event text;
create index idempotency_by_entry on workflow_engine.idempotency (entry_id) where entry_id is not null;
alter table workflow_engine.agenda add armed_at timestamptz, add timer text, add terms jsonb;
create index agenda_requests on workflow_engine.agenda (instance_id, id)
    where kind in ('start', 'pause', 'resume', 'stop', 'delete', 'cascade');
alter table workflow_engine.task add terms jsonb;
alter table workflow_engine.set_aside add event text;
alter table workflow_engine.run add times bigint not null default 1;

-- Functions

create function @extschema@.wf_check(workflow text default null)
returns table (workflow text, version integer, severity text, line integer, message text)
language c as 'MODULE_PATHNAME';
comment on function @extschema@.wf_check is
    'Lists the errors and warnings that the newest version, and each with unfinished instances, would get now.';

comment on function @extschema@.wf_health is
    'Reports ok, warning or error for workers, agenda lag, open problems, unclaimed tasks, undelivered events'
    ' and versions.';
comment on function @extschema@.wf_reprocess is
    'Starts the workflow that reprocesses an entry of the error store, or enqueues its event again, with a'
    ' corrected input if given.';

create function workflow_engine.configured_settings(object_id integer)
returns jsonb language c as 'MODULE_PATHNAME', 'wf_configured_settings';
create function workflow_engine.param_defaults(source text, settings jsonb)
returns jsonb language c as 'MODULE_PATHNAME', 'wf_param_defaults';

-- A dump of 0.1 has no settings. Only a restore fires this, since the engine's own writes fire no trigger.
create function workflow_engine.complete_version() returns trigger language plpgsql
set search_path = pg_catalog, pg_temp as $$
begin
    new.settings := workflow_engine.configured_settings(new.object_id);
    if new.param_defaults <> '{}' then
        new.param_defaults := workflow_engine.param_defaults(new.source, new.settings);
    end if;
    return new;
end $$;
create trigger complete_version before insert or update on workflow_engine.version
    for each row when (new.settings is null) execute function workflow_engine.complete_version();

-- Views

create or replace view @extschema@.wf_agenda with (security_barrier) as
select a.id, o.name as workflow, nullif(a.key, case when o.kind <> 'workflow' then '' end) as key,
       a.kind, a.event, a.due_at, a.attempts,
       coalesce(a.instance_id, (select i.id from workflow_engine.instance i
                                 where i.workflow_id = a.workflow_id and i.key = a.key and i.retired = 0
                                   and i.status <> 'awaited' and a.kind in ('event', 'send', 'held'))) as instance_id,
       a.state,
       case a.lane when 3 then 'held' when 4 then 'parked' when 5 then 'failed' else 'scheduled' end as status,
       case when a.lane < 3 then a.run_at end as run_at, a.timer
  from workflow_engine.agenda a
  join workflow_engine.object o on o.id = a.workflow_id
 where a.kind <> 'wake' and workflow_engine.may_read(a.scope_id);
comment on column @extschema@.wf_agenda.timer is 'The id of its timer.';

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

-- Stored rows

-- The trigger completes them.
update workflow_engine.version set settings = null where object_id > 0;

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
