-- Tasks for people.

-- is_mine: fragment
(assignee = current_user or assignee = coalesce(current_setting('workflow_engine.actor', true), ''))

-- is_for_people: fragment
(coalesce(title, assignee) is not null or form is not null or candidates is not null)

-- inbox: read
-- Problems have a screen of their own.
select id::text, workflow, key, state, queue, title, assignee, priority, due_at, created_at, count(*) over () as total
  from wf_inbox t
 where case :list
           when 'mine' then assignee is not null and {is_mine}
           when 'available' then (assignee is null or not {is_mine}) and {is_for_people}
           else assignee is null and not {is_for_people} end
   and workflow not in ('flow_problems', 'connection_problem', 'stage_problems')
 order by priority desc, t.due_at, t.id limit 200;

-- task: read
select id::text, workflow, key, instance_id::text, state, queue, title, assignee, candidates, priority, due_at, created_at,
       coalesce({is_mine}, false) as is_mine, form, jsonb_pretty(input) as input,
       (select json_agg(array[key, case jsonb_typeof(value) when 'string' then value #>> '{}' else value::text end])
          from jsonb_each(case jsonb_typeof(input) when 'object' then input end)) as fields,
       (select json_object_agg(key, array(select jsonb_array_elements(coalesce(value->'enum', value->'items'->'enum'))::text))
          from jsonb_each(form->'properties')) as options
  from wf_inbox where id = :id::bigint;

-- as_listed: fragment
from wf_inbox where id = :id::bigint and assignee is not distinct from :seen

-- take: guarded
select wf_assign_task(id, coalesce(nullif(current_setting('workflow_engine.actor', true), ''), current_user::text)) is null
  {as_listed};

-- assign: guarded
select wf_assign_task(id, :assignee) is null {as_listed};

-- complete: write
select wf_complete_task(:id::bigint, :result::jsonb)->>'result' as result;
