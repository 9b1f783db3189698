
comment on view @extschema@.wf_definitions is 'Every version of each workflow.';
comment on column @extschema@.wf_definitions.name is 'The workflow''s name.';
comment on column @extschema@.wf_definitions.version is 'Counts from 1.';
comment on column @extschema@.wf_definitions.owner is
    'The role that its SQL runs as; null for a built-in flow.';
comment on column @extschema@.wf_definitions.source is
    'The text as given. Secrets are masked for all but the owner.';
comment on column @extschema@.wf_definitions.created_at is 'When it was defined.';

comment on view @extschema@.wf_instances is 'Every instance, completed ones too.';
comment on column @extschema@.wf_instances.id is 'Unique for ever, unlike the key.';
comment on column @extschema@.wf_instances.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_instances.key is 'The application''s own identifier.';
comment on column @extschema@.wf_instances.version is 'The version of the definition that it runs.';
comment on column @extschema@.wf_instances.status is
    'registered, running, paused or completed, or start_, pause_, resume_ or stop_requested.';
comment on column @extschema@.wf_instances.completion is 'finished, failed or stopped, once it is completed.';
comment on column @extschema@.wf_instances.states is 'The active leaf states, in document order.';
comment on column @extschema@.wf_instances.active_states is 'The active states with their ancestors.';
comment on column @extschema@.wf_instances.data is 'Its data.';
comment on column @extschema@.wf_instances.output is 'The output of its final state.';
comment on column @extschema@.wf_instances.seq is 'How many steps it has taken.';
comment on column @extschema@.wf_instances.parent_id is 'The instance whose loop created it.';
comment on column @extschema@.wf_instances.progress is 'What wf_progress last recorded.';
comment on column @extschema@.wf_instances.open_problems is 'How many of its problems are open.';
comment on column @extschema@.wf_instances.created_at is 'When it was created.';
comment on column @extschema@.wf_instances.updated_at is 'When it last changed.';
comment on column @extschema@.wf_instances.completed_at is 'When it ended.';
comment on column @extschema@.wf_instances.reason is 'Why it was stopped.';
comment on column @extschema@.wf_instances.row_name is
    'The row of the workflow''s table that it was started with.';
comment on column @extschema@.wf_instances.instance_id is 'The same as id, for joins.';

comment on view @extschema@.wf_history is 'Each step of an instance, and each event that it did not take.';
comment on column @extschema@.wf_history.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_history.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_history.key is 'The instance''s key.';
comment on column @extschema@.wf_history.seq is 'The instance''s seq afterwards.';
comment on column @extschema@.wf_history.at is 'The step''s wf.now.';
comment on column @extschema@.wf_history.kind is
    'start, event, timer, ignored, undelivered, or the name of an operation.';
comment on column @extschema@.wf_history.event is 'The event''s name.';
comment on column @extschema@.wf_history.payload is 'The event''s payload, or the operation''s arguments.';
comment on column @extschema@.wf_history.from_states is 'The active leaf states before.';
comment on column @extschema@.wf_history.to_states is 'The active leaf states after.';
comment on column @extschema@.wf_history.caller is 'The role that sent the event or made the call.';
comment on column @extschema@.wf_history.actor is 'The setting workflow_engine.actor at that time.';
comment on column @extschema@.wf_history.entry_no is 'Orders an instance''s rows, also those with equal seq.';

comment on view @extschema@.wf_agenda is 'All that is to happen later.';
comment on column @extschema@.wf_agenda.id is 'The entry''s id, as wf_cancel_event takes it.';
comment on column @extschema@.wf_agenda.workflow is 'The name of the workflow, group or lookup.';
comment on column @extschema@.wf_agenda.key is 'The instance''s key.';
comment on column @extschema@.wf_agenda.kind is
    'timer, event, send, held or job; a request such as pause; or the engine''s own bookkeeping.';
comment on column @extschema@.wf_agenda.event is 'The event that it will send.';
comment on column @extschema@.wf_agenda.due_at is 'When it is or was first due.';
comment on column @extschema@.wf_agenda.attempts is 'How many times it has failed.';
comment on column @extschema@.wf_agenda.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_agenda.state is 'The state whose exit cancels it.';
comment on column @extschema@.wf_agenda.status is
    'scheduled; running; held; parked, behind a pause, a suspension or a failed event; or failed, with an open problem.';
comment on column @extschema@.wf_agenda.run_at is 'When it will next be tried, if it is scheduled.';
comment on column @extschema@.wf_agenda.timer is 'The id of its timer.';
comment on column @extschema@.wf_agenda.hold_until is 'When an event that is still held counts as undelivered.';

