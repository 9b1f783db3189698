-- A shop with two weeks behind it, for `make console` and the browser tests. It sets the clock, so it needs a
-- superuser, and a database that workers leave alone meanwhile.

set client_min_messages = error;
create extension workflow_engine;
create role approvers;
create role shop login in role approvers;
grant create on schema public to shop;
select format('grant create on database %I to shop', current_database()) \gexec

create procedure pg_temp.turn_clock(back interval) language sql as $$
    select set_config('workflow_engine.fake_now', (now() - back)::text, false);
    select wf_run_due();
$$;
call pg_temp.turn_clock('14 days');

set role shop;

create table stock (sku text primary key, units integer not null check (units >= 0));
insert into stock values ('lamp', 1000000), ('desk', 1000000), ('chair', 0);
create table currency (code text, rate numeric);
insert into currency values ('EUR', 1), ('NOK', 0.085), ('GBP', 1.17);

select wf_define_lookup('rates', 'select code, rate from currency', refresh_every => '1 day');
select wf_define_limit('bank', max_claimed => 20, max_rate => 600);
select wf_define_calendar($$
name: office
time_zone: Europe/Berlin
day_plans:
  - {days: [december 25, january 1], hours: []}
  - {days: weekdays, hours: ["09:00-12:00", "13:00-17:00"]}
$$);

select wf_define($$
name: parcel
initial: packing
states:
  packing:
    task: {queue: packers}
    on_done: in_transit
  in_transit:
    after: {delay: 4 minutes, target: delivered}
  delivered: {type: final}
$$);

select $$
name: order
initial: buying
states:
  buying:
    initial: reserving
    on: {cancel: undoing}
    states:
      reserving:
        job:
          actions:
            sql: update stock set units = units - 1 where sku = wf.data->>'sku'
        undo:
          job:
            actions:
              sql: update stock set units = units + 1 where sku = wf.data->>'sku'
        on_done: awaiting_payment
      awaiting_payment:
        on:
          pay: charging
          invoice: {guard: wf.data->'customer'->>'country' = 'DE', target: shipping}
        after: {delay: 2 days, target: undoing}
      charging:
        task: {queue: cards, input: {amount: wf.data->'amount'}, limits: bank}
        undo: {task: {queue: refunds}}
        on_done: shipping
        on_error: {code: declined, target: undoing}
      shipping:
        subprocess: {workflow: parcel, count: 2}
        on_done: shipped
  undoing: {compensate: all, on_done: cancelled}
  shipped: {type: final}
  cancelled: {type: final, failure: true}
$$ as source \gset
select wf_define(:'source');

select wf_define($$
name: expense
calendar: office
initial: review
states:
  review:
    task:
      queue: expenses
      title: wf.data->>'purpose'
      input: {submitted_by: wf.data->'person', amount: wf.data->'amount', currency: "'EUR'"}
      candidates: "'approvers'"
      priority: case when (wf.data->>'amount')::numeric > 1000 then 1 else 0 end
      due: 2 business days
      form:
        decision: {options: [approve, reject]}
        amount: {type: number, min: 0, label: Amount approved, required: false}
        comment: {required: false}
    on_done:
      - {guard: wf.payload->>'decision' = 'approve', target: approved}
      - {target: rejected}
  approved: {type: final}
  rejected: {type: final, failure: true}
$$);

select wf_define($$
name: import_prices
params:
  host: {type: text}
  batch: {type: integer, value: 500}
  token: {type: text, secret: true}
retention: 30 days
initial: fetching
states:
  fetching:
    entry: {sql: "select wf_progress(wf.workflow, wf.key, 0, 2), wf_note(wf.workflow, wf.key, 'host', wf.params->'host')"}
    after: {delay: {sql: length(wf.key) * interval '20 seconds'}, target: checking}
  checking:
    type: choice
    always:
      - guard: wf.key = 'south' and extract(doy from wf.now)::int % 5 = 0
        target: unreadable
        actions:
          set_aside:
            input: {file: wf.key || '-' || wf.now::date || '.csv'}
            attributes: {reason: "'no header row'"}
            reprocess_with: report
      - target: loaded
  loaded: {type: final}
  unreadable: {type: final, failure: true}
$$);
select wf_set_row('import_prices', name, jsonb_build_object('host', name || '.example', 'token', md5(name)))
  from unnest('{north,south,overseas}'::text[]) name;

select wf_define($$
name: report
initial: writing
states:
  writing: {after: {delay: 90 seconds, target: written}}
  written: {type: final}
$$);

select wf_define_group($$
name: nightly
members:
  - workflow: import_prices
  - {workflow: report, needs: import_prices}
concurrency: 2
schedule:
  day_plans:
    # Suppliers publish nothing on Sundays.
    - {days: sunday, times: []}
    - {days: weekdays, times: ["02:00", "14:00"]}
    - {days: all, times: "02:00"}
$$);
select wf_define_suspension($$
name: maintenance
groups: nightly
windows:
  - {from: saturday 00:00, to: saturday 06:00}
$$);

create function place_order(number bigint) returns jsonb
return wf_start('order', number, jsonb_build_object(
    'sku', case when number % 17 = 0 then 'chair' when number % 2 = 0 then 'lamp' else 'desk' end,
    'amount', 20 + number * 37 % 480,
    'customer', jsonb_build_object('country', (array['DE', 'NO', 'PT'])[number % 3 + 1])));

-- Stands for the customers, the bank and the warehouse. Some of each never answer.
create procedure answer() language sql as $$
    select wf_send_event(workflow, key, case when key::bigint % 11 = 0 then 'cancel' else 'pay' end)
      from wf_instances
     where workflow = 'order' and status = 'running' and states = '{awaiting_payment}' and right(key, 1) <> '3';
    select case when key::bigint % 13 = 0 then wf_fail_task(task_id, 'Card declined', token, code => 'declined')
                when key::bigint % 19 = 0 then wf_fail_task(task_id, 'Gateway answered 502 after ' || key || ' ms', token)
                else wf_complete_task(task_id, jsonb_build_object('receipt', 'R-' || key), token) end
      from wf_claim_tasks('cards', 'bank', 10);
    select wf_complete_task(task_id, token => token) from wf_claim_tasks('packers', 'warehouse', 5);
$$;

reset role;

do $$
declare
    expense record;
begin
    call pg_temp.turn_clock('7 days');
    for expense in select * from (values
        (7 * 24, 'Train to the Hamburg fair', 'Ada', 186.40), (20, 'Two monitors for the warehouse', 'Linus', 1240.00),
        (5, 'Dinner with a supplier', 'Grace', 94.50), (2, 'Printer paper', 'Alan', 31.99)) e (hours, purpose, person, amount)
    loop
        call pg_temp.turn_clock(expense.hours * interval '1 hour');
        set role shop;
        perform wf_start('expense', lower(expense.person), to_jsonb(expense) - 'hours');
        reset role;
    end loop;
end $$;

call pg_temp.turn_clock('1 hour');
select place_order(1003), place_order(1013);
set role shop;
select wf_define(replace(:'source', 'delay: 2 days', 'delay: 3 days'));
reset role;

do $$
declare
    number bigint := 1020;
begin
    for minutes in reverse 57..0 by 3 loop
        call pg_temp.turn_clock(minutes * interval '1 minute');
        set role shop;
        call answer();
        for one in 0..minutes * 7 % 5 loop
            number := number + 1;
            perform place_order(number);
        end loop;
        reset role;
        perform wf_run_due();
    end loop;
end $$;
select wf_pause('order', 1023);

reset workflow_engine.fake_now;
