-- What was done is undone once and in reverse, and no limit is passed.

-- Each undo is listed by whether it was given a result.
create view always.undone_sagas_undid_what_they_did as
select i.id, state, was_done, is_in_doubt, undos
  from wf_instances i, unnest('{reserving,charging,shipping}'::text[]) s (state),
       lateral (select count(*) filter (where not is_undo) as was_done,
                       coalesce(array_agg(has_result) filter (where is_undo), '{}') as undos
                  from soak.deed d where (d.instance_id, d.state) = (i.id, s.state)) deeds,
       lateral (select count(*) > 0 as is_in_doubt from soak.claim c
                 where (c.instance_id, c.state) = (i.id, s.state) and not is_undo
                   and coalesce(ending, 'lapse') in ('lapse', 'doubt')) claims
 where workflow = 'saga' and status = 'completed'
   and (was_done > 1 or undos <> case when was_done = 1 then '{t}' when is_in_doubt then '{f}' else '{}' end::boolean[]);

create view always.undos_come_last_and_in_reverse as
select instance_id, state, is_undo, place, last_place
  from (select *, lag(place) over (partition by instance_id order by turn) as last_place
          from soak.deed, array_position('{reserving,charging,shipping}', state) step,
               lateral (select case when is_undo then 10 - step else step end as place) p) d
 where place <= last_place;

create view always.the_cap_is_kept as
select c.token, c.given_at, count(*) as at_once
  from soak.claim c
  join soak.claim other on other.given_at between c.given_at - interval '3 seconds' and c.given_at
                       and other.held_until > c.given_at
 group by c.token having count(*) > 2;

create view always.the_rate_is_kept as
select c.token, c.tenant, c.asked_at, count(*) as in_its_span
  from soak.claim c
  join soak.claim other on other.tenant = c.tenant and other.ending is distinct from 'release'
                       and other.asked_at >= c.asked_at and other.given_at < c.asked_at + interval '400 milliseconds'
 group by c.token having count(*) > 2;

create view settled.sagas_were_undone as
select unnest('{reserving,charging}'::text[]) as missing
except
select state from soak.deed where is_undo;
