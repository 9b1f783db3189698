# shellcheck shell=bash
# How long after another connection's commit wf_wait returns, with the library preloaded.

start_server on
run "select wf_define('{name: request, initial: open, states: {open: {on: {answer: {target: answered,
                        actions: {set: {at: clock_timestamp()}}}}}, answered: {}}}');" \
    "call start_many('request', 1, 101);" "create table delay (ms float8);"
run "do \$\$ declare seen timestamptz; begin for key in 1..101 loop
         perform wf_wait('request', key, '{answered}');
         seen := clock_timestamp();
         insert into delay values (1000 * extract(epoch from seen - (wf_get('request', key)->'data'->>'at')::timestamptz));
     end loop; end \$\$;" &
waiter=$!
run "do \$\$ begin for key in 1..101 loop
         perform pg_sleep(0.02 + random() * 0.05);
         perform wf_send_event('request', key, 'answer');
         commit;
     end loop; end \$\$;"
wait "$waiter"
report "median delay, from the step's action" "$(query "select ms from delay;" | median)" ms '<' 10 \
    "worst of 101: $(query "select round(max(ms)::numeric, 1) from delay;") ms"
