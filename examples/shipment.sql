-- A shipment that the carrier's webhooks find by its tracking number, even one that comes before the booking has
-- returned that number.
--
-- This moves the clock, so it needs a database that workers leave alone:
--
--   psql -c "alter database mydb set workflow_engine.workers_enabled = off"
--   psql -v ON_ERROR_STOP=1 -f examples/shipment.sql mydb

create extension if not exists workflow_engine;

select wf_define($$
name: shipment
initial: booking
retention: 90 days
states:
  booking:
    task: {queue: carrier}
    on_done:
      target: booked
      actions:
        alias: wf.payload->>'tracking'
  booked:
    on: {picked_up: in_transit}
  in_transit:
    on: {delivered: delivered}
  delivered: {type: final}
$$);

set workflow_engine.fake_now = '2030-01-01 09:00+00';
select wf_start('shipment', 'order-7');

-- The carrier is quicker with its webhook than with its reply. It also reports a parcel that is not ours.
select wf_send_event('shipment', 'JD0146', 'picked_up', hold_for => '1 day');
select wf_send_event('shipment', 'JD9999', 'picked_up', hold_for => '1 day');

-- The reply gives the shipment its alias, and the held event is taken at once.
select wf_complete_task(id, '{"tracking": "JD0146"}') from wf_tasks where queue = 'carrier';

set workflow_engine.fake_now = '2030-01-03 14:00+00';
select wf_run_due();
select wf_send_event('shipment', 'JD0146', 'delivered');

-- A web request can wait for the outcome. Here it is known already.
select wf_wait('shipment', 'JD0146', timeout => '2 seconds');

select key, at, kind, event, to_states from wf_history where workflow = 'shipment' order by at, key, entry_no;
