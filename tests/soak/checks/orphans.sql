-- Nothing is orphaned.

create view always.rows_have_their_instance as
select *
  from (select 'history', instance_id from workflow_engine.history
        union all select 'task', instance_id from workflow_engine.task
        union all select 'loop', instance_id from workflow_engine.loop
        union all select 'note', instance_id from workflow_engine.note
        union all select 'undo', instance_id from workflow_engine.undo
        union all select 'attempt', instance_id from workflow_engine.attempt
        union all select 'problem', instance_id from workflow_engine.problem
        union all select 'idempotency', instance_id from workflow_engine.idempotency) r (source, instance_id)
 where instance_id is not null and not exists (select from workflow_engine.instance where id = r.instance_id);

create view always.the_roster_lists_what_has_not_finished as
select *
  from workflow_engine.roster
  full join (select id as instance_id, workflow_id, coalesce(completion, 'unfinished') collate "C" as standing, status
               from workflow_engine.instance where status <> 'awaited' and completion is distinct from 'finished') i
       using (instance_id, workflow_id, standing)
 where status is null or roster.instance_id is null;

create view always.work_has_an_active_state as
select w.*, i.status, i.states
  from (select kind, id, instance_id, state from wf_agenda where state is not null
        union all select 'task', id, instance_id, state from wf_tasks
        union all select 'join', id, instance_id, joined_by from workflow_engine.loop where joined_by is not null) w
  left join wf_instances i using (instance_id)
 where (i.status <> 'completed' and w.state = any (i.states)) is not true;

create view always.problems_match_failed_entries as
select p.id as problem_id, a.id as entry_id, a.kind
  from (select * from workflow_engine.problem where entry_id is not null) p
  full join (select * from wf_agenda where status = 'failed') a on a.id = p.entry_id
 where p.id is null or a.id is null;

create view always.loops_count_their_items as
select l.id, l.instance_id, array[l.waiting, l.created, l.finished, l.failed, l.cancelled] as counted, t.listed
  from workflow_engine.loop l,
       lateral (select array[count(*) filter (where status = 'waiting'), count(*) filter (where status = 'created'),
                             count(*) filter (where status = 'finished'), count(*) filter (where status = 'failed'),
                             count(*) filter (where status = 'cancelled')]::integer[] as listed
                  from workflow_engine.item where loop_id = l.id) t
 where array[l.waiting, l.created, l.finished, l.failed, l.cancelled] <> t.listed;

create view settled.items_have_their_loop as
select loop_id, item_no, code from workflow_engine.item t
 where not exists (select from workflow_engine.loop where id = t.loop_id);

create view settled.items_agree_with_their_children as
select t.parent_id, t.code, t.status, t.child_id, c.completion
  from wf_loop_checklist t
  left join wf_instances c on c.id = t.child_id
 where t.status in ('waiting', 'created')
    or (t.child_id is not null and c.parent_id is distinct from t.parent_id)
    or (t.status = 'finished' and c.completion is distinct from 'finished')
    or (t.status = 'failed' and c.completion = 'finished');

create view settled.children_have_their_parent as
select id, key, status, completion, parent_id from wf_instances c
 where parent_id is not null and not exists (select from workflow_engine.instance where id = c.parent_id);

create view cleared.nothing_is_left as
select 'instance' as source, id, key from workflow_engine.instance
union all select 'agenda', id, key from workflow_engine.agenda
union all select 'history', instance_id, null from workflow_engine.history
union all select 'task', id, key from workflow_engine.task
union all select 'loop', id, null from workflow_engine.loop
union all select 'item', loop_id, code from workflow_engine.item
union all select 'note', instance_id, null from workflow_engine.note
union all select 'undo', instance_id, state from workflow_engine.undo
union all select 'attempt', instance_id, key from workflow_engine.attempt
union all select 'problem', id, key from workflow_engine.problem
union all select 'idempotency', instance_id, key from workflow_engine.idempotency;
