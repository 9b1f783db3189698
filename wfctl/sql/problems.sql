-- Problems and the error store.

-- cause: fragment
regexp_replace(left(message, 300), '"[^"]*\d[^"]*"|\d+', '…', 'g')

-- causes: read
-- Messages that differ only in a number, or in a quoted value with one, have one cause.
select workflow, state, kind, {cause} as cause, min(message) as example, sum(problems) as problems, min(since) as since,
       sum(sum(problems)) over () >= 20000 as is_capped
  from (select workflow, state, kind, left(message, 300) as message, count(*) as problems, min(opened_at) as since
          from (select workflow, state, kind, message, opened_at from wf_problems
                 where status = 'open' and (:workflow::text is null or workflow = :workflow) limit 20000) p
         group by 1, 2, 3, 4) by_message
 group by 1, 2, 3, 4 order by 6 desc, 7 limit 200;

-- problems_of_cause: read
select id::text, key, message, opened_at, actions
  from wf_problems p
 where id = any (array(
           select id from wf_problems
            where status = 'open' and workflow = :workflow and state is not distinct from :state and kind = :kind
              and {cause} = :cause and id > coalesce(:after::bigint, 0)
            order by id limit :max_rows::integer))
 order by p.id;

-- problem: read
select id::text, workflow, key, instance_id::text, state, kind, sqlstate, code, message, detail, event, status, resolution,
       resolved_by, resolved_by_actor, opened_at, resolved_at, actions,
       jsonb_pretty(payload) as payload, jsonb_pretty(details) as details,
       (select version from wf_instances where id = p.instance_id) as version,
       (select coalesce(json_agg(a), '[]')
          from (select attempt, at, kind, message from wf_attempts a
                 where a.workflow = p.workflow and a.key = p.key and a.state is not distinct from p.state
                   and a.instance_id is not distinct from p.instance_id and a.at <= p.opened_at
                 order by at desc, attempt desc limit 20) a) as attempts
  from wf_problems p where id = :id::bigint;

-- resolve: write
select wf_resolve_problem(:id::bigint, :action, :payload::jsonb, :target) is null;

-- error_store: read
select id::text, workflow, key, event, reprocess_with, created_at, jsonb_pretty(input) as input, attributes::text
  from wf_error_store e
 where id = any (array(select id from wf_error_store
                        where status = 'open' and (:before::bigint is null or id < :before::bigint) order by id desc limit 50))
 order by e.id desc;

-- reprocess: write
select wf_reprocess(:id::bigint, :input::jsonb) is null;

-- discard: write
select wf_discard(:id::bigint) is null;
