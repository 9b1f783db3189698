-- A subscription copies rows, and leaves their sequences behind.
select setval(('workflow_engine.' || name)::regclass, used)
  from (values ('object_id', (select max(id) from workflow_engine.object)::bigint),
               ('instance_id', (select max(id) from workflow_engine.instance)),
               ('entry_id', greatest((select max(id) from workflow_engine.agenda),
                                     (select max(entry_id) from workflow_engine.idempotency))),
               ('task_id', (select max(id) from workflow_engine.task)),
               ('loop_id', greatest((select max(id) from workflow_engine.loop),
                                    (select max(loop_id) from workflow_engine.instance))),
               ('problem_id', (select max(id) from workflow_engine.problem)),
               ('set_aside_id', (select max(id) from workflow_engine.set_aside)),
               ('run_id', (select max(id) from workflow_engine.run))) sequences (name, used)
 where used > coalesce(pg_sequence_last_value(('workflow_engine.' || name)::regclass), 0)
