-- What a new connection of a role to this database would be given, weakest first. The present connection's
-- values count only where nothing of its own has replaced the server's.
with own as (
    select wanted.name, setting, coalesce(boot_val, '') as boot_val,
           coalesce(source in ('default', 'environment variable', 'configuration file', 'command line'), false) as is_servers
      from unnest($2) wanted (name) left join pg_settings s on s.name = wanted.name
), layer (strength, place, name, value) as (
    select 0, 0::bigint, name, case when is_servers then setting else boot_val end from own
    union all
    select 1, file.seqno, own.name, file.setting
      from own join pg_file_settings file on lower(file.name) = lower(own.name)
     where not is_servers and file.applied
    union all
    select 2, place, name, option[2]
      from own, regexp_matches(pg_read_file('postmaster.opts', 0, 100000, true), '"(?:-c|--)?([\w-]+)=([^"]*)"', 'g')
                with ordinality options (option, place)
     where not is_servers and lower(replace(option[1], '-', '_')) = lower(name)
    union all
    select 3 + (setdatabase <> 0)::integer + 2 * (setrole <> 0)::integer, 0, name, substr(option, length(name) + 2)
      from own, pg_db_role_setting, unnest(setconfig) option
     where starts_with(lower(option), lower(name) || '=') and setrole::bigint in (0, $1)
       and setdatabase in (0, (select oid from pg_database where datname = current_database()))
)
select name collate "default", value collate "default" from layer where value is not null order by strength, place
