# shellcheck shell=bash
# The cluster under test.

# Sets $cluster to its folder.
start_server() {
    local file
    cluster=${scratch?}/soak
    # Only processes crash here, never the kernel, so nothing depends on fsync.
    start_cluster "$cluster" "fsync = off" "max_wal_size = 256MB" "checkpoint_timeout = 30s" "jit = off" \
        "autovacuum_naptime = 2s" "deadlock_timeout = 100ms" "log_line_prefix = '%e %m [%p] '"
    for file in tests/soak/{ledger,workflows,operations,sagas,groups,mix,settle,counts,checks}.sql tests/soak/checks/*.sql; do
        query "\\i $file" >/dev/null
    done
}

# Usage: query <statement...>
query() {
    printf '%s\n' "set client_min_messages = error;" "set statement_timeout = '5min';" "$@" |
        "${bindir?}/psql" --no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1
}

await_server() {
    local deadline=$((SECONDS + 120))
    until query "select;" &>/dev/null; do
        ((SECONDS < deadline)) || die "The server did not come back. Its log ends:" "$(tail -n 40 "$cluster/server.log")"
        sleep 0.1
    done
}
