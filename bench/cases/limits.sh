# shellcheck shell=bash
# Claiming under a cap and a tenant's rate: behind a full tenant's backlog and among many tenants, against neither.

# Usage: start_calls <count> <SQL for the tenant of the nth>
start_calls() {
    run "select count(wf_start('call', data => jsonb_build_object('tenant', $2))) from generate_series(1, $1) n;"
}

round() {
    [[ $1 == many ]] || PGDATABASE=$1 start_calls 2000 "'small'"
    # \gset fails unless a task came back.
    PGDATABASE=$1 pgbench_cost --transactions=2000 <<<"select task_id from wf_claim_tasks('calls', 'me', 1, '1 hour') \\gset"
}

# The cost of a claim, when a rate's span holds that many.
round_under_rate() {
    copy_database postgres "rate_$1_$2"
    PGDATABASE=rate_$1_$2 start_calls "$1" "'small'"
    PGDATABASE=rate_$1_$2 pgbench_cost --transactions="$1" <<'END'
select task_id, token from wf_claim_tasks('calls', 'me') \gset
select wf_complete_task(:task_id, token => :token);
END
}

pin_to_one_core
start_server off
run "select wf_define_limit('provider', max_claimed => 1000000);" \
    "select wf_define_limit('tenant', max_rate => 1000000, per => '1 hour');" \
    "select wf_define_limit('tenant', max_rate => 10, per => '1 hour', key => 'large');" \
    "select wf_define('{name: call, initial: calling, states: {done: {type: final}, calling: {on_done: done,
        task: {queue: calls, limits: [provider, {name: tenant, key: \"wf.data->>''tenant''\"}]}}}}');"
for database in empty empty_too behind many; do
    copy_database postgres "$database"
done
PGDATABASE=behind start_calls 200000 "'large'"
PGDATABASE=behind run "select count(*) from wf_claim_tasks('calls', 'me', 100, '1 hour');" "vacuum analyze;"
PGDATABASE=many start_calls 100000 n
PGDATABASE=many run "vacuum analyze;"

compare round empty behind
PGDATABASE=behind expect "count(*) = 10 from wf_tasks t join wf_instances i using (instance_id)
                         where t.status = 'claimed' and data->>'tenant' = 'large'"
report_cost "claim under limits, behind 200,000 tasks of a full key over none" 2
compare round empty_too many
report_cost "claim under limits, among 100,000 keys over one" 2
compare round_under_rate 2000 20000 3
report_cost "claim under a rate, each of 20,000 over each of 2,000" 1.3
