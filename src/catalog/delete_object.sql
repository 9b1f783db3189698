-- What an object of any kind has.
with agenda as (delete from workflow_engine.agenda where scope_id = $1),
targets as (delete from workflow_engine.suspension_target where target_id = $1),
slots as (delete from workflow_engine.slot where limit_id = $1),
     residences as (delete from workflow_engine.residence where object_id = $1),
versions as (delete from workflow_engine.version where object_id = $1)
delete from workflow_engine.object where id = $1