comment on view @extschema@.wf_tasks is 'Open tasks.';
comment on column @extschema@.wf_tasks.id is 'The task''s id.';
comment on column @extschema@.wf_tasks.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_tasks.key is 'The instance''s key.';
comment on column @extschema@.wf_tasks.state is 'The state that it belongs to.';
comment on column @extschema@.wf_tasks.queue is 'The queue that it is claimed from.';
comment on column @extschema@.wf_tasks.input is 'What the worker is given.';
comment on column @extschema@.wf_tasks.assignee is 'The only worker that may claim it, if any.';
comment on column @extschema@.wf_tasks.status is
    'ready; claimed; or waiting, for a retry, a resume, the end of a suspension or a problem''s resolution.';
comment on column @extschema@.wf_tasks.attempt is 'Counts from 1.';
comment on column @extschema@.wf_tasks.worker is 'Who has claimed it.';
comment on column @extschema@.wf_tasks.lease_until is 'When the claim ends.';
comment on column @extschema@.wf_tasks.created_at is 'When its state was entered.';
comment on column @extschema@.wf_tasks.instance_id is 'The instance''s id.';

comment on view @extschema@.wf_loop_checklist is 'The items of every loop, one for each child.';
comment on column @extschema@.wf_loop_checklist.parent_id is 'The id of the instance that has the loop.';
comment on column @extschema@.wf_loop_checklist.workflow is 'The parent''s workflow.';
comment on column @extschema@.wf_loop_checklist.key is 'The parent''s key.';
comment on column @extschema@.wf_loop_checklist.loop_name is 'The loop''s name.';
comment on column @extschema@.wf_loop_checklist.round is 'Counts from 1.';
comment on column @extschema@.wf_loop_checklist.item_no is 'Counts from 1 across rounds.';
comment on column @extschema@.wf_loop_checklist.code is 'The child''s key.';
comment on column @extschema@.wf_loop_checklist.item is 'The row that it was spawned for.';
comment on column @extschema@.wf_loop_checklist.status is 'waiting, created, finished, failed or cancelled.';
comment on column @extschema@.wf_loop_checklist.child_id is 'The child''s id, once it is created.';
comment on column @extschema@.wf_loop_checklist.output is 'The child''s output.';
comment on column @extschema@.wf_loop_checklist.error is 'Why the item failed.';
comment on column @extschema@.wf_loop_checklist.instance_id is 'The same as parent_id, for joins.';

comment on view @extschema@.wf_attempts is 'Each failed attempt at background work.';
comment on column @extschema@.wf_attempts.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_attempts.key is 'The instance''s key.';
comment on column @extschema@.wf_attempts.state is 'The state that it belongs to.';
comment on column @extschema@.wf_attempts.attempt is 'Counts from 1.';
comment on column @extschema@.wf_attempts.at is 'When it failed.';
comment on column @extschema@.wf_attempts.kind is 'The kind of failure, such as invalid_data.';
comment on column @extschema@.wf_attempts.sqlstate is 'The error''s SQLSTATE, if it had one.';
comment on column @extschema@.wf_attempts.message is 'What went wrong.';
comment on column @extschema@.wf_attempts.instance_id is 'The instance''s id.';

comment on view @extschema@.wf_problems is 'Background work that has failed for good.';
comment on column @extschema@.wf_problems.id is 'The problem''s id, as wf_resolve_problem takes it.';
comment on column @extschema@.wf_problems.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_problems.key is 'The instance''s key.';
comment on column @extschema@.wf_problems.state is 'The state that it belongs to.';
comment on column @extschema@.wf_problems.kind is 'The kind of failure, such as invalid_data.';
comment on column @extschema@.wf_problems.sqlstate is 'The error''s SQLSTATE, if it had one.';
comment on column @extschema@.wf_problems.message is 'What went wrong.';
comment on column @extschema@.wf_problems.detail is 'The error''s detail, hint and context.';
comment on column @extschema@.wf_problems.event is 'The event that failed.';
comment on column @extschema@.wf_problems.payload is 'The event''s payload, or the task''s input.';
comment on column @extschema@.wf_problems.status is 'open or resolved.';
comment on column @extschema@.wf_problems.resolution is
    'The action taken, or obsolete if the work was cancelled.';
comment on column @extschema@.wf_problems.flow is
    'The workflow that was started for it, with the problem''s id as its key.';
comment on column @extschema@.wf_problems.opened_at is 'When it opened.';
comment on column @extschema@.wf_problems.resolved_at is 'When it was resolved.';
comment on column @extschema@.wf_problems.instance_id is 'The instance''s id.';

