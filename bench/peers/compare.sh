# shellcheck shell=bash
# Installs the peers, and measures them and the engine in the cluster that is running.

: "${WORKERS:=4}" "${WORKFLOWS:=1000}" "${TIMERS:=10000}" "${TASKS:=10000}"
venv=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}/python-peers")
# shellcheck disable=SC2034 # report.sh reads it.
results=${CARGO_TARGET_DIR:-target}/bench/peers.tsv

check_sizes() {
    local size
    for size in WORKERS WORKFLOWS TIMERS TASKS ROUNDS; do
        [[ ${!size:-1} =~ ^[1-9][0-9]*$ ]] || die "$size must be a positive number."
    done
}

install_peers() {
    local requirements=bench/peers/requirements.txt
    if ! cmp -s "$requirements" "$venv/installed.txt"; then
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
        cp "$requirements" "$venv/installed.txt"
    fi
}

# Usage: rate <system> <workload> <count> <synchronous_commit>
# Prints how many it finishes in a second, in a new database.
rate() {
    run "drop database if exists trial;" "create database trial;" "alter database trial set synchronous_commit = $4;"
    # With an empty environment, no variable can point a peer at another server or at its maker's cloud.
    env -i PATH="$venv/bin:${bindir?}" "$venv/bin/python" -B "bench/peers/on_$1.py" \
        "postgresql://$PGUSER@/trial?host=$PGHOST&port=$PGPORT" "$2" "$3" "$WORKERS"
}

# Usage: measure_rounds <count> <synchronous_commit> <rounds> <system:workload...>
# Leaves each side's rates in a file of its name. The sides take turns to go first.
measure_rounds() {
    local sides=("${@:4}") round side
    rm -rf "${scratch?}/bench/rates"
    mkdir "$scratch/bench/rates"
    for ((round = 1; round <= ${ROUNDS:-$3}; round++)); do
        for side in "${sides[@]}"; do
            rate "${side%:*}" "${side#*:}" "$1" "$2" >>"$scratch/bench/rates/$side"
        done
        sides=("${sides[@]:1}" "${sides[0]}")
    done
}

# Usage: report_lead <engine's workload> <peers' workload> <synchronous_commit>
report_lead() {
    # shellcheck disable=SC2034 # report.sh reads it.
    local name=$1
    local rates=$scratch/bench/rates peer
    local -A targets=([Absurd]=3 [DBOS]=10)
    for peer in Absurd DBOS; do
        paste "$rates/${peer,,}:$2" "$rates/engine:$1" >"$scratch/bench/rounds"
        report_ratio "speed over $peer, synchronous_commit $3" 'cost[2] / cost[1]' '>=' "${targets[$peer]}" "a second"
    done
}

compare_with_peers() {
    local commit
    for commit in on off; do
        measure_rounds "$WORKFLOWS" "$commit" 3 engine:sql_steps {engine,absurd,dbos}:python_steps
        report_lead sql_steps python_steps "$commit"
        report_lead python_steps python_steps "$commit"
        measure_rounds "$TIMERS" "$commit" 1 {engine,absurd,dbos}:timers
        report_lead timers timers "$commit"
    done
}
