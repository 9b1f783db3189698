-- Sagas under limits, which are found by an alias and cancelled at any moment. The clients stand for the outside
-- services, and note each claim and how they ended it.

create sequence soak.turn;
create table soak.deed (
    turn bigint not null default nextval('soak.turn'),
    instance_id bigint not null,
    state text not null,
    is_undo boolean not null,
    has_result boolean not null
);

-- It was made between asked_at and given_at. The engine cannot have given its room to another before held_until.
create table soak.claim (
    token text primary key,
    task_id bigint not null,
    instance_id bigint not null,
    state text not null,
    tenant text,
    is_undo boolean not null,
    has_result boolean not null,
    asked_at timestamptz not null,
    given_at timestamptz not null,
    held_until timestamptz not null,
    ending text
);
create index on soak.claim (given_at);
create index on soak.claim (instance_id);
create index on soak.deed (instance_id);

create table soak.cancellation (alias text primary key);
create sequence soak.saga_no;
grant insert on soak.deed to shop;
grant usage on soak.turn to shop;

set role shop;

select wf_define_limit('bank', max_claimed => 2);
select wf_define_limit('tenant', max_rate => 2, per => '400 milliseconds');

select wf_define($$
name: saga
initial: buying
retry: {retries: 2, delay: 20 milliseconds}
states:
  buying:
    initial: reserving
    on: {cancel: undoing}
    on_error: {code: declined, target: undoing}
    states:
      reserving:
        job:
          actions:
            - sql: insert into soak.deed values (default, wf.id, 'reserving', false, true)
            - sql: select soak.stumble(0.1)
        undo:
          job:
            actions:
              - sql: insert into soak.deed values (default, wf.id, 'reserving', true, wf.payload->'result' <> 'null')
              - sql: select soak.stumble(0.1)
        on_done: {target: charging, actions: {alias: "'ref/' || wf.key"}}
      charging:
        task:
          queue: saga
          priority: wf.id % 3
          input: {id: wf.id, state: "'charging'", tenant: wf.data->'tenant'}
          limits: [bank, {name: tenant, key: wf.data->>'tenant'}]
        undo:
          task: {queue: saga, input: {id: wf.id, state: "'charging'", undo: wf.payload}, limits: bank, priority: 5}
        on_done: shipping
      shipping:
        task:
          queue: saga
          priority: 3
          input: {id: wf.id, state: "'shipping'", tenant: wf.data->'tenant'}
          limits: [bank, {name: tenant, key: wf.data->>'tenant'}]
        undo:
          task: {queue: saga, input: {id: wf.id, state: "'shipping'", undo: wf.payload}, limits: bank, priority: 5}
        on_done: returnable
      returnable: {}
  undoing: {compensate: all, on_done: undone}
  undone: {type: final}
$$);

reset role;

insert into soak.configuration
select 'saga', null, array[state], state = 'undone'
  from unnest('{reserving,charging,shipping,returnable,undoing,undone}'::text[]) state;
insert into soak.duty values ('saga', 'reserving', 'job'), ('saga', 'charging', 'task'), ('saga', 'shipping', 'task');

create function op.start_saga() returns boolean language plpgsql as $$
begin
    if (select count(*) >= 25 from wf_instances where workflow = 'saga' and status <> 'completed') then
        return false;
    end if;
    return wf_start('saga', nextval('soak.saga_no'), jsonb_build_object('tenant', soak.up_to(8))) is not null;
end
$$;

-- Its alias may not be there yet, and then the event must wait for it.
create function soak.cancel_saga(key text) returns boolean language plpgsql as $$
begin
    insert into soak.cancellation values ('ref/' || key) on conflict do nothing;
    if found then
        perform wf_send_event('saga', 'ref/' || key, 'cancel', hold_for => '1 hour');
    end if;
    return found;
end
$$;

create function op.cancel_saga() returns boolean
return (select soak.cancel_saga(key) from soak.any_key('saga', 'running') key where key is not null);

create function op.claim_saga(lease interval default soak.up_to(10) * interval '50 ms') returns boolean
language plpgsql as $$
declare
    asked_at timestamptz := clock_timestamp();
begin
    insert into soak.claim
    select token, task_id, (input->>'id')::bigint, input->>'state', input->>'tenant', input ? 'undo',
           coalesce(input->'undo'->'result' <> 'null', true), asked_at, clock_timestamp(), asked_at + lease
      from wf_claim_tasks('saga', 'client', soak.up_to(2), lease);
    return found;
end
$$;

-- A claim that no client ends in time lapses, and what it did is then unknown.
create function op.end_saga_claim(
    how text default soak.one_of('complete', 'complete', 'complete', 'complete', 'fail', 'decline', 'doubt', 'release')
) returns boolean language plpgsql as $$
declare
    chosen soak.claim;
    ended_at timestamptz := clock_timestamp();
begin
    select * into chosen from soak.claim
     where ending is null and given_at > ended_at - interval '1 second' order by random() limit 1 for update skip locked;
    if not found then
        return false;
    end if;
    -- A late answer is told "ignored" whether or not it was awaited, so this asks first.
    perform from workflow_engine.instance where id = chosen.instance_id for no key update;
    perform from workflow_engine.task where id = chosen.task_id and token = chosen.token for no key update;
    if not found then
        how := 'lapse';
    elsif how = 'complete' then
        insert into soak.deed values (default, chosen.instance_id, chosen.state, chosen.is_undo, chosen.has_result);
        perform wf_complete_task(chosen.task_id, '{"done": true}', chosen.token);
    elsif how = 'release' then
        perform wf_release_task(chosen.task_id, chosen.token);
    else
        perform wf_fail_task(
            chosen.task_id, 'refused', chosen.token, case how when 'doubt' then 'timeout' end,
            code => case when how = 'decline' then 'declined' end);
    end if;
    update soak.claim set ending = how, held_until = least(held_until, ended_at) where token = chosen.token;
    return true;
end
$$;