comment on view @extschema@.wf_error_store is 'Inputs that workflows have set aside, and undelivered events.';
comment on column @extschema@.wf_error_store.id is 'The entry''s id, as wf_reprocess and wf_discard take it.';
comment on column @extschema@.wf_error_store.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_error_store.key is 'The instance''s key.';
comment on column @extschema@.wf_error_store.input is 'The input.';
comment on column @extschema@.wf_error_store.attributes is 'What the workflow noted about it.';
comment on column @extschema@.wf_error_store.status is 'open or reprocessed.';
comment on column @extschema@.wf_error_store.created_at is 'When it was set aside.';
comment on column @extschema@.wf_error_store.reprocess_with is 'The workflow that wf_reprocess starts.';
comment on column @extschema@.wf_error_store.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_error_store.event is
    'The name of an event that was never delivered. Its payload is the input.';

comment on view @extschema@.wf_workflow_table is 'The rows of parameters of each template.';
comment on column @extschema@.wf_workflow_table.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_workflow_table.row_name is 'The row''s name.';
comment on column @extschema@.wf_workflow_table.params is
    'Its values and the defaults, without final values and with secrets masked.';

comment on view @extschema@.wf_groups is 'Groups of workflows that run together.';
comment on column @extschema@.wf_groups.name is 'The group''s name.';
comment on column @extschema@.wf_groups.enabled is 'Whether its schedule is on.';
comment on column @extschema@.wf_groups.status is
    'idle, running, suspended, or aborted when a realtime member has ended.';
comment on column @extschema@.wf_groups.next_run_at is 'Its next scheduled time.';
comment on column @extschema@.wf_groups.last_run_at is 'The time of its last run that started.';
comment on column @extschema@.wf_groups.source is 'Its definition.';
comment on column @extschema@.wf_groups.owner is 'The role that owns it.';

comment on view @extschema@.wf_group_runs is 'Each run of a group.';
comment on column @extschema@.wf_group_runs.id is 'The run''s id.';
comment on column @extschema@.wf_group_runs.group_name is 'The group''s name.';
comment on column @extschema@.wf_group_runs.run_at is 'The time that it was scheduled for or asked for.';
comment on column @extschema@.wf_group_runs.status is
    'queued, running, finished, failed, stopped or skipped.';
comment on column @extschema@.wf_group_runs.started_at is 'When it started.';
comment on column @extschema@.wf_group_runs.completed_at is 'When it ended.';
comment on column @extschema@.wf_group_runs.total is 'How many members it has.';
comment on column @extschema@.wf_group_runs.waiting is 'Members that are still to start.';
comment on column @extschema@.wf_group_runs.running is 'Members that are running.';
comment on column @extschema@.wf_group_runs.finished is 'Members that have finished.';
comment on column @extschema@.wf_group_runs.failed is 'Members that have failed, or were stopped or aborted.';
comment on column @extschema@.wf_group_runs.times is
    'How many scheduled times it stands for: 1, except for a long series of missed ones from run_at on.';

comment on view @extschema@.wf_group_members is 'The members of each run.';
comment on column @extschema@.wf_group_members.run_id is 'The run''s id.';
comment on column @extschema@.wf_group_members.workflow is 'The member''s workflow.';
comment on column @extschema@.wf_group_members.row_name is 'The member''s row.';
comment on column @extschema@.wf_group_members.needs is 'The members that must finish first.';
comment on column @extschema@.wf_group_members.instance_id is 'The member''s instance, once it is started.';
comment on column @extschema@.wf_group_members.status is
    'waiting, running, finished, failed, skipped, stopped or aborted.';
comment on column @extschema@.wf_group_members.group_name is 'The group that the run is of.';
comment on column @extschema@.wf_group_members.member_group is 'The member''s name, if it is a group.';
comment on column @extschema@.wf_group_members.error is 'Why it did not finish.';

comment on view @extschema@.wf_stats is 'Counts and durations for each workflow. It reads every instance.';
comment on column @extschema@.wf_stats.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_stats.registered is 'Instances that have not started.';
comment on column @extschema@.wf_stats.running is 'Instances that are running.';
comment on column @extschema@.wf_stats.paused is 'Instances that are paused.';
comment on column @extschema@.wf_stats.completed is 'Instances that have ended in any way.';
comment on column @extschema@.wf_stats.finished is 'Instances that have ended successfully.';
comment on column @extschema@.wf_stats.failed is 'Instances that have ended in a state with failure: true.';
comment on column @extschema@.wf_stats.stopped is 'Instances that were stopped.';
comment on column @extschema@.wf_stats.open_problems is 'Problems that are open.';
comment on column @extschema@.wf_stats.steps_per_minute is
    'Steps in the last minute, as far as history keeps them.';
