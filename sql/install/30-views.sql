
-- These serve the views. Only the database's owner has USAGE on the schema, and so can call them by name.
create function workflow_engine.now() returns timestamptz language c stable as 'MODULE_PATHNAME', 'wf_now';
create function workflow_engine.may_read(object_id integer)
returns boolean language c stable as 'MODULE_PATHNAME', 'wf_may_read';
create function workflow_engine.is_owner(object_id integer)
returns boolean language c stable as 'MODULE_PATHNAME', 'wf_is_owner';
create function workflow_engine.owner(object_id integer)
returns text language c stable as 'MODULE_PATHNAME', 'wf_owner';
create function workflow_engine.active_states(workflow_id integer, version integer, leaves text[])
returns text[] language c stable as 'MODULE_PATHNAME', 'wf_active_states';
create function workflow_engine.is_suspended(object_id integer)
returns boolean language c stable as 'MODULE_PATHNAME', 'wf_is_suspended';
create function workflow_engine.window_end(suspension_id integer)
returns timestamptz language c stable as 'MODULE_PATHNAME', 'wf_window_end';
create function workflow_engine.next_window(suspension_id integer)
returns timestamptz language c stable as 'MODULE_PATHNAME', 'wf_next_window';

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

create view @extschema@.wf_definitions with (security_barrier) as
select o.name, v.number as version, workflow_engine.owner(o.id) as owner,
       case when workflow_engine.is_owner(o.id) then v.source else coalesce(v.masked_source, v.source) end as source,
       v.created_at
  from workflow_engine.object o
  join workflow_engine.version v on v.object_id = o.id
 where o.kind = 'workflow' and workflow_engine.may_read(o.id);

-- The union lets a filter on status pass over one half. An "exists" can be hashed, which its subquery cannot.
create view @extschema@.wf_instances with (security_barrier) as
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

create view @extschema@.wf_history with (security_barrier) as
select h.instance_id, o.name as workflow, i.key, h.seq, h.at, h.kind, h.event,
       coalesce(h.payload, '{}') as payload, h.from_states, h.to_states, h.caller, h.actor, h.entry_no
  from workflow_engine.history h
  join workflow_engine.instance i on i.id = h.instance_id
  join workflow_engine.object o on o.id = i.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(i.scope_id);

-- A runner shows its entry's id, and when it began, as the keys of two locks.
create view workflow_engine.running with (security_barrier) as
select pid, max(number) filter (where objsubid = 22278) as entry_id,
       timestamptz '2000-01-01 00:00+00' + max(number) filter (where objsubid = 22279) * interval '1 microsecond' as started_at
  from pg_locks, lateral (select (classid::bigint << 32) | objid::bigint as number) key
 where locktype = 'advisory' and objsubid in (22278, 22279)
   and database = (select oid from pg_database where datname = current_database())
 group by pid;

create view @extschema@.wf_agenda with (security_barrier) as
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

create view @extschema@.wf_tasks with (security_barrier) as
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

-- A loop that has ended cancels its items at once, though their rows are not rewritten.
create view @extschema@.wf_loop_checklist with (security_barrier) as
select l.instance_id as parent_id, o.name as workflow, i.key, l.name as loop_name, l.round, t.item_no, t.code, t.item,
       case when l.status = 'stopped' and t.status in ('waiting', 'created') then 'cancelled'
            when l.status = 'left' and l.abort_reason is not null and t.status = 'waiting' then 'cancelled'
            else t.status end as status,
       t.child_id, t.output, t.error, l.instance_id
  from workflow_engine.item t
  join workflow_engine.loop l on l.id = t.loop_id
  join workflow_engine.instance i on i.id = l.instance_id
  join workflow_engine.object o on o.id = i.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(i.scope_id);

create view @extschema@.wf_attempts with (security_barrier) as
select o.name as workflow, a.key, a.state, a.attempt, a.at, a.kind, a.sqlstate,
       case when a.owner_message is not null and workflow_engine.is_owner(a.scope_id) then a.owner_message
            else a.message end as message,
       a.instance_id, a.code, a.details
  from workflow_engine.attempt a
  join workflow_engine.object o on o.id = a.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(a.scope_id);

create view @extschema@.wf_problems with (security_barrier) as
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

