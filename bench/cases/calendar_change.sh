# shellcheck shell=bash
# A changed calendar moves 100,000 timers, against 10,000, while a client sends their instances events.

# Usage: define_calendar <hours>
define_calendar() {
    echo "select wf_define_calendar('{name: office, day_plans: {days: weekdays, hours: $1}}');"
}

round() {
    local sender
    copy_database "with_$1" round
    printf '%s\n' "\\set key random(1, $1)" "select wf_send_event('ticket', :key, 'touch');" >"${scratch?}/bench/touch.sql"
    "${bindir?}/pgbench" --no-vacuum --protocol=prepared --file="$scratch/bench/touch.sql" --time=600 --rate=500 \
        --log --log-prefix="$scratch/bench/latency_$1" round >/dev/null &
    sender=$!
    PGDATABASE=round sql_cost_and_memory "$1" "$(define_calendar 01:00-02:00)" "call wf_drain();"
    kill -ALRM "$sender"
    wait "$sender"
    PGDATABASE=round run "call wf_drain();"
    PGDATABASE=round expect "count(*) = $1 from wf_agenda where kind = 'timer' and (due_at at time zone 'UTC')::time <= '02:00'"
}

start_server off
for timers in 10000 100000; do
    copy_database postgres "with_$timers"
    PGDATABASE=with_$timers run "$(define_calendar 09:00-17:00)" \
        "select wf_define('{name: ticket, calendar: office, initial: open,
                            states: {open: {after: {delay: 20 business days, target: late}, on: {touch: {}}}, late: {}}}');" \
        "call start_many('ticket', 1, $timers);" "vacuum analyze;"
done
compare round 10000 100000 3
report_cost "a timer, moving 100,000 over 10,000" 1.3
report_flat_memory "growth, moving 100,000 over 10,000"
latencies=$(awk '{ print $3 / 1000 }' "${scratch?}"/bench/latency_100000.* | sort -g)
report "an event meanwhile, median" "$(median <<<"$latencies")" ms '<' 5 \
    "worst of $(wc -l <<<"$latencies"): $(tail -1 <<<"$latencies") ms"
