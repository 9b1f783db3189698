-- What a client can do: a function each in the schema op, which returns whether it found anything to do.
-- Keys come from small pools, so that clients collide and keys are used again.

create schema op;

create function soak.up_to(most integer) returns integer
return 1 + floor(random() * most);

create function soak.one_of(variadic choices text[]) returns text
return choices[soak.up_to(cardinality(choices))];

create function soak.any_account() returns text
return soak.up_to(12)::text;

create function soak.any_key(wanted_workflow text, variadic statuses text[]) returns text
begin atomic
    select i.key
      from workflow_engine.instance i
      join workflow_engine.object o on o.id = i.workflow_id
     where o.name = wanted_workflow and i.retired = 0 and i.status = any (statuses)
     order by random() limit 1;
end;

-- Enters a deposit in the ledger, and returns its payload.
create function soak.new_deposit(account text) returns jsonb language plpgsql as $$
declare
    ref text := nextval('soak.deposit_no');
    forward_to text := case when random() < 0.1 then soak.any_account() end;
begin
    insert into soak.deposit values (ref, account);
    if forward_to is not null then
        insert into soak.deposit values (ref || '/forwarded', forward_to);
    end if;
    return jsonb_strip_nulls(jsonb_build_object('ref', ref, 'forward_to', forward_to));
end
$$;

-- Events

create function op.start_account() returns boolean
return wf_start('account', soak.any_account(), if_exists => 'return') is not null;

create function op.close_account() returns boolean
return wf_send_event('account', soak.any_account(), 'close', unhandled => 'ignore')->>'result' = 'handled';

create function op.reopen_account() returns boolean
return wf_send_event('account', soak.any_account(), 'reopen', unhandled => 'ignore')->>'result' = 'handled';

create function op.send(account text default soak.any_account()) returns boolean
return wf_send_event(
    'account', account, 'deposit', soak.new_deposit(account),
    expect_seq => case when random() < 0.3 then (wf_get('account', account)->>'seq')::bigint end) is not null;

create function op.send_or_hold(account text default soak.any_account()) returns boolean
return wf_send_event('account', account, 'deposit', soak.new_deposit(account), unhandled => 'hold') is not null;

create function op.enqueue(account text default soak.any_account()) returns boolean language plpgsql as $$
declare
    payload jsonb := soak.new_deposit(account);
    entry bigint := wf_enqueue_event('account', account, 'deposit', payload, now() + random() * interval '0.3 s');
begin
    update soak.deposit set entry_id = entry where ref = payload->>'ref';
    return true;
end
$$;

-- Several clients pick the same reference at about the same time.
create function op.send_repeatedly() returns boolean language plpgsql as $$
declare
    number bigint := (select last_value / 20 from soak.deposit_no) + soak.up_to(3);
    account text := number % 12 + 1;
    name text := 'repeated/' || number;
    payload jsonb := jsonb_build_object('ref', name);
begin
    if random() < 0.5 then
        perform wf_send_event('account', account, 'deposit', payload, 'hold', idempotency_key => name);
    else
        perform wf_enqueue_event('account', account, 'deposit', payload, idempotency_key => name);
    end if;
    insert into soak.deposit values (name, account) on conflict do nothing;
    return true;
end
$$;

create function soak.withdraw(withdrawn text) returns void
begin atomic
    update soak.deposit set is_withdrawn = true where ref in (withdrawn, withdrawn || '/forwarded');
end;

create function op.cancel_event() returns boolean language plpgsql as $$
declare
    chosen soak.deposit;
begin
    select d.* into chosen from wf_agenda a join soak.deposit d on d.entry_id = a.id order by random() limit 1;
    if not found or not wf_cancel_event(chosen.entry_id) then
        return false;
    end if;
    perform soak.withdraw(chosen.ref);
    return true;
end
$$;

-- Lifecycle

create function op.start_order() returns boolean language plpgsql as $$
declare
    summary jsonb := wf_start(
        'order', soak.up_to(60), jsonb_build_object('boxes', soak.up_to(4)),
        if_exists => 'return', version => soak.up_to(2), background => random() < 0.3);
begin
    insert into soak.started_order values ((summary->>'id')::bigint) on conflict do nothing;
    return found;
end
$$;

create function op.start_receipt() returns boolean
return wf_start('receipt', soak.up_to(20), if_exists => 'return') is not null;

create function op.pause(workflow text default soak.one_of('account', 'order', 'order')) returns boolean
return (select wf_pause(workflow, key) is not null from soak.any_key(workflow, 'running') key where key is not null);

create function op.resume(workflow text default soak.one_of('account', 'order')) returns boolean
return (select wf_resume(workflow, key, background => random() < 0.3) is not null
          from soak.any_key(workflow, 'paused') key where key is not null);