create view @extschema@.wf_error_store with (security_barrier) as
select s.id, o.name as workflow, s.key, s.input, s.attributes,
       case when s.is_reprocessed then 'reprocessed' else 'open' end as status,
       s.created_at, s.reprocess_with, s.instance_id, s.event
  from workflow_engine.set_aside s
  join workflow_engine.object o on o.id = s.workflow_id and o.kind = 'workflow'
 where workflow_engine.may_read(s.scope_id);

-- A value that was a secret in any version stays masked.
create view @extschema@.wf_workflow_table with (security_barrier) as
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

create view @extschema@.wf_groups with (security_barrier) as
select o.name, g.enabled,
       case when workflow_engine.is_suspended(o.id) then 'suspended'
            when exists (select from workflow_engine.run r join workflow_engine.member m on m.run_id = r.id
                          where r.group_id = o.id and r.status = 'running' and m.status = 'aborted') then 'aborted'
            when exists (select from workflow_engine.run r where r.group_id = o.id and r.status = 'running') then 'running'
            else 'idle' end as status,
       (select min(a.due_at) from workflow_engine.agenda a
         where a.workflow_id = o.id and a.kind = 'schedule') as next_run_at,
       (select max(r.run_at) from workflow_engine.run r
         where r.group_id = o.id and r.started_at is not null) as last_run_at,
       v.source, workflow_engine.owner(o.id) as owner
  from workflow_engine.object o
  join workflow_engine.group_state g on g.group_id = o.id
  join workflow_engine.version v on v.object_id = o.id and v.number = o.version
 where o.kind = 'group' and workflow_engine.may_read(o.id);

create view @extschema@.wf_group_runs with (security_barrier) as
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

create view @extschema@.wf_group_members with (security_barrier) as
select m.run_id, m.workflow, m.row_name, m.needs, m.instance_id,
       case m.status when 'blocked' then 'waiting' else m.status end as status,
       o.name as group_name, m.member_group, m.error, m.child_run_id as member_run_id
  from workflow_engine.member m
  join workflow_engine.run r on r.id = m.run_id
  join workflow_engine.object o on o.id = r.group_id and o.kind = 'group'
 where workflow_engine.may_read(o.id);

-- A built-in flow is listed only for those who can read one of its instances.
create view @extschema@.wf_stats with (security_barrier) as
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

create view @extschema@.wf_suspensions with (security_barrier) as
select o.name, workflow_engine.owner(o.id) as owner, workflow_engine.window_end(o.id) is not null as active,
       workflow_engine.window_end(o.id) as active_until, workflow_engine.next_window(o.id) as next_from, v.source
  from workflow_engine.object o
  join workflow_engine.version v on v.object_id = o.id and v.number = o.version
 where o.kind = 'suspension' and workflow_engine.may_read(o.id);

create view @extschema@.wf_lookups with (security_barrier) as
select o.name, workflow_engine.owner(o.id) as owner, v.source as query, l.refresh_every, l.row_count, l.refreshed_at,
       (select min(a.run_at) from workflow_engine.agenda a where a.workflow_id = o.id) as next_refresh_at, l.error
  from workflow_engine.object o
  join workflow_engine.lookup l on l.lookup_id = o.id
  join workflow_engine.version v on v.object_id = o.id and v.number = o.version
 where o.kind = 'lookup' and workflow_engine.may_read(o.id);

create view @extschema@.wf_calendars with (security_barrier) as
select o.name, workflow_engine.owner(o.id) as owner, workflow_engine.calendar_zone(o.id) as time_zone, v.source
  from workflow_engine.object o
  join workflow_engine.version v on v.object_id = o.id and v.number = o.version
 where o.kind = 'calendar' and workflow_engine.may_read(o.id);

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

grant select on
    @extschema@.wf_definitions, @extschema@.wf_instances, @extschema@.wf_history, @extschema@.wf_agenda,
    @extschema@.wf_tasks, @extschema@.wf_loop_checklist, @extschema@.wf_attempts, @extschema@.wf_problems,
    @extschema@.wf_error_store, @extschema@.wf_workflow_table, @extschema@.wf_groups, @extschema@.wf_group_runs,
    @extschema@.wf_group_members, @extschema@.wf_stats, @extschema@.wf_suspensions, @extschema@.wf_lookups,
    @extschema@.wf_calendars, @extschema@.wf_inbox, @extschema@.wf_task_log, @extschema@.wf_undo_log,
    @extschema@.wf_limits, @extschema@.wf_running, @extschema@.wf_state_counts, @extschema@.wf_grants
to public;
