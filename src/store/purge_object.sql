with flows as (
    select id, workflow_id, key from workflow_engine.instance where workflow_id < 0 and scope_id = $1
), instances as (
    delete from workflow_engine.instance
     where id = any (array(select id from workflow_engine.instance where workflow_id = $1
                           union all select id from flows))
    returning id
), loops as (
    delete from workflow_engine.loop where instance_id in (select id from instances) returning id
), runs as (
    delete from workflow_engine.run where group_id = $1 returning id
),
items as (delete from workflow_engine.item where loop_id in (select id from loops)),
history as (delete from workflow_engine.history where instance_id in (select id from instances)),
notes as (delete from workflow_engine.note where instance_id in (select id from instances)),
tasks as (delete from workflow_engine.task where instance_id in (select id from instances)),
set_aside as (delete from workflow_engine.set_aside where workflow_id = $1),
idempotency as (delete from workflow_engine.idempotency where workflow_id = $1),
registrations as (delete from workflow_engine.registration where workflow_id = $1),
agenda as (delete from workflow_engine.agenda where scope_id = $1),
attempts as (delete from workflow_engine.attempt where scope_id = $1),
problems as (delete from workflow_engine.problem where scope_id = $1),
queue_limits as (delete from workflow_engine.queue_limit where workflow_id = $1),
claims as (delete from workflow_engine.claim where workflow_id = $1),
workflow_rows as (delete from workflow_engine.workflow_row where workflow_id = $1),
members as (delete from workflow_engine.member where run_id in (select id from runs)),
watchers as (delete from workflow_engine.watcher where group_id = $1),
group_state as (delete from workflow_engine.group_state where group_id = $1),
targets as (delete from workflow_engine.suspension_target where $1 in (suspension_id, target_id)),
lookup as (delete from workflow_engine.lookup where lookup_id = $1),
lookup_rows as (
    delete from workflow_engine.lookup_row where slot >= ($1::bigint << 32) and slot < (($1 + 1::bigint) << 32)
),
residences as (delete from workflow_engine.residence where object_id = $1),
versions as (delete from workflow_engine.version where object_id = $1)
delete from workflow_engine.object where id = $1