comment on column @extschema@.wf_stats.avg_duration is 'The mean time from creation to completion.';
comment on column @extschema@.wf_stats.max_duration is 'The longest time from creation to completion.';

comment on view @extschema@.wf_suspensions is 'Windows of time in which workflows and groups wait.';
comment on column @extschema@.wf_suspensions.name is 'The suspension''s name.';
comment on column @extschema@.wf_suspensions.owner is 'The role that owns it.';
comment on column @extschema@.wf_suspensions.active is 'Whether one of its windows holds now.';
comment on column @extschema@.wf_suspensions.active_until is 'When that window ends.';
comment on column @extschema@.wf_suspensions.next_from is 'When its next window begins.';
comment on column @extschema@.wf_suspensions.source is 'Its definition.';

comment on view @extschema@.wf_lookups is 'Queries whose rows are loaded once for every connection.';
comment on column @extschema@.wf_lookups.name is 'The lookup''s name.';
comment on column @extschema@.wf_lookups.owner is 'The role that its query runs as.';
comment on column @extschema@.wf_lookups.query is 'Its query.';
comment on column @extschema@.wf_lookups.refresh_every is 'How often it is loaded again.';
comment on column @extschema@.wf_lookups.row_count is 'How many rows it has.';
comment on column @extschema@.wf_lookups.refreshed_at is 'When it was last loaded.';
comment on column @extschema@.wf_lookups.next_refresh_at is 'When it will be loaded again.';
comment on column @extschema@.wf_lookups.error is 'Why the last refresh in the background failed, if it did.';

comment on view @extschema@.wf_calendars is 'Business calendars.';
comment on column @extschema@.wf_calendars.name is 'The calendar''s name.';
comment on column @extschema@.wf_calendars.owner is 'The role that owns it.';
comment on column @extschema@.wf_calendars.time_zone is 'The zone of its days and hours.';
comment on column @extschema@.wf_calendars.source is 'Its definition, as it was given.';

comment on column @extschema@.wf_tasks.title is 'What it is about, for people.';
comment on column @extschema@.wf_tasks.candidates is 'The roles or users who may do it while it has no assignee.';
comment on column @extschema@.wf_tasks.due_at is 'When it should be done.';
comment on column @extschema@.wf_tasks.priority is 'The highest is claimed first.';
comment on column @extschema@.wf_tasks.form is 'What its result must be, as JSON Schema.';
comment on column @extschema@.wf_attempts.code is 'The code that a worker gave, or the final state of a child that failed.';
comment on column @extschema@.wf_attempts.details is 'The details that a worker gave, or that child''s output.';
comment on column @extschema@.wf_problems.code is 'The code that a worker gave, or the final state of a child that failed.';
comment on column @extschema@.wf_problems.details is 'The details that a worker gave, or that child''s output.';

comment on view @extschema@.wf_inbox is 'The ready tasks that the caller, as role and actor, may complete. Those due first come first.';
comment on column @extschema@.wf_inbox.id is 'The task''s id.';
comment on column @extschema@.wf_inbox.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_inbox.key is 'The instance''s key.';
comment on column @extschema@.wf_inbox.state is 'The state that it belongs to.';
comment on column @extschema@.wf_inbox.queue is 'The queue that it is claimed from.';
comment on column @extschema@.wf_inbox.input is 'What the worker is given.';
comment on column @extschema@.wf_inbox.assignee is 'The only worker that may claim it, if any.';
comment on column @extschema@.wf_inbox.status is 'Always ready.';
comment on column @extschema@.wf_inbox.attempt is 'Counts from 1.';
comment on column @extschema@.wf_inbox.worker is 'Who has claimed it.';
comment on column @extschema@.wf_inbox.lease_until is 'When the claim ends.';
comment on column @extschema@.wf_inbox.created_at is 'When its state was entered.';
comment on column @extschema@.wf_inbox.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_inbox.title is 'What it is about, for people.';
comment on column @extschema@.wf_inbox.candidates is 'The roles or users who may do it while it has no assignee.';
comment on column @extschema@.wf_inbox.due_at is 'When it should be done.';
comment on column @extschema@.wf_inbox.priority is 'The highest is claimed first.';
comment on column @extschema@.wf_inbox.form is 'What its result must be, as JSON Schema.';

