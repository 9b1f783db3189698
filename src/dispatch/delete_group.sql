with runs as (delete from workflow_engine.run where group_id = $1 returning id),
members as (delete from workflow_engine.member where run_id in (select id from runs)),
watchers as (delete from workflow_engine.watcher where group_id = $1)
delete from workflow_engine.group_state where group_id = $1
