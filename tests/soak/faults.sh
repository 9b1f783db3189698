# shellcheck shell=bash
# Faults, dealt from a shuffled deck so that even a short run meets every kind.

deck=(
    cancel_client{,,,,,,} cancel_worker{,,,,} terminate_client{,,} terminate_worker{,}
    terminate_launcher kill_backend crash_server
)
# With a number of crashes to reach, every other fault is one.
[[ -z ${CRASHES:-} ]] || deck+=(kill_backend{,,,,,,,} crash_server{,,,,,,,})
declare -A injected=()
# The processes that were sent SIGKILL, whose deaths the log may report.
killed=()

is_client="application_name = 'client'"
is_worker="backend_type = 'workflow_engine worker'"

# Usage: victim <condition on pg_stat_activity>
# Prints a query for one such process, a busy one if there is any.
victim() {
    echo "select pid from pg_stat_activity where $1 order by state = 'active' desc nulls last, md5(pid || '/$draw') limit 1"
}

# Usage: signal_with <function> <condition on pg_stat_activity>
signal_with() {
    [[ $(query "select $1(pid) from ($(victim "$2")) victim;") == t ]]
}

cancel_client() { signal_with pg_cancel_backend "$is_client"; }
cancel_worker() { signal_with pg_cancel_backend "$is_worker"; }
terminate_client() { signal_with pg_terminate_backend "$is_client"; }
terminate_worker() { signal_with pg_terminate_backend "$is_worker"; }
terminate_launcher() { signal_with pg_terminate_backend "backend_type = 'workflow_engine launcher'"; }

kill_backend() {
    local pid postmaster deadline=$((SECONDS + 10))
    pid=$(query "$(victim "$is_client or $is_worker");")
    read -r postmaster <"${cluster?}/data/postmaster.pid"
    # It may have ended since, and its number must not hit a stranger.
    grep -qsE "^PPid:\s+$postmaster$" "/proc/$pid/status" && kill -KILL "$pid" 2>/dev/null || return 1
    killed+=("$pid")
    # Until the postmaster has noticed, the server still looks well.
    while [[ -e /proc/$pid ]] && ((SECONDS < deadline)); do
        sleep 0.05
    done
}

crash_server() {
    run_as "${server_user?}" "${bindir?}/pg_ctl" restart --silent --mode=immediate --timeout=120 \
        --pgdata="$cluster/data" --log="$cluster/server.log"
}

shuffle_deck() {
    local place other card
    for ((place = ${#deck[@]} - 1; place > 0; place--)); do
        other=$((RANDOM % (place + 1)))
        card=${deck[place]}
        deck[place]=${deck[other]}
        deck[other]=$card
    done
}

# Usage: inject_faults <seconds>
inject_faults() {
    local deadline=$((SECONDS + $1)) fault draw
    while true; do
        shuffle_deck
        for fault in "${deck[@]}"; do
            ((SECONDS < deadline)) || return 0
            # Drawn here, because a subshell seeds RANDOM afresh.
            draw=$RANDOM
            sleep "0.$((draw % 7 + 2))"
            if "$fault"; then
                injected[$fault]=$((${injected[$fault]:-0} + 1))
            fi
            await_server
        done
    done
}

crashes_so_far() {
    echo $((${injected[kill_backend]:-0} + ${injected[crash_server]:-0}))
}

count_faults() {
    local fault
    for fault in "${deck[@]}"; do
        echo "faults|$fault|${injected[$fault]:-0}"
    done | sort -u
}