create function op.stop() returns boolean
return (select wf_stop('order', key) is not null
          from soak.any_key('order', 'registered', 'running', 'paused') key where key is not null);

create function op.cancel_order() returns boolean
return (select wf_send_event('order', key, 'cancel') is not null
          from soak.any_key('order', 'running') key where key is not null);

create function op.move() returns boolean
return (select wf_move('order', key, array[soak.one_of('waiting', 'packing', 'fulfilling', 'checking')]) is not null
          from soak.any_key('order', 'running') key where key is not null);

create function op.set_data() returns boolean
return (select wf_set_data('order', key, jsonb_build_object('mark', random())) is not null
          from soak.any_key('order', 'running', 'paused') key where key is not null);

create function op.delete() returns boolean language plpgsql as $$
declare
    deleted bigint := wf_delete('order', soak.up_to(60))->>'id';
begin
    insert into soak.deleted_order values (deleted);
    return true;
end
$$;

-- Without the map, an order that is paying gets a problem.
create function op.migrate() returns boolean language plpgsql as $$
declare
    version integer := soak.up_to(2);
    map jsonb := (array['{"charging": "paying"}', '{"paying": "charging"}'])[version];
    key text := soak.any_key('order', 'registered', 'running', 'paused');
begin
    if key is null or random() < 0.03 then
        perform wf_migrate('order', null, version, map, all_instances => true);
    else
        perform wf_migrate('order', key, version, case when random() < 0.7 then map end);
    end if;
    return found;
end
$$;

-- Tasks

create function soak.complete(task_id bigint, token text, input jsonb) returns void
begin atomic
    insert into soak.completed_task
    select task_id, (input->>'instance_id')::bigint, summary->>'result' = 'held'
      from wf_complete_task(task_id, jsonb_build_object('task_id', task_id), token) summary
     where summary->>'result' in ('handled', 'held');
end;

-- Whatever no client ends in time is an expired lease.
create function op.claim() returns boolean
return (select count(*) > 0 from wf_claim_tasks('work', 'client', soak.up_to(2), soak.up_to(10) * interval '50 ms'));

create function op.claim_and_complete() returns boolean
return (select count(soak.complete(task_id, token, input)) > 0 from wf_claim_tasks('work', 'client'));

create function op.end_claim() returns boolean language plpgsql as $$
declare
    task workflow_engine.task;
begin
    select * into task from workflow_engine.task
     where lease_until is not null and queue = 'work' order by random() limit 1;
    if not found then
        return false;
    end if;
    case soak.one_of('complete', 'complete', 'complete twice', 'fail', 'fail', 'release', 'heartbeat')
    when 'complete' then
        perform soak.complete(task.id, task.token, task.input);
    when 'complete twice' then
        perform soak.complete(task.id, task.token, task.input) from generate_series(1, 2);
    when 'fail' then
        perform wf_fail_task(task.id, 'refused', task.token, retryable => random() < 0.7);
    when 'release' then
        perform wf_release_task(task.id, task.token);
    when 'heartbeat' then
        perform wf_heartbeat_task(task.id, task.token, soak.up_to(10) * interval '50 ms');
    end case;
    return true;
end
$$;

-- Problems

-- The way on that loses no work.
create function soak.remedy(kind text) returns text
return case kind when 'state_missing' then 'restart' else 'retry' end;

create function op.resolve() returns boolean language plpgsql as $$
declare
    problem wf_problems;
    action text;
begin
    select * into problem from wf_problems where status = 'open' order by random() limit 1;
    if not found then
        return false;
    end if;
    action := case
        when random() < 0.6 then soak.remedy(problem.kind)
        when problem.event = 'deposit' then soak.one_of('skip', 'restart_problem_flow')
        when problem.kind = 'state_missing' then soak.one_of('move', 'cancel')
        -- The engine's own errands, which a cancel can fail too, are only retried.
        when problem.workflow = 'order' and problem.sqlstate is distinct from '57014'
            then soak.one_of('restart', 'move', 'cancel', case when problem.message in ('stumbled', 'refused')
                                                                and problem.state <> 'waiting' then 'skip' else 'retry' end)
        else 'retry' end;
    perform wf_resolve_problem(problem.id, action, target => case action when 'move' then 'packing' end);
    if action = 'skip' and problem.event = 'deposit' then
        perform soak.withdraw(problem.payload->>'ref');
    end if;
    return true;
end
$$;

create function op.resolve_by_task() returns boolean
return (select count(wf_complete_task(task_id, jsonb_build_object('action', soak.remedy(input->>'kind')), token)) > 0
          from wf_claim_tasks(soak.one_of('flow_problems', 'flow_problems', 'incomplete_connections'), 'client'));

-- Callers compete with the workers for entries.
create function op.run_due() returns boolean
return wf_run_due(3) > 0;
