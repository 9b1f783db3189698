-- The totals over all rounds. Instances that were deleted under load are not among them.

create table soak.count (subject text, name text, total bigint not null, primary key (subject, name));

create procedure soak.add_up()
begin atomic
    insert into soak.count
    select subject, name, count(*)
      from (select 'operations', name from soak.operation_done
            union all select 'instances', workflow from wf_instances
            union all select 'steps', kind from wf_history where kind not in ('ignored', 'undelivered')
            union all select 'effects', kind from soak.effect
            union all select 'saga claims', coalesce(ending, 'lapse') from soak.claim
            union all select 'undos', case when has_result then state else 'unknown' end from soak.deed where is_undo
            union all select 'members', status from wf_group_members where instance_id in (select id from wf_instances)
            union all select 'failures', kind from wf_attempts
            union all select 'problems', coalesce(resolution, 'open') from wf_problems) seen (subject, name)
     group by subject, name
        on conflict (subject, name) do update set total = soak.count.total + excluded.total;
end;
