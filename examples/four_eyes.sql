-- An expense that two different approvers must pass, neither of them the one who has submitted it. The people are
-- the application's users, whom it names in workflow_engine.actor.
--
--   psql -v ON_ERROR_STOP=1 -f examples/four_eyes.sql mydb

create extension if not exists workflow_engine;

create table approver (login text, department text);
insert into approver values ('ada', 'research'), ('alan', 'research'), ('grace', 'research'), ('linus', 'sales');

select wf_define($$
name: four_eyes
initial: first_review
entry:
  set:
    submitted_by: coalesce(wf.actor, wf.caller)
states:
  first_review:
    task:
      queue: expenses
      title: "'Expense ' || wf.key"
      input: wf.data
      candidates: &approvers array(select login from approver where department = wf.data->>'department')
      exclude: wf.data->>'submitted_by'
      due: 2 days
      form:
        decision: {options: [approve, reject]}
        amount: {type: number, min: 0, max: 10000, label: Amount approved}
        comment: {type: text, required: false}
    on_done:
      - guard: wf.payload->>'decision' = 'approve'
        target: second_review
        actions:
          set:
            amount: wf.payload->'amount'
            first_approver: coalesce(wf.actor, wf.caller)
      - target: rejected
  second_review:
    task:
      queue: expenses
      title: "'Second look at expense ' || wf.key"
      input: wf.data
      candidates: *approvers
      exclude: [wf.data->>'submitted_by', wf.data->>'first_approver']
      due: 1 day
      form:
        decision: {options: [approve, reject]}
    on_done:
      - {guard: wf.payload->>'decision' = 'approve', target: approved}
      - target: rejected
  approved:
    type: final
    entry:
      # Nothing waits for this one.
      task: {queue: payouts, assignee: "'bookkeeping'", input: wf.data}
  rejected: {type: final, failure: true}
$$);

-- Ada is an approver too, but not of her own expense.
set workflow_engine.actor = 'ada';
select wf_start('four_eyes', 'conference', '{"department": "research", "amount": 900}');
select count(*) as for_ada from wf_inbox;

set workflow_engine.actor = 'alan';
select title, due_at, jsonb_pretty(form) from wf_inbox;
select wf_complete_task(id, '{"decision": "approve", "amount": 850, "comment": "Without the minibar"}') from wf_inbox;

set workflow_engine.actor = 'grace';
select wf_complete_task(id, '{"decision": "approve"}') from wf_inbox;

select title, actor, result from wf_task_log where workflow = 'four_eyes' order by id;
