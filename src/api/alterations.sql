-- What this transaction has done to the engine's tables that their writes, which bypass the executor, would not heed.
with own as (
    select c.oid, c.relname, c.relam, c.oid in (select objid from pg_event_trigger_ddl_commands()) as is_named
      from pg_class c where relnamespace = 'workflow_engine'::regnamespace and relkind = 'r'
)
select relname::text collate "default", what from own, lateral (
    select 'a trigger or a foreign key' from pg_trigger t join pg_proc p on p.oid = t.tgfoid
     where tgrelid = own.oid and age(t.xmin) <= 0 and p.pronamespace <> 'workflow_engine'::regnamespace
    union all
    -- The transaction may also have created the extension, with its keys and NOT NULL. Those are heeded.
    select 'another constraint' from pg_constraint
     where conrelid = own.oid and age(xmin) <= 0 and case contype
           when 'p' then condeferrable
           when 'u' then condeferrable
           when 'n' then is_named and not xmin = (select xmin from pg_extension where extname = 'workflow_engine')
           else true end
    union all
    select 'a rule' from pg_rewrite where ev_class = own.oid and age(xmin) <= 0
    union all
    select 'a parent or a child' from pg_inherits where own.oid in (inhrelid, inhparent) and age(xmin) <= 0
    union all
    select 'other columns' where $1 and is_named
    union all
    select 'another access method' from pg_am
     where is_named and oid = own.relam and amhandler <> 'heap_tableam_handler'::regproc
) found (what)
limit 1
