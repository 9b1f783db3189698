-- What only release 0.1.0 lets a user store.

alter role clerk set timezone = 'Asia/Tokyo';
set role clerk;

select wf_define($$
name: mistaken
data:
  flag: true 
  count: !!int five
params: {day: {type: date, value: 2030/04/03}}
initial: asking
states:
  asking:
    task: {queue: wf.data->>'tenant'}
    after: {delay: 1000 days 1h30, target: done}
    on_done: counting
  counting:
    job:
      actions:
        - sql: select 1 as n -- the first
            + 1
          into: folded
        - {sql: "select 1 as id, 2 as id", into: pair}
        - set: {zone: current_setting('timezone'), day: wf.params->'day'}
    on_done: done
  done: {type: final}
$$);
select wf_start('mistaken', 1);
select wf_send_event('mistaken', 1, 'first', unhandled => 'ignore', idempotency_key => 'nameless');
reset role;
