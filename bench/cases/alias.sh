# shellcheck shell=bash
# One event a transaction to a random one of 10,000 instances, by its alias against by its key.

round() {
    printf '%s\n' "\\set key $1 + random(1, 10000)" "select wf_send_event('parcel', :key, 'flip');" | pgbench_cost --time=2
}

pin_to_one_core
start_server off
run "select wf_define('{name: parcel, entry: {alias: wf.key::int + 10000}, initial: here,
                        states: {here: {on: {flip: there}}, there: {on: {flip: here}}}}');" \
    "call start_many('parcel', 1, 10000);" "vacuum analyze;"
compare round 0 10000
report_cost "an event by alias over one by key" 1.3
