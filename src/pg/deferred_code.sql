-- The deferrable constraints of a table and its partitions whose checks may run somebody's code. Plain foreign
-- keys and unique constraints run only the server's. A trigger needs no name.
select case when c.contype <> 't' then format('%s.%I', c.connamespace::regnamespace, c.conname) end collate "default",
       c.condeferred
  from (select $1::oid union select relid from pg_partition_tree($1::oid)) tables (id)
  join pg_trigger t on t.tgrelid = tables.id and t.tgdeferrable
  join pg_constraint c on c.oid = t.tgconstraint
 where case c.contype
       when 't' then true
       when 'f' then exists (
           select from unnest(c.conkey, c.confkey) keys (own, other)
             join pg_attribute a on (a.attrelid, a.attnum) = (c.conrelid, own)
             join pg_attribute b on (b.attrelid, b.attnum) = (c.confrelid, other)
             join pg_cast k on k.castsource in (a.atttypid, b.atttypid) and k.castcontext = 'i'
             join pg_proc p on p.oid = k.castfunc
             join pg_language l on l.oid = p.prolang and l.lanname not in ('internal', 'c')
            where a.atttypid <> b.atttypid and p.pronamespace <> 'pg_catalog'::regnamespace)
       else (select indexprs is not null from pg_index where indexrelid = c.conindid)
       end
