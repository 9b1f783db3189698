-- Nothing is stuck.

-- A task's completion may be waiting on the agenda in its place.
create view always.active_states_have_their_work as
select i.id, i.workflow, i.status, d.state, d.work, w.times
  from wf_instances i
  join soak.duty d on d.workflow = i.workflow and d.state = any (i.states)
  left join (select instance_id, state, work, count(*) as times
               from (select instance_id, state, replace(kind, 'result', 'task') from wf_agenda where kind <> 'join'
                     union all select instance_id, state, 'task' from wf_tasks
                     union all select instance_id, joined_by, 'join' from workflow_engine.loop)
                    owned (instance_id, state, work)
              group by 1, 2, 3) w on (w.instance_id, w.state, w.work) = (i.id, d.state, d.work)
 where i.status <> 'completed' and w.times is distinct from 1;

create view always.open_accounts_hold_nothing as
select i.id, i.states, a.id as entry_id
  from wf_instances i
  join wf_agenda a using (instance_id)
 where i.workflow = 'account' and i.status = 'running' and i.states <> '{closed}' and a.status = 'held';

-- Accounts never end, and receipts must have removed themselves.
create view settled.nothing_is_stuck as
select 'entry' as what, id, workflow, key, concat_ws(' ', kind, status, state, event) as detail from wf_agenda
union all
select 'problem', id, workflow, key, message from wf_problems where status = 'open'
union all
select 'instance', id, workflow, key, concat_ws(' ', status, states) from wf_instances
 where case workflow when 'account' then status <> 'running' when 'receipt' then true else status <> 'completed' end
union all
select 'task', id, workflow, key, status from wf_tasks
union all
select 'run', id, group_name, null, status from wf_group_runs where completed_at is null;

-- Background errors reach no client. WF005 is a child whose key an earlier order's child still has.
create view always.background_errors_are_expected as
select workflow, key, state, sqlstate, message from wf_attempts where sqlstate not in ('SOAK1', '57014', 'WF005');
