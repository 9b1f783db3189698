-- A group, suspensions that come and go, and a lookup that is refreshed while it is read.

create table soak.price (item text, generation bigint);
insert into soak.price values ('bolt', 1), ('nut', 1);
grant select on soak.price to shop;
create table soak.misreading (item text, generation bigint, looked_up jsonb);

set role shop;

select wf_define_lookup('prices', 'select item, generation from soak.price');

select wf_define($$
name: tally
initial: counting
states:
  counting:
    job:
      retry: {retries: 1, delay: 20 milliseconds}
      actions:
        sql: select soak.record(wf.id, 'tally', wf_lookup('prices', 'nut')->>'generation'), soak.stumble(0.1)
    on_done: counted
  counted: {type: final}
$$);
select wf_set_row('tally', name, '{}') from unnest('{north,south}'::text[]) name;
select wf_define_group('{name: stocktaking, members: [{workflow: tally}, {workflow: inspection, needs: tally}]}');

reset role;

insert into soak.configuration values ('tally', null, '{counting}', false), ('tally', null, '{counted}', true);
insert into soak.duty values ('tally', 'counting', 'job');

create function op.run_group() returns boolean
return wf_run_group('stocktaking') is not null;

create function op.suspend(workflow text default soak.one_of('tally', 'saga', 'order')) returns boolean
language plpgsql as $$
begin
    perform wf_define_suspension(json_build_object(
        'name', workflow, 'workflows', array[workflow],
        'windows', array[json_build_object('from', now(), 'to', now() + soak.up_to(10) * interval '30 ms')])::text);
    return true;
end
$$;

-- The table and the lookup change together, so no statement may see them differ.
create function op.refresh_lookup() returns boolean language plpgsql as $$
begin
    update soak.price set generation = generation + 1;
    perform wf_refresh_lookup('prices');
    return true;
end
$$;

create function op.read_lookup() returns boolean language plpgsql as $$
begin
    insert into soak.misreading
    select item, generation, looked_up from soak.price, wf_lookup('prices', item) looked_up
     where looked_up->'generation' is distinct from to_jsonb(generation);
    return true;
end
$$;
