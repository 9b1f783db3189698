# shellcheck shell=bash
# The cluster that a benchmark runs in, and ways to fill and check it.

# Call this before start_server, which inherits it, as pgbench does. With one
# client, waking another core costs more than a step and hides the difference.
pin_to_one_core() {
    local shell=$BASHPID core
    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    taskset --cpu-list --pid "$core" "$shell" >/dev/null
}

# Usage: start_server <workers: on|off> [line for postgresql.conf...]
start_server() {
    # The data fits in memory, and no checkpoint or JIT compilation falls on one side of a comparison.
    start_cluster "${scratch?}/bench" "shared_buffers = 1GB" "max_wal_size = 8GB" "checkpoint_timeout = 1h" \
        "jit = off" "synchronous_commit = off" "workflow_engine.worker_synchronous_commit = off" \
        "workflow_engine.workers_enabled = $1" "${@:2}"
    run "create extension workflow_engine;" '\i bench/fixtures.sql'
}

# Usage: query <statement...>
query() {
    printf '%s\n' "set client_min_messages = error;" "$@" |
        "${bindir?}/psql" --no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1
}

# Usage: run <statement...>
run() {
    query "$@" >/dev/null
}

# Usage: expect <condition in SQL>
# A figure counts only if the work was really done.
expect() {
    [[ $(query "select $1;") == t ]] || die "This should have been true: $1"
}

# Usage: wait_until <condition in SQL>
wait_until() {
    local deadline=$((SECONDS + 120)) holds
    while holds=$(query "select $1;") && [[ $holds != t ]] && ((SECONDS < deadline)); do
        sleep 0.5
    done
    expect "$1"
}

# Usage: copy_database <from> <to>
copy_database() {
    run "drop database if exists $2;" "create database $2 template $1;"
}

# Loads the hand-written machines and their twins for the engine.
load_baseline() {
    run '\i bench/baseline/baseline.sql' '\i bench/baseline/workflows.sql'
}

# The 10,000 instances on each side that the event workload sends to.
load_toggles() {
    load_baseline
    run "select sm_start(n::text, 'idle') from generate_series(1, 10000) n;" \
        "call start_many('toggle', 1, 10000);" "vacuum analyze;"
}

# Usage: toggle_event <baseline|engine>
toggle_event() {
    case $1 in
    baseline) printf '%s\n' '\set key random(1, 10000)' "select sm_send(:key, 'flip');" ;;
    engine) random_event toggle 10000 ;;
    esac
}

# Usage: random_event <workflow> <instances>
# Prints a pgbench script.
random_event() {
    printf '%s\n' "\\set key random(1, $2)" "select wf_send_event('$1', :key, 'flip');"
}
