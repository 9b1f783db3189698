-- Routes calls by key to databases that each have workflow_engine in the schema public. A superuser runs this
-- in a database that has PL/Proxy and a foreign server named workflow_shards. See docs/sharding.md.
--
-- The functions are named as the extension's, in the schema workflow_router.

begin;
set local search_path = pg_catalog, pg_temp;

create schema workflow_router;
comment on schema workflow_router is 'The calls of workflow_engine, routed to its shards by key.';

create function workflow_router.shard_count() returns integer language plpgsql stable
set search_path = pg_catalog, pg_temp as $$
declare
    shards integer := (select count(*) from pg_foreign_server, pg_options_to_table(srvoptions)
                        where srvname = 'workflow_shards' and option_name ~ '^(p|partition_?)[0-9]+$');
begin
    if shards not between 1 and 1024 then
        raise 'server "workflow_shards" must have 1 to 1024 partitions, not %', shards
            using errcode = 'object_not_in_prerequisite_state';
    end if;
    return shards;
end $$;

-- Unlike hashtext, SHA-256 is the same on every version and platform.
create function workflow_router.shard_of(key text) returns integer language plpgsql stable
set search_path = pg_catalog, pg_temp as $$
declare
    hash bytea := sha256(convert_to(key, 'UTF8'));
begin
    if key is null then
        raise 'key must not be null' using errcode = 'null_value_not_allowed', hint = 'It picks the shard.';
    end if;
    return (get_byte(hash, 0) * 256 + get_byte(hash, 1)) % workflow_router.shard_count();
end $$;

-- Each shard numbers its own tasks, so the router's task id is the shard's times 1024, plus the shard.
create function workflow_router.shard_of_task(task_id bigint) returns integer language plpgsql stable
set search_path = pg_catalog, pg_temp as $$
begin
    if task_id is null then
        raise 'task_id must not be null' using errcode = 'null_value_not_allowed';
    elsif task_id % 1024 not between 0 and workflow_router.shard_count() - 1 then
        raise 'task % does not exist', task_id using errcode = 'WF002';
    end if;
    return task_id % 1024;
end $$;

-- One call on one shard. PL/Proxy binds the arguments, and passes errors on with their SQLSTATE.

create function workflow_router.start_on(
    shard integer, workflow text, key text, data jsonb, if_exists text, version integer, background boolean,
    idempotency_key text, row_name text
) returns jsonb language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_start(workflow, key, data, if_exists, version, background, idempotency_key, row_name);
$$;

create function workflow_router.send_event_on(
    shard integer, workflow text, key text, event text, payload jsonb, unhandled text, idempotency_key text,
    expect_seq bigint, hold_for interval
) returns jsonb language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_send_event(workflow, key, event, payload, unhandled, idempotency_key, expect_seq, hold_for);
$$;

create function workflow_router.get_on(shard integer, workflow text, key text)
returns jsonb language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_get(workflow, key);
$$;

create function workflow_router.wait_on(shard integer, workflow text, key text, states text[], timeout interval)
returns jsonb language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_wait(workflow, key, states, timeout);
$$;

create function workflow_router.claim_tasks_on(
    shard integer, queue text, worker text, max_tasks integer, lease interval, workflows text[]
) returns table (task_id bigint, token text, workflow text, key text, input jsonb, attempt integer, idempotency_key uuid)
language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select * from public.wf_claim_tasks(queue, worker, max_tasks, lease, workflows);
$$;

create function workflow_router.complete_task_on(
    shard integer, task_id bigint, result jsonb, token text
) returns jsonb language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_complete_task(task_id, result, token);
$$;

create function workflow_router.fail_task_on(
    shard integer, task_id bigint, message text, token text, kind text, retryable boolean, retry_after interval,
    code text, details jsonb
) returns jsonb language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_fail_task(task_id, message, token, kind, retryable, retry_after, code, details);
$$;

create function workflow_router.heartbeat_task_on(
    shard integer, task_id bigint, token text, lease interval
) returns boolean language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_heartbeat_task(task_id, token, lease);
$$;

