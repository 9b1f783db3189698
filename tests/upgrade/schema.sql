-- The extension's objects as text, to compare an updated database with a new one. Column order is left out:
-- an update can only add columns at the end, and the library finds them by name.
with member as (
    select classid, objid from pg_depend
     where deptype = 'e' and refobjid = (select oid from pg_extension where extname = 'workflow_engine')
), relation as (
    select c.* from pg_class c join member on (classid, objid) = (c.tableoid, c.oid)
)
select concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name))
  from member
union all
select concat_ws(' ', pg_get_functiondef(p.oid), p.proacl)
  from pg_proc p join member on (classid, objid) = (p.tableoid, p.oid)
union all
select concat_ws(' ', relname, relacl, reloptions, relreplident, case relkind when 'v' then pg_get_viewdef(oid) end)
  from relation
union all
select concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull, attcollation,
                 col_description(r.oid, attnum))
  from relation r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
union all
select concat_ws(' ', relname, attname, attacl, attstorage, pg_get_expr(adbin, adrelid))
  from relation r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
  left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
union all
select concat_ws(' ', relname, conname, pg_get_constraintdef(c.oid))
  from relation r join pg_constraint c on conrelid = r.oid
union all
select concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled) from relation r join pg_trigger t on tgrelid = r.oid
union all
select concat_ws(' ', nspname, nspacl) from pg_namespace n join member on (classid, objid) = (n.tableoid, n.oid)
union all
select pg_get_indexdef(indexrelid) from relation r join pg_index on indrelid = r.oid
union all
select concat_ws(' ', 'dumped', dumped::regclass, condition)
  from pg_extension, unnest(extconfig, extcondition) config (dumped, condition)
 where extname = 'workflow_engine'
union all
select source from wf_definitions where owner is null
order by 1;
