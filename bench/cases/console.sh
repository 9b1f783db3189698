# shellcheck shell=bash
# The first view of each screen of the console, among a million instances of which half are unfinished, with a history
# and a loop of 100,000 rows. A view's time is the sum of its requests', which is at least the database's.

# Usage: ask <operation> [arguments in JSON]
# Prints the median milliseconds of five.
ask() {
    for _ in {1..5}; do
        curl --silent --show-error --fail-with-body --output "${scratch?}/bench/answer" --write-out '%{time_total}\n' \
            --cookie "$scratch/bench/cookies" --header "Origin: ${url%/}" --json "${2:-{\}}" "${url}api/run/$1" ||
            die "$1: $(<"$scratch/bench/answer")"
    done | awk '{ print 1000 * $1 }' | median
}

# Usage: screen <name> <operation> <arguments>...
screen() {
    local name_of_screen=$1 total parts=me times
    times=$(ask me)
    while (($# > 1)); do
        times+=" $(ask "$2" "$3")" parts+=" $2"
        shift 2
    done
    total=$(awk "BEGIN { print ${times// /+} }")
    report "$name_of_screen" "$total" ms '<' 300 "$(paste -d ' ' <(tr ' ' '\n' <<<"$parts") <(tr ' ' '\n' <<<"$times") | awk '{ printf "%s %.0f ", $1, $2 }')"
}

has curl || skip "curl is not installed"
wfctl=$(scripts/wfctl.sh release)
start_server off
run "create role operator login;" \
    "select wf_define('{name: order, initial: open, states: {done: {type: final},
        open: {on: {touch: {}, close: done, break: broken}, after: {delay: 1 year, target: done}},
        broken: {job: {actions: {sql: select 1 / 0}}, on_done: done}}}');" \
    "select wf_define('{name: batch, initial: a, states: {a: {subprocess: {workflow: order, count: 100000, concurrency: 10}}}}');" \
    "select wf_define_group('{name: hourly, members: [{workflow: chore}], schedule: {cron: \"0 * * * *\"}}');" \
    "call start_many('order', 1, 1000000, '{\"country\": \"DE\"}');" "call start_many('chore', 1, 1000);" \
    "select count(wf_send_event('order', n, 'close')) from generate_series(2, 1000000, 2) n;" \
    "select count(wf_send_event('order', n, 'break')) from generate_series(3, 2001, 2) n;" \
    "do \$\$ begin for n in 1..100000 loop perform wf_send_event('order', 1, 'touch'); commit; end loop; end \$\$;" \
    "select wf_start('batch', 1), wf_run_group('hourly');" "call wf_drain();" \
    "select wf_grant(name, 'operator', '{read,work,operate}', kind) from wf_grants;" "vacuum analyze;"
long=$(query "select wf_get('order', 1)->>'id';")
batch=$(query "select wf_get('batch', 1)->>'id';")

coproc console { PGUSER=operator exec "$wfctl" console --listen 127.0.0.1:0; }
# shellcheck disable=SC2064
trap "kill ${console_PID?}" EXIT
read -r url <&"${console[0]}"
curl --silent --output /dev/null --cookie-jar "${scratch?}/bench/cookies" "$url"
url=${url%\?*}

order='{"workflow": "order"}'
search() { echo "{\"workflow\": \"order\", \"look_at\": \"$1\", \"max_rows\": \"50\"${2:-}}"; }
screen overview workflow_summaries '' health '' running ''
screen workflow chart "$order" versions "$order" state_counts "$order"
screen instances chart "$order" instances "$(search 200)"
screen "instances, by key" chart "$order" instances "$(search 200 ', "key": "77"')"
none=', "field": "country", "value": "XX"'
screen "instances, by data that none has" chart "$order" instances "$(search 200 "$none")" \
    instances "$(search 2000 "$none")" instances "$(search 15000 "$none")"
screen "instance, with the long history" instance "{\"id\": \"$long\"}" chart "$order" \
    waits "{\"id\": \"$long\", \"workflow\": \"order\", \"key\": \"1\"}" history "{\"id\": \"$long\", \"last\": \"100001\"}" \
    explain '{"workflow": "order", "key": "1", "event": "close"}'
screen "instance, with the long loop" instance "{\"id\": \"$batch\"}" loops "{\"id\": \"$batch\"}" \
    items "{\"id\": \"$batch\", \"loop\": \"a\", \"round\": \"1\", \"first\": \"1\"}"
screen problems causes ''
screen problem problem '{"id": "1"}'
screen inbox inbox '{"list": "available"}'
screen schedules groups ''
screen "a group's year" groups '{"name": "hourly"}' planned_days '{"name": "hourly", "zone": "UTC", "from": "2030-01-01", "to": "2031-01-01"}'

# Each is read again after 5 seconds or 200 times its duration, as in wfctl/web/src/api.ts.
share=$(for operation in workflow_summaries health running me; do ask "$operation"; done |
    awk '{ share += $1 / ($1 > 25 ? 200 * $1 : 5000) } END { print 100 * share }')
report "an open overview's share of one core" "$share" % '<' 2

view() { report "$1" "$(for _ in {1..5}; do sql_cost 1000 "$2;"; done | median)" ms '<' 50; }
view "wf_stats of a small workflow" "select * from wf_stats where workflow = 'batch'"
view "wf_state_counts of a small workflow" "select * from wf_state_counts where workflow = 'chore'"
