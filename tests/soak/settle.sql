-- Winding a round down. Each procedure is called until it answers true.

-- Does only what the workflows wait for people to do. The agenda is left to the workers, and children
-- to their parents, so that whatever the engine has forgotten stays stuck.
create procedure soak.settle(inout is_settled boolean default null) language plpgsql as $$
declare
    call text;
begin
    for call in
        select format($f$select wf_start('account', %L, if_exists => 'return')$f$, account) from soak.deposit
         where account not in (select key from wf_instances where workflow = 'account') group by account
        union all
        select format('select wf_resume(%L, %L)', workflow, key) from wf_instances
         where status = 'paused' and parent_id is null
        union all
        select format($f$select wf_send_event('account', %L, 'reopen', unhandled => 'ignore')$f$, key)
          from wf_instances where states = '{closed}'
        union all
        select format('select wf_resolve_problem(%s, %L)', id, soak.remedy(kind)) from wf_problems
         where status = 'open'
        union all
        select 'select op.claim_and_complete()' from wf_tasks where queue = 'work' and status = 'ready'
        union all
        select format('select soak.cancel_saga(%L)', key) from wf_instances where workflow = 'saga' and status = 'running'
        union all
        select $c$select op.claim_saga('2 s'), op.end_saga_claim('complete'), op.end_saga_claim('complete')$c$
          from wf_tasks where queue = 'saga' and status = 'ready'
    loop
        begin
            execute call;
        exception when sqlstate 'WF002' or sqlstate 'WF004' or deadlock_detected then
            -- A worker got there first.
        end;
        commit;
    end loop;
    is_settled := not exists (select from settled.nothing_is_stuck);
end
$$;

-- Deletes every instance that has no parent, which must take all else with it.
create procedure soak.clear(inout is_clear boolean default null) language plpgsql as $$
declare
    root record;
begin
    for root in select workflow, id from wf_instances where parent_id is null order by id loop
        -- A problem's flow goes with the instance that had the problem.
        perform wf_delete(workflow, instance_id => id) from wf_instances where id = root.id;
        commit;
    end loop;
    truncate soak.deposit, soak.started_order, soak.deleted_order, soak.completed_task, soak.effect,
             soak.operation_done, soak.deed, soak.claim, soak.cancellation;
    is_clear := not exists (select from workflow_engine.agenda);
end
$$;
