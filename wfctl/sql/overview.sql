-- What every screen needs, and the overview. Ids and users' JSON are sent as text, which keeps every digit.

-- me: read
select current_user as role, current_database() as database,
       nullif(current_setting('workflow_engine.actor', true), '') as actor,
       pg_is_in_recovery() as is_standby, has_database_privilege(current_database(), 'create') as may_define,
       (select coalesce(json_agg(mine), '[]')
          from (select kind, name, pg_has_role(owner, 'usage') as is_owner, array_agg(distinct privilege) as privileges
                  from wf_grants, unnest(privileges) privilege
                 where case grantee when 'public' then true else pg_has_role(grantee, 'usage') end
                 group by kind, name, owner order by name) mine) as rights;

-- health: read
select item, status, detail from wf_health();

-- running: read
select workflow, key, state, kind, pid, started_at, blocked_by from wf_running order by started_at limit 100;

-- workflow_summaries: read
-- All workflows together count at most about 40,000 instances, and look at the 8,000 newest.
with workflow as (
    select name, version, owner,
           (select coalesce(max(cap), 200) from unnest('{500, 1000, 2000, 5000, 10000}'::integer[]) cap
             where cap * workflows <= 40000) as cap
      from (select name, max(version) as version, min(owner) as owner, count(*) over () as workflows
              from wf_definitions where owner is not null group by name) named
)
select w.name, w.version, w.owner, open.running, open.paused, open.total >= w.cap as is_capped,
       (select count(*) from (select from wf_problems where workflow = w.name and status = 'open' limit 1000) p) as problems,
       recent.*
  from workflow w,
       lateral (select count(*) as total, count(*) filter (where status = 'paused') as paused,
                       count(*) filter (where status <> 'paused') as running
                  from (select status from wf_instances where workflow = w.name and status <> 'completed' limit w.cap) i) open,
       lateral (select array(select id from wf_instance_ids(w.name, max_rows => w.cap / 5)) as ids offset 0) newest,
       lateral (select coalesce(sum(started), 0) as started, coalesce(sum(finished), 0) as finished,
                       coalesce(sum(failed), 0) as failed, coalesce(sum(started), 0) >= w.cap / 5 as is_busy,
                       coalesce(json_object_agg(age, started), '{}') as starts_by_age
                  from (select floor(date_part('epoch', now() - created_at) / 300) as age, count(*) as started,
                               count(*) filter (where completion = 'finished') as finished,
                               count(*) filter (where completion = 'failed') as failed
                          from wf_instances where id = any (newest.ids) group by 1) by_age
                 where age < 12) recent
 order by w.name;
