-- A support SLA in office hours: a first answer within hours that depend on the priority, and a solution within
-- two business days. A holiday that is added later moves the deadlines.
--
-- This moves the clock, so it needs a database that workers leave alone:
--
--   psql -c "alter database mydb set workflow_engine.workers_enabled = off"
--   psql -v ON_ERROR_STOP=1 -f examples/support_hours.sql mydb

create extension if not exists workflow_engine;

select wf_define_calendar($$
name: office
time_zone: Europe/Berlin
day_plans:
  - {days: [january 1, december 25, december 26, 2030-04-19], hours: []}
  - {days: friday, hours: "09:00-14:00"}
  - {days: weekdays, hours: ["09:00-12:00", "13:00-17:00"]}
$$);

select wf_define($$
name: support
calendar: office
initial: open
states:
  open:
    after: {id: solution, delay: 2 business days, target: breached}
    on: {solve: solved}
    initial: unanswered
    states:
      unanswered:
        after:
          id: answer
          delay:
            sql: case wf.data->>'priority' when 'urgent' then '1 business hour' else '4 business hours' end
          target: escalated
        on: {answer: answered}
      escalated:
        task: {queue: team_lead}
        on_done: answered
      answered: {}
  breached:
    on: {solve: solved_late}
  solved: {type: final}
  solved_late: {type: final, failure: true}
$$);

-- Two tickets come in on the afternoon before Good Friday.
set timezone = 'Europe/Berlin';
set workflow_engine.fake_now = '2030-04-18 15:30';
select wf_start('support', 'printer', '{"priority": "normal"}');
select wf_start('support', 'outage', '{"priority": "urgent"}');
select key, timer, due_at from wf_agenda where kind = 'timer' order by due_at, key;

-- Easter Monday was forgotten.
select wf_define_calendar(replace(source, '2030-04-19', '2030-04-19, 2030-04-22')) from wf_calendars;
select wf_run_due();
select key, timer, due_at from wf_agenda where kind = 'timer' order by due_at, key;

-- On Tuesday morning only the urgent one has been escalated, and the other is solved in time.
set workflow_engine.fake_now = '2030-04-23 10:00';
select wf_run_due();
select wf_send_event('support', 'printer', 'solve');

select key, states, wf_business_time('office', created_at, completed_at) as took
from wf_instances where workflow = 'support' order by key;
