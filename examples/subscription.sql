-- A subscription. It reminds before its trial ends, though that date may move. It then renews monthly from that
-- day, and a failed charge is tried again after the delays of its plan.
--
-- This moves the clock, so it needs a database that workers leave alone:
--
--   psql -c "alter database mydb set workflow_engine.workers_enabled = off"
--   psql -v ON_ERROR_STOP=1 -f examples/subscription.sql mydb

create extension if not exists workflow_engine;

select wf_define($$
name: subscription
time_zone: Europe/Paris
params:
  dunning: {type: array, description: How long to wait before each further charge}
initial: trial
on: {cancel: cancelled}
states:
  trial:
    after:
      - {at: (wf.data->>'trial_ends')::timestamptz - interval '3 days', follow: true, event: remind}
      - {at: (wf.data->>'trial_ends')::timestamptz, follow: true, target: active}
    on:
      extend:
        actions:
          set: {trial_ends: wf.payload->'until'}
    initial: trying
    states:
      trying:
        on: {remind: reminding}
      reminding:
        task: {queue: mail, input: {trial_ends: wf.data->'trial_ends'}}
        on_done: trying
  active:
    # Counted from the anniversary, so a short month does not move the day.
    after:
      every: 1 month
      from: (wf.data->>'trial_ends')::timestamptz
      event: renew
    initial: charging
    states:
      charging:
        task: {queue: billing}
        on_done:
          - guard: (wf.payload->>'paid')::boolean
            target: paid
            actions:
              set: {failures: 0}
          - guard: (wf.data->>'failures')::int < jsonb_array_length(wf.params->'dunning')
            target: dunning
          - target: lapsed
      dunning:
        after:
          delay: {sql: wf.params->'dunning'->>(wf.data->>'failures')::int}
          target: charging
          actions:
            set: {failures: (wf.data->>'failures')::int + 1}
      paid:
        on: {renew: charging}
  cancelled: {type: final}
  lapsed: {type: final, failure: true}
data: {failures: 0}
$$);

select wf_set_row('subscription', 'basic', '{"dunning": ["1 day", "3 days"]}');

set timezone = 'Europe/Paris';
set workflow_engine.fake_now = '2030-01-10 09:00';
select wf_start('subscription', 'ada', '{"trial_ends": "2030-01-24 09:00"}', row_name => 'basic');

-- She is reminded on 21 January. Her trial is then extended, so she is reminded again on the 28th.
set workflow_engine.fake_now = '2030-01-21 09:00';
select wf_run_due();
select wf_complete_task(id) from wf_tasks where queue = 'mail';
select wf_send_event('subscription', 'ada', 'extend', '{"until": "2030-01-31 09:00"}');
set workflow_engine.fake_now = '2030-01-28 09:00';
select wf_run_due();
select wf_complete_task(id) from wf_tasks where queue = 'mail';

-- The charge of 31 January is paid. That of 28 February fails twice, and is paid four days late.
set workflow_engine.fake_now = '2030-01-31 09:00';
select wf_run_due();
select wf_complete_task(id, '{"paid": true}') from wf_tasks where queue = 'billing';
set workflow_engine.fake_now = '2030-02-28 09:00';
select wf_run_due();
select wf_complete_task(id, '{"paid": false}') from wf_tasks where queue = 'billing';
set workflow_engine.fake_now = '2030-03-01 09:00';
select wf_run_due();
select wf_complete_task(id, '{"paid": false}') from wf_tasks where queue = 'billing';
set workflow_engine.fake_now = '2030-03-04 09:00';
select wf_run_due();
select wf_complete_task(id, '{"paid": true}') from wf_tasks where queue = 'billing';

-- The next is on 31 March, at nine in Paris though the clocks have changed.
select event, due_at from wf_agenda where workflow = 'subscription';
select at, to_states from wf_history where workflow = 'subscription' and kind = 'timer' order by entry_no;
