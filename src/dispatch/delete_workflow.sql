-- The built-in flows of its problems go too.
with flows as (
    select id, workflow_id, key from workflow_engine.instance where workflow_id < 0 and scope_id = $1
), instances as (
    delete from workflow_engine.instance
     where id = any (array(select id from workflow_engine.instance where workflow_id = $1
                           union all select id from flows))
    returning id
), loops as (
    delete from workflow_engine.loop where instance_id in (select id from instances) returning id
),
items as (delete from workflow_engine.item where loop_id in (select id from loops)),
history as (delete from workflow_engine.history where instance_id in (select id from instances)),
notes as (delete from workflow_engine.note where instance_id in (select id from instances)),
tasks as (delete from workflow_engine.task where instance_id in (select id from instances)),
set_aside as (delete from workflow_engine.set_aside where workflow_id = $1),
idempotency as (delete from workflow_engine.idempotency where workflow_id = $1),
registrations as (delete from workflow_engine.registration where workflow_id = $1),
attempts as (delete from workflow_engine.attempt where scope_id = $1),
problems as (delete from workflow_engine.problem where scope_id = $1),
queue_limits as (delete from workflow_engine.queue_limit where workflow_id = $1),
roster as (
    delete from workflow_engine.roster
     where workflow_id = $1 or workflow_id < 0 and instance_id in (select id from flows)
),
fronts as (delete from workflow_engine.front where scope_id = $1),
undos as (delete from workflow_engine.undo where instance_id in (select id from instances))
delete from workflow_engine.workflow_row where workflow_id = $1
