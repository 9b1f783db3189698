-- One workflow.

-- chart: read
select wf_chart(:workflow, :version::integer) as chart;

-- versions: read
select version, owner, created_at from wf_definitions where name = :workflow order by version desc limit 500;

-- source: read
select source from wf_definitions where name = :workflow and version = :version::integer;

-- state_counts: read
-- Beyond the cap it counts a part, unless it is asked for all.
with part as (
    select version, states, count(*) as instances
      from (select version, states from wf_instances where workflow = :workflow and status <> 'completed' limit 20000) i
     group by 1, 2
), whole as (
    select coalesce(:whole::boolean, false) as is_whole
)
select version, state, sum(instances) as instances, (select sum(instances) >= 20000 from part) as is_capped
  from part, unnest(states) state, whole where not is_whole group by 1, 2
 union all
select version, state, sum(instances), false
  from wf_state_counts where workflow = :workflow and :whole::boolean group by 1, 2;

-- findings: read
select version, severity, line, message from wf_check(:workflow);

-- stamp: fragment
md5(params::text || given::text)

-- rows: read
select row_name, given, {stamp} as stamp,
       (select coalesce(json_agg(array[key, value::text]), '[]') from jsonb_each(params)) as values
  from wf_workflow_table
 where workflow = :workflow and (:after::text is null or row_name > :after) order by row_name limit 200;

-- set_rows: guarded
-- A new row was seen with no stamp.
select (select count(wf_delete_row(:workflow, name)) from jsonb_array_elements_text(:deleted::jsonb) name) as deleted,
       (select count(wf_set_row(:workflow, key, value)) from jsonb_each(:rows::jsonb)) as saved
 where not exists (select from jsonb_each_text(:seen::jsonb) seen
                     left join wf_workflow_table on workflow = :workflow and row_name = seen.key
                    where seen.value is distinct from {stamp});

-- grants: read
select owner, grantee, privileges from wf_grants where kind = 'workflow' and name = :workflow order by grantee <> owner, grantee;

-- limits: read
select name, key, workflow, queue, max_claimed, max_rate, date_part('epoch', per) as per, claimed
  from wf_limits where workflow = :workflow or name is not null order by name nulls first, key nulls first, queue limit 500;

-- start: write
select wf_start(:workflow, :key::text, :data::jsonb, row_name => :row_name)->>'id' as id;

-- migration_preview: trial
select outcome, from_version, detail, count(*) as instances, min(key) as example
  from wf_migrate(:workflow, to_version => :version::integer, state_map => :state_map::jsonb, all_instances => true, dry_run => true)
 group by 1, 2, 3 order by 1 desc, 4 desc limit 100;

-- migrate: write
select outcome, count(*) as instances
  from wf_migrate(:workflow, to_version => :version::integer, state_map => :state_map::jsonb, all_instances => true)
 group by 1 order by 1;
