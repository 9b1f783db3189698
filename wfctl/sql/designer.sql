-- The designer. Checking and playing run a definition's SQL, so a read-only console does neither.

-- newest: read
select name, version, source from wf_definitions where name = :workflow order by version desc limit 1;

-- validate: trial
select severity, line, column_no, message, hint from wf_validate(:source);

-- import: warned
select wf_import(:source, :name) as source;

-- simulate: trial
select at, status, states, jsonb_pretty(data) as data, error,
       waits->'tasks' as tasks, waits->'children' as children, waits->'problems' as problems,
       ceil(extract(epoch from (waits->>'next_at')::timestamptz - at)) as seconds_to_next
  from wf_simulate(:source, :script) order by item_no;

-- define: guarded
-- The last condition is for a version that was committed while this waited for the name.
select version from wf_define(:source) version
 where (select max(d.version) from wf_definitions d where name = :workflow) is not distinct from :seen::integer
   and version <= coalesce(:seen::integer, 0) + 1;
