-- Groups, suspensions, calendars and lookups.

-- groups: read
select name, enabled, status, next_run_at, last_run_at, owner, source,
       (select coalesce(json_agg(r order by run_at), '[]')
          from (select id::text, run_at, status, total, finished, failed,
                       date_part('epoch', completed_at - started_at) as seconds
                  from wf_group_runs
                 where id = any (array(select id from wf_group_runs
                                        where group_name = g.name and run_at >= coalesce(g.last_run_at, now()) - interval '30 days'
                                        order by run_at desc limit 20))) r) as runs
  from wf_groups g where :name::text is null or name = :name order by name limit 500;

-- runs: read
select id::text, run_at, status, started_at, completed_at, total, finished, failed, times
  from wf_group_runs r
 where id = any (array(select id from wf_group_runs
                        where group_name = :name and (:before::bigint is null or id < :before::bigint) order by id desc limit 30))
 order by r.id desc;

-- run: read
select id::text, group_name, run_at, status, started_at, completed_at, total, finished, failed, times,
       (select coalesce(json_agg(m), '[]')
          from (select coalesce(m.workflow, member_group) as name, m.row_name, needs, m.status, error,
                       m.instance_id::text, m.member_run_id::text, times[1] as began, times[2] as ended
                  from (select * from wf_group_members where run_id = r.id limit 1000) m
                  left join lateral (select array[created_at, completed_at] as times from wf_instances
                                      where id = m.instance_id
                                      union all
                                     select array[started_at, completed_at] from wf_group_runs
                                      where id = m.member_run_id offset 0) i on true) m) as members
  from wf_group_runs r where id = :id::bigint;

-- planned_days: read
select (run_at at time zone :zone)::date as day, count(*) as runs, count(*) filter (where suspended) as suspended
  from wf_schedule_preview(:name, :from::timestamp at time zone :zone, :to::timestamp at time zone :zone) group by 1;

-- past_days: read
select (run_at at time zone :zone)::date as day, count(*) filter (where status = 'failed') as failed
  from wf_group_runs
 where group_name = :name and run_at >= :from::timestamp at time zone :zone and run_at < :to::timestamp at time zone :zone
 group by 1;

-- day: read
with day as (select :day::timestamp at time zone :zone as first, (:day::timestamp + '1 day') at time zone :zone as last)
select run_at, suspended, id::text, status
  from (select p.* from day, wf_schedule_preview(:name, first, last) p) planned
  full join (select id, run_at, status from wf_group_runs
              where group_name = :name and run_at >= (select first from day) and run_at < (select last from day)) r using (run_at)
 order by run_at limit 1500;

-- gaps: fragment
from wf_schedule_preview(:name, :from::timestamptz, least(:to::timestamptz, now()))
 where not suspended
   and run_at not in (select run_at from wf_group_runs
                       where group_name = :name and run_at >= :from::timestamptz and status in ('queued', 'running', 'finished'))

-- gaps_to_fill: read
select run_at {gaps} limit 1001;

-- run_group: write
select wf_run_group(:name)::text as id;

-- backfill: write
select count(wf_run_group(:name, run_at)) as runs {gaps};

-- stop_group: write
select wf_stop_group(:name) is null;

-- enable_group: write
select wf_enable_group(:name, :enabled::boolean) is null;

-- retry_run: write
select wf_retry_run(:id::bigint) is null;

-- group_preview: trial
select wf_define_group(:source);
select run_at, suspended from wf_schedule_preview(:name, now(), now() + interval '35 days') limit 3000;

-- save_group: guarded
select wf_define_group(:source) is null from wf_groups where name = :name and source = :seen;

-- suspensions: read
select name, owner, active, active_until, next_from, source from wf_suspensions order by name limit 500;

-- suspension_preview: trial
select wf_define_suspension(:source);
select active, active_until, next_from,
       (select coalesce(json_agg(hit), '[]')
          from (select g.name, count(*) as runs, min(run_at) as first
                  from wf_groups g, wf_schedule_preview(g.name, now(), now() + interval '7 days')
                 where suspended group by 1 order by 1) hit) as skipped
  from wf_suspensions where name = :name;

-- save_suspension: guarded
select wf_define_suspension(:source) is null from wf_suspensions where name = :name and source = :seen;

-- week: fragment
select day::date, date_part('epoch', wf_business_time(name, day at time zone time_zone, (day + '1 day') at time zone time_zone)) / 3600 as hours
  from wf_calendars, generate_series(date_trunc('day', now() at time zone time_zone), date_trunc('day', now() at time zone time_zone) + '13 days', '1 day') day

-- calendars: read
select name, owner, time_zone, source, (select json_agg(days) from ({week} where name = c.name) days) as days
  from wf_calendars c order by name limit 200;

-- calendar_preview: trial
select wf_define_calendar(:source);
{week} where name = :name;

-- save_calendar: guarded
select wf_define_calendar(:source) is null from wf_calendars where name = :name and source = :seen;

-- lookups: read
select name, owner, query, refresh_every::text, row_count, refreshed_at, next_refresh_at, error from wf_lookups order by name limit 500;

-- refresh_lookup: write
select wf_refresh_lookup(:name) is null;
