-- Members run once and in order, and a lookup is read whole.

create view always.members_wait_for_what_they_need as
select m.run_id, m.status, needed.row_name, needed.status as needed_status
  from wf_group_members m
  join wf_group_members needed on needed.run_id = m.run_id and needed.workflow = 'tally'
 where m.workflow = 'inspection' and m.status in ('running', 'finished') and needed.status <> 'finished';

create view always.tallies_count_once as
select id, status, times
  from wf_instances i,
       lateral (select count(ref) as times from soak.effect where instance_id = i.id and kind = 'tally') e
 where workflow = 'tally' and times <> (status = 'completed')::integer;

create view always.lookups_agree_with_their_table as
select * from soak.misreading;