comment on view @extschema@.wf_task_log is 'Tasks that are closed.';
comment on column @extschema@.wf_task_log.id is 'The task''s id.';
comment on column @extschema@.wf_task_log.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_task_log.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_task_log.key is 'The instance''s key.';
comment on column @extschema@.wf_task_log.state is 'The state that opened it.';
comment on column @extschema@.wf_task_log.queue is 'Its queue.';
comment on column @extschema@.wf_task_log.title is 'What it was about.';
comment on column @extschema@.wf_task_log.status is 'completed, cancelled or failed.';
comment on column @extschema@.wf_task_log.result is 'Its result.';
comment on column @extschema@.wf_task_log.caller is 'The role that gave the result.';
comment on column @extschema@.wf_task_log.actor is 'The user whom that role named.';
comment on column @extschema@.wf_task_log.worker is 'The worker whose claim it ended under.';
comment on column @extschema@.wf_task_log.created_at is 'When it was opened.';
comment on column @extschema@.wf_task_log.closed_at is 'When it was closed.';

comment on view @extschema@.wf_undo_log is 'What instances have done that can be undone.';
comment on column @extschema@.wf_undo_log.instance_id is 'The instance''s id.';
comment on column @extschema@.wf_undo_log.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_undo_log.key is 'The instance''s key.';
comment on column @extschema@.wf_undo_log.undo_no is 'Its number in the instance. The highest is undone first.';
comment on column @extschema@.wf_undo_log.state is 'The state that has the undo.';
comment on column @extschema@.wf_undo_log.status is 'recorded, running, done or skipped.';
comment on column @extschema@.wf_undo_log.input is 'The input of the task that it undoes.';
comment on column @extschema@.wf_undo_log.result is 'The result of that work. Null if it is not known.';

comment on view @extschema@.wf_limits is 'Limits on claims: named ones, their keys that have figures of their own, and those of queues.';
comment on column @extschema@.wf_limits.name is 'The limit''s name. Null for a queue''s.';
comment on column @extschema@.wf_limits.key is 'Null for the figures of every other key.';
comment on column @extschema@.wf_limits.workflow is 'For a queue''s limit, the workflow.';
comment on column @extschema@.wf_limits.queue is 'For a queue''s limit, the queue.';
comment on column @extschema@.wf_limits.max_claimed is 'The most tasks that may be claimed at once.';
comment on column @extschema@.wf_limits.max_rate is 'The most claims in any span of the length per.';
comment on column @extschema@.wf_limits.per is 'The span of max_rate.';
comment on column @extschema@.wf_limits.claimed is 'How many are claimed now. Without a key, over all keys.';
comment on column @extschema@.wf_limits.owner is 'The role that owns it.';

comment on view @extschema@.wf_running is 'The background work that is in hand now.';
comment on column @extschema@.wf_running.workflow is 'The name of the workflow, group or lookup.';
comment on column @extschema@.wf_running.key is 'The instance''s key.';
comment on column @extschema@.wf_running.state is 'The state that owns it.';
comment on column @extschema@.wf_running.kind is 'As in wf_agenda.';
comment on column @extschema@.wf_running.pid is 'The process that runs it.';
comment on column @extschema@.wf_running.started_at is 'When it began.';
comment on column @extschema@.wf_running.blocked_by is 'The processes whose locks it waits for.';

comment on view @extschema@.wf_state_counts is 'Unfinished instances, counted for each active leaf.';
comment on column @extschema@.wf_state_counts.workflow is 'The workflow''s name.';
comment on column @extschema@.wf_state_counts.version is 'The version that they are on.';
comment on column @extschema@.wf_state_counts.state is 'A leaf.';
comment on column @extschema@.wf_state_counts.status is 'running or paused.';
comment on column @extschema@.wf_state_counts.instances is 'How many are in it.';

comment on view @extschema@.wf_grants is 'Who may do what: all rows for an owner, and their own for others.';
comment on column @extschema@.wf_grants.kind is 'workflow, group, suspension, lookup, calendar or limit.';
comment on column @extschema@.wf_grants.name is 'The object''s name.';
comment on column @extschema@.wf_grants.owner is 'The role that owns it.';
comment on column @extschema@.wf_grants.grantee is 'A role, or public.';
comment on column @extschema@.wf_grants.privileges is 'Of read, start, send, work and operate.';

comment on column @extschema@.wf_instances.last_entry_no is 'The entry_no of its newest row in wf_history.';
comment on column @extschema@.wf_problems.actions is 'The actions of wf_resolve_problem that apply to it now.';
comment on column @extschema@.wf_problems.resolved_by is 'The role that resolved it.';
comment on column @extschema@.wf_problems.resolved_by_actor is 'The user whom that role named.';
comment on column @extschema@.wf_workflow_table.given is 'The parameters that the row itself sets.';
comment on column @extschema@.wf_group_members.member_run_id is 'For a nested group, its own run.';
