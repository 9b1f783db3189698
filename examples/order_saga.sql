-- An order that reserves stock, charges a card and ships. If it fails or is cancelled, what has been done is undone,
-- even a charge that was on its way at that moment.
--
-- This runs the agenda itself, so it needs a database that workers leave alone:
--
--   psql -c "alter database mydb set workflow_engine.workers_enabled = off"
--   psql -v ON_ERROR_STOP=1 -f examples/order_saga.sql mydb

create extension if not exists workflow_engine;

create table shelf (units integer check (units >= 0));
insert into shelf values (10);

select wf_define($$
name: order_saga
initial: buying
states:
  buying:
    initial: reserving
    on: {cancel: undoing}
    on_error: undoing
    states:
      reserving:
        job:
          actions:
            sql: update shelf set units = units - (wf.data->>'units')::int
        undo:
          job:
            actions:
              sql: update shelf set units = units + (wf.data->>'units')::int
        on_done: charging
      charging:
        task: {queue: charges, input: wf.data}
        # The charge's key finds it at the provider, even if its result never came.
        undo:
          task: {queue: refunds, input: {charge: wf.payload->'idempotency_key', receipt: wf.payload->'result'}}
        on_done: shipping
      shipping:
        task: {queue: parcels}
        on_done: shipped
  undoing: {compensate: all, on_done: cancelled}
  shipped: {type: final}
  cancelled: {type: final, failure: true}
$$);

select wf_start('order_saga', 1, '{"units": 3}');
call wf_drain();

-- The customer cancels while a worker is charging the card. Nothing is undone until that worker answers.
select task_id, token from wf_claim_tasks('charges', 'cashier') \gset
select wf_send_event('order_saga', 1, 'cancel');
select wf_complete_task(:task_id, '{"receipt": "R-77"}', :'token');

select task_id, token, input from wf_claim_tasks('refunds', 'cashier') \gset
select wf_complete_task(:task_id, token => :'token');
call wf_drain();

select undo_no, state, status, result from wf_undo_log where workflow = 'order_saga' order by undo_no;
select states, units from wf_instances, shelf where workflow = 'order_saga';
