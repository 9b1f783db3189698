name: everything
description: Uses every key.
time_zone: Europe/Oslo
calendar: office
meta: {owner: [ops, 7]}
data: {reminders: 0, price: 12345678901234567890.123456789}
private: {token: null}
params:
  region: {mode: default, value: north, type: text, description: Where it runs.}
  password: {mode: final, value: hunter2, secret: true}
retry: {retries: 3, delay: 5 seconds, backoff: 1.5, jitter: 0.2, max_delay: {sql: wf.data->>'patience'}}
problems: {flows: {timeout: slow, default: other}, queue: ops, operator: ann}
capabilities: [pause, stop]
priority: 2
retention: 30 days
keep_history: 100
notify: true
guards:
  large: (wf.data->>'amount')::numeric > 10000
  either: {any: [large, {not: {in: manager}}, false]}
actions:
  remind:
    - sql: |
        select count(*)
          from outbox
      into: sent
    - set: {reminders: (wf.data->>'reminders')::int + 1, note: {literal: 2026-01-01}}
    - set_private: {token: wf.payload}
    - merge: wf.payload
    - if: [large, either]
      then: {raise: {event: park, payload: {list: [1, wf.key]}}}
      else: {cancel: nudge}
on_step: {sql: select 1}
entry:
  - send: {event: nudge, to: {workflow: other, key: wf.key}, delay: 1 business day, id: nudge, unhandled: hold, hold_for: 1 week}
  - alias: wf.data->>'reference'
after: {at: wf.now + interval '1 year', follow: true, event: expire}
on: {expire: rejected}
on_error: rejected
initial: draft
states:
  draft:
    exit: {set_aside: {input: wf.payload, attributes: {why: "'odd'"}, reprocess_with: other}}
    on:
      - {event: [submit, resubmit.*], target: route, description: Sends it on.}
  route:
    type: choice
    always:
      - {guard: large, target: senior}
      - approval
  approval:
    initial: manager
    initial_actions: remind
    after: {id: reminder, every: 2 business days, from: wf.now, calendar: desk, actions: remind}
    on:
      park: parked
      approve: paying
      demote: {target: manager, internal: true, guard: wf.actor = 'boss'}
    states:
      manager: {}
      senior:
      where_we_were: {type: history, deep: true, target: manager, actions: remind}
  parked:
    on: {unpark: where_we_were}
  paying:
    type: parallel
    on: {paid: fan_out}
    states:
      bank:
        task: {queue: {sql: wf.key}, input: wf.data, assignee: wf.actor, timeout: 1 day, notify: true}
        undo:
          task:
            queue: refunds
            title: wf.key
            candidates: wf.data->'clerks'
            exclude: wf.actor
            due: 2 business days
            priority: 3
            limits: [bank, {name: branch, key: wf.key}]
            form:
              how: {options: [cash, card], label: How, description: As it was paid}
              amount: {type: number, min: 0, max: 100, required: false}
        on_error: {kind: [timeout], code: declined, target: undoing}
      books:
        job: {actions: remind, while: large, timeout: 1 hour, retry: {retries: 1}}
  fan_out:
    entry: {spawn: {workflow: child, loop: lines, for_each: select 1, code: wf.key, transaction: single}}
    join: {loop: lines, wait_for: created, until: large, unfinished: leave}
    on_done: archive
  archive:
    subprocess: {workflow: child, count: 3, input: wf.item, concurrency: 2, on_item_error: continue}
    on_done: paid
  undoing:
    entry: {task: {queue: mail, due: {at: wf.now}}}
    compensate: paying
    on_done: rejected
  paid: {type: final, output: wf.data}
  rejected: {type: final, failure: true}
