-- The list of instances, and one instance.

-- matches: fragment
(:status::text is null or :status in (status, completion) or :status = 'unfinished' and completion is null
        or :status = 'problem' and open_problems > 0)
   and (:state::text is null or :state = any (active_states))
   and (:version::integer is null or version = :version::integer)
   and (:key::text is null or key = :key or right(:key, 1) = '*' and starts_with(key, left(:key, -1)))
   and (:from::timestamptz is null or created_at >= :from::timestamptz)
   and (:to::timestamptz is null or created_at < :to::timestamptz)
   and (:field::text is null or data #>> string_to_array(:field, '.') = coalesce(:value, ''))

-- instances: read
-- It looks at a bounded stretch, and says where the next begins.
with stretch as (
    select array(
        select id from wf_instance_ids(
            :workflow,
            case when :status in ('finished', 'failed', 'stopped') then :status when :status <> 'completed' then 'unfinished' end,
            :before::bigint, :look_at::integer)
         where coalesce(right(:key, 1), '*') = '*'
         union all
        select id from wf_instances
         where workflow = :workflow and key = :key and right(:key, 1) <> '*' and (:before::bigint is null or id < :before::bigint)
    ) as ids
), found as (
    select id from wf_instances
     where id = any ((select ids from stretch)::bigint[]) and {matches}
     order by id desc limit :max_rows::integer
)
select (select coalesce(json_agg(shown), '[]')
          from (select id::text, key, version, status, completion, states, open_problems, created_at, updated_at
                  from wf_instances i where id = any (array(select id from found)) order by i.id desc) shown) as instances,
       case when (select count(*) from found) = :max_rows::integer then (select min(id) from found)
            when cardinality(ids) = :look_at::integer then ids[cardinality(ids)] end::text as next
  from stretch;

-- pause_match: guarded
select wf_pause(workflow, key) is not null from wf_instances where id = :id::bigint and completion is null and {matches};

-- resume_match: guarded
select wf_resume(workflow, key) is not null from wf_instances where id = :id::bigint and completion is null and {matches};

-- stop_match: guarded
select wf_stop(workflow, key, :reason) is not null from wf_instances where id = :id::bigint and completion is null and {matches};

-- send_match: guarded
select wf_send_event(workflow, key, :event, :payload::jsonb) is not null
  from wf_instances where id = :id::bigint and completion is null and {matches};

-- instance: read
select id::text, workflow, key, version, status, completion, states, active_states, seq::text, reason, row_name,
       created_at, updated_at, completed_at, last_entry_no, jsonb_pretty(data) as data, jsonb_pretty(output) as output,
       progress->>'done' as done, progress->>'total' as total, got->'capabilities' as capabilities, got->'aliases' as aliases,
       (select coalesce(json_object_agg(n.key, n.value::text), '{}') from jsonb_each(got->'notes') n) as notes,
       (select json_build_object('id', p.id::text, 'workflow', p.workflow, 'key', p.key)
          from wf_instances p where p.id = i.parent_id) as parent
  from wf_instances i, wf_get(workflow, instance_id => id) got
 where id = :id::bigint;

-- waits: read
select (select coalesce(json_agg(a), '[]')
          from (select id::text, kind, event, state, status, timer, attempts, due_at, run_at
                  from wf_agenda a
                 where workflow = :workflow and key = :key and instance_id = :id::bigint and status <> 'failed'
                   and kind not in ('lease', 'notify', 'expire')
                 order by a.due_at limit 100) a) as entries,
       (select coalesce(json_agg(t), '[]')
          from (select id::text, state, queue, title, status, assignee, candidates, worker, attempt, lease_until, due_at
                  from wf_tasks t where instance_id = :id::bigint order by t.id limit 100) t) as tasks,
       (select coalesce(json_agg(c), '[]')
          from (select workflow, count(*) as instances
                  from (select workflow from wf_instances where parent_id = :id::bigint and completion is null limit 10000) c
                 group by 1) c) as children,
       (select coalesce(json_agg(p), '[]')
          from (select id::text, kind, state, message from wf_problems
                 where workflow = :workflow and key = :key and instance_id = :id::bigint and status = 'open' limit 100) p) as problems;

-- explain: read
select state, target, guard, passed, taken from wf_explain_event(:workflow, :key::text, :event, :payload::jsonb);

-- history: read
select entry_no, at, kind, event, from_states, to_states, caller, actor, nullif(left(payload::text, 20000), '{}') as payload
  from wf_history
 where instance_id = :id::bigint and entry_no <= :last::bigint and entry_no > :last::bigint - 100
 order by entry_no desc;

-- loops: read
select loop_name, round, min(first) as first, max(last) as last, json_object_agg(status, items) as counts
  from (select loop_name, round, status, count(*) as items, min(item_no) as first, max(item_no) as last
          from wf_loop_checklist where instance_id = :id::bigint group by 1, 2, 3) by_status
 group by 1, 2 order by 1, 2 desc limit 100;

-- items: read
select item_no, code, status, child_id::text, error, left(item::text, 2000) as item, left(output::text, 2000) as output
  from wf_loop_checklist
 where instance_id = :id::bigint and loop_name = :loop and round = :round::integer and item_no >= :first::integer
   and case when :status::text is null then item_no < :first::integer + 100 else status = :status end
 order by item_no limit 100;

-- undos: read
select undo_no, state, status, left(input::text, 2000) as input, left(result::text, 2000) as result
  from wf_undo_log where instance_id = :id::bigint order by undo_no desc limit 500;

-- as_seen: fragment
from wf_instances where id = :id::bigint and seq = :seq::bigint and completion is null

-- send: guarded
select wf_send_event(workflow, key, :event, :payload::jsonb, expect_seq => :seq::bigint)->>'result' as result {as_seen};

-- set_data: guarded
-- A job's round changes data without a step, so only the fields that the person has edited are written.
select wf_set_data(workflow, key, (
           select coalesce(jsonb_object_agg(field, coalesce(edited.value, 'null')), '{}')
             from jsonb_each(:data::jsonb) edited (field, value) full join jsonb_each(:seen::jsonb) seen (field, value) using (field)
            where edited.value::text is distinct from seen.value::text)) is not null
  {as_seen};

-- move: guarded
select wf_move(workflow, key, array(select jsonb_array_elements_text(:states::jsonb))) is not null {as_seen};

-- begin: guarded
select wf_start(workflow, key) is not null {as_seen};

-- pause: guarded
select wf_pause(workflow, key) is not null {as_seen};

-- resume: guarded
select wf_resume(workflow, key) is not null {as_seen};

-- stop: guarded
select wf_stop(workflow, key, :reason) is not null {as_seen};
