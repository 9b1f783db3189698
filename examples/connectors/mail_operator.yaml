# A problem flow that mails the operator, and again each day until the problem is resolved.
name: mail_operator
initial: open
actions:
  mail:
    task:
      email:
        connection: office
        to: {literal: operator@shop.example}
        subject: format('Problem %s in %s', wf.key, wf.data->>'workflow')
        text: format('%s in state %s - %s', wf.data->>'key', wf.data->>'state', wf.data->>'message')
states:
  open:
    entry: mail
    after: {every: 1 day, actions: mail}
    on: {wf.resolved.*: resolved}
  resolved: {type: final}