create function workflow_router.release_task_on(shard integer, task_id bigint, token text)
returns void language plproxy as $$
    cluster 'workflow_shards';
    run on shard;
    select public.wf_release_task(task_id, token);
$$;

-- What applications call. shard_key reaches an instance that lives with another key, as a child does.

create function workflow_router.wf_define(definition text) returns setof integer
language plproxy as $$
    cluster 'workflow_shards';
    run on all;
    select public.wf_define(definition);
$$;

create function workflow_router.wf_define_calendar(definition text) returns setof void
language plproxy as $$
    cluster 'workflow_shards';
    run on all;
    select public.wf_define_calendar(definition);
$$;

create function workflow_router.wf_start(
    workflow text, key anycompatible, data jsonb default '{}', if_exists text default 'error',
    version integer default null, background boolean default false, idempotency_key text default null,
    row_name text default null, shard_key text default null
) returns jsonb language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.start_on(workflow_router.shard_of(coalesce(shard_key, key::text)),
        workflow, key::text, data, if_exists, version, background, idempotency_key, row_name)
$$;

create function workflow_router.wf_send_event(
    workflow text, key anycompatible, event text, payload jsonb default '{}', unhandled text default null,
    idempotency_key text default null, expect_seq bigint default null, shard_key text default null,
    hold_for interval default null
) returns jsonb language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.send_event_on(workflow_router.shard_of(coalesce(shard_key, key::text)),
        workflow, key::text, event, payload, unhandled, idempotency_key, expect_seq, hold_for)
$$;

create function workflow_router.wf_get(workflow text, key anycompatible, shard_key text default null)
returns jsonb language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.get_on(workflow_router.shard_of(coalesce(shard_key, key::text)), workflow, key::text)
$$;

create function workflow_router.wf_wait(
    workflow text, key anycompatible, states text[] default null, timeout interval default '30 seconds',
    shard_key text default null
) returns jsonb language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.wait_on(workflow_router.shard_of(coalesce(shard_key, key::text)),
        workflow, key::text, states, timeout)
$$;

-- A claim commits on its shard at once, so each shard is asked only for as many as are still wanted.
create function workflow_router.wf_claim_tasks(
    queue text, worker text, max_tasks integer default 1, lease interval default '5 minutes',
    workflows text[] default null
) returns table (task_id bigint, token text, workflow text, key text, input jsonb, attempt integer, idempotency_key uuid)
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    wanted integer := coalesce(max_tasks, 1);
    shard integer;
    claimed integer;
begin
    for shard in select generate_series(0, workflow_router.shard_count() - 1) order by random() loop
        return query
            select task.task_id * 1024 + shard, task.token, task.workflow, task.key, task.input, task.attempt,
                task.idempotency_key
              from workflow_router.claim_tasks_on(shard, queue, worker, wanted, lease, workflows) task;
        get diagnostics claimed = row_count;
        wanted := wanted - claimed;
        exit when wanted <= 0;
    end loop;
end $$;

create function workflow_router.wf_complete_task(
    task_id bigint, result jsonb default '{}', token text default null
) returns jsonb language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.complete_task_on(workflow_router.shard_of_task(task_id), task_id / 1024, result, token)
$$;

create function workflow_router.wf_fail_task(
    task_id bigint, message text, token text default null, kind text default 'action_failed',
    retryable boolean default null, retry_after interval default null, code text default null, details jsonb default null
) returns jsonb language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.fail_task_on(workflow_router.shard_of_task(task_id), task_id / 1024,
        message, token, kind, retryable, retry_after, code, details)
$$;

create function workflow_router.wf_heartbeat_task(
    task_id bigint, token text, lease interval default '5 minutes'
) returns boolean language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.heartbeat_task_on(workflow_router.shard_of_task(task_id), task_id / 1024, token, lease)
$$;

create function workflow_router.wf_release_task(task_id bigint, token text)
returns void language sql set search_path = pg_catalog, pg_temp as $$
    select workflow_router.release_task_on(workflow_router.shard_of_task(task_id), task_id / 1024, token)
$$;

commit;
