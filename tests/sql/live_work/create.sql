-- Unfinished work of every kind. Earlier releases run this too, so it uses only what they have.

create role clerk login;
create role visitor login;
grant create on schema public to clerk;
do $$ begin execute format('grant create on database %I to clerk', current_database()); end $$;
set role clerk;

-- A restore creates triggers after it has loaded the data, so a timer that fires early leaves no stamp.
create table rung (key text, stamped_by name);
create function stamp() returns trigger language plpgsql
    as $$ begin new.stamped_by := current_user; return new; end $$;
create trigger stamp before insert on rung for each row execute function stamp();

select wf_define($$
name: reminder
initial: armed
states:
  armed: {after: {delay: 0s, target: rung}}
  rung: {type: final, entry: {sql: insert into rung values (wf.key)}}
$$);

select wf_define($$
name: line
initial: picking
states:
  picking: {task: {queue: picking, input: wf.data}, on_done: picked}
  picked: {type: final}
$$);

select wf_define($$
name: order
initial: open
private: {margin: 12}
params: {region: {mode: default, value: north}}
states:
  open:
    initial: drafting
    after: {delay: 1000 days, target: expired}
    on: {park: parked}
    states:
      drafting: {on: {check: checking}}
      checking: {on: {submit: picking}}
      before: {type: history}
  parked: {on: {unpark: before}}
  picking:
    subprocess: {workflow: line, count: 2}
    on_done: shipped
  shipped: {type: final, output: {margin: wf.private->'margin', region: wf.params->'region'}}
  expired: {type: final}
$$);

select wf_define($$
name: split
initial: dividing
states:
  dividing:
    entry: {set_aside: {input: {file: {literal: odd.csv}}}}
    job: {actions: {sql: select 1 / (wf.data->>'by')::int}}
    on_done: divided
  divided: {type: final}
$$);

select wf_set_row('order', 'south', '{"region": "south"}');
select wf_grant('order', 'visitor', '{read, send}');
select wf_limit_queue('line', 'picking', max_claimed => 5);
select wf_define_lookup('rates', $$select * from (values ('EUR', 1.1)) v (code, rate)$$, '1000 days');
select wf_define_group($$
name: new_year
members: {workflow: line}
schedule: {day_plans: {days: 2200-01-01, times: "00:00"}}
$$);
select wf_define_suspension($$
name: move
workflows: [line]
windows: {from: 2199-01-01 00:00, to: 2199-02-01 00:00}
$$);

select wf_start('order', 'parked', row_name => 'south');
select wf_send_event('order', 'parked', 'check', idempotency_key => 'request');
select wf_send_event('order', 'parked', 'park');
select wf_send_event('order', 'parked', 'submit', unhandled => 'hold');
select wf_progress('order', 'parked', 1, 3);

select wf_start('order', 'picking'), wf_send_event('order', 'picking', 'check');
select wf_send_event('order', 'picking', 'submit');
select wf_start('order', 'paused'), wf_pause('order', 'paused');
select wf_start('split', 'by zero', '{"by": 0}');
select wf_run_group('new_year');
select wf_run_due();

-- One instance for each other way to wait.
select wf_define($$
name: errand
retention: 1000 days
initial: idle
entry: {send: {event: later, delay: 1000 days, id: own}}
states:
  idle:
    after: {every: 100 years, actions: []}
    on: {count: counting, ask: asking, finish: done}
  counting:
    job:
      while: coalesce((wf.data->>'n')::int, 0) < 3
      actions: {set: {n: "coalesce((wf.data->>'n')::int, 0) + 1"}}
    on_done: done
  asking:
    task: {queue: errands, timeout: 1000 days, retry: {retries: 1, delay: 0s}}
    on_done: done
  done: {type: final}
$$);
select wf_start('errand', key) from unnest('{job, result, retried, enqueued, timed, ended, outdated}'::text[]) key;
select wf_send_event('errand', 'retried', 'ask'), wf_send_event('errand', 'result', 'ask');
select wf_fail_task(id, 'not yet') from wf_tasks where key = 'retried';
select wf_send_event('errand', 'job', 'count'), wf_send_event('errand', 'ended', 'finish');
select wf_pause('errand', key) from unnest('{job, result, enqueued}'::text[]) key;
select wf_complete_task(id) from wf_tasks where key = 'result';
select wf_enqueue_event('errand', 'enqueued', 'finish');
select wf_enqueue_event('errand', 'timed', 'count', at => now() + '1000 days');
select wf_send_event('errand', 'awaited', 'finish', unhandled => 'hold');
select wf_register('errand', 'registered', unique_data => true);
select wf_define(replace(source, 'idle', 'waiting')) from wf_definitions where name = 'errand';
select wf_migrate('errand', 'outdated');
select wf_run_due();

create table claimed as select task_id, token from wf_claim_tasks('picking', 'picker', 1, '1000 days');

-- These are overdue wherever the database goes next.
select count(wf_start('reminder', n, background => n > 190)) from generate_series(1, 200) n;
reset role;
