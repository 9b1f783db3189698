-- How often each operation is chosen, and the transactions that they are wrapped in.

create table soak.mix (operation text, weight integer, adds_work boolean);
insert into soak.mix values
    ('start_account', 3, false),
    ('close_account', 2, false),
    ('reopen_account', 6, false),
    ('send', 8, true),
    ('send_or_hold', 8, true),
    ('enqueue', 8, true),
    ('send_repeatedly', 6, true),
    ('cancel_event', 2, false),
    ('start_order', 14, true),
    ('start_receipt', 2, true),
    ('pause', 3, false),
    ('resume', 8, false),
    ('stop', 1, false),
    ('cancel_order', 1, false),
    ('move', 1, false),
    ('set_data', 1, false),
    ('delete', 1, false),
    ('migrate', 4, false),
    ('claim', 8, false),
    ('claim_and_complete', 12, false),
    ('end_claim', 10, false),
    ('resolve', 4, false),
    ('resolve_by_task', 3, false),
    ('run_due', 2, false),
    ('start_saga', 3, true),
    ('cancel_saga', 1, false),
    ('claim_saga', 10, false),
    ('end_saga_claim', 10, false),
    ('run_group', 1, true),
    ('suspend', 1, false),
    ('refresh_lookup', 1, false),
    ('read_lookup', 1, false);

create function soak.perform(operation text) returns void language plpgsql as $$
declare
    has_acted boolean;
begin
    execute format('select op.%I()', operation) into has_acted;
    if has_acted then
        insert into soak.operation_done values (operation);
    end if;
end
$$;

-- The statements of one connection, for \gexec. They run at the top level, so that errors abort real
-- transactions.
create function soak.batch(seed text) returns setof text language plpgsql as $$
declare
    -- Where the workers fall behind, the time to settle must not grow with the run.
    is_behind boolean := (select count(*) > 1000 from workflow_engine.agenda);
    calls text[] := array(
        select format('select soak.perform(%L)', operation) from soak.mix, generate_series(1, weight)
         where not (adds_work and is_behind) order by operation);
    shape float;
    first text;
    second text;
begin
    perform setseed(hashtext(seed) / 2147483648.0);
    for turn in 1..100 loop
        shape := random();
        first := soak.one_of(variadic calls);
        second := soak.one_of(variadic calls);
        return query select unnest(case
            when shape < 0.70 then array[first]
            when shape < 0.78 then array['begin', first, second, 'commit']
            when shape < 0.83 then array['begin', first, second, 'rollback']
            when shape < 0.88 then array['begin', 'savepoint s', first, 'rollback to s', second, 'commit']
            when shape < 0.92 then array['begin isolation level repeatable read', first, second, 'commit']
            when shape < 0.94 then array['begin isolation level serializable', first, second, 'commit']
            -- Far more cancels, at more places, than signals from outside could bring about.
            when shape < 0.98 then array['begin', 'set local statement_timeout = ' || soak.up_to(3), first, 'commit']
            else array['call wf_drain(5)'] end);
    end loop;
end
$$;
