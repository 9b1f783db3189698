# shellcheck shell=bash
# wfctl connect at a concurrency of 64, against a local service that takes 50 ms. Its commits wait for the disk.

wfctl=$(scripts/wfctl.sh release)
start_server off
run "select wf_define('{name: call, initial: a, states: {b: {type: final},
        a: {task: {http: {connection: service, body: {opened: \"extract(epoch from clock_timestamp())\"}}}, on_done: b}}}');"

# It answers with how long after its task was opened the request has come.
coproc service {
    exec node -e 'const server = require("http").createServer(async (request, response) => {
        const waited = Date.now() - 1000 * JSON.parse(Buffer.concat(await request.toArray())).opened;
        setTimeout(() => response.end(JSON.stringify({ waited })), 50);
    }).listen(0, "127.0.0.1", () => console.log(String(server.address().port)))'
}
read -r port <&"${service[0]}"
echo "http: {service: {url: 'http://127.0.0.1:$port', workflows: call, concurrency: 64}}" >"${scratch?}/bench/connectors.yaml"

run "call start_many('call', 1, 20000);" "vacuum analyze;"
"$wfctl" connect --config "$scratch/bench/connectors.yaml" >/dev/null &
connector=$!
# shellcheck disable=SC2064
trap "kill $connector ${service_PID?}" EXIT
wait_until "not exists (select from wf_instance_ids('call', 'unfinished', max_rows => 1))"
rate=$(query "select count(*) / extract(epoch from max(closed_at) - min(closed_at)) from wf_task_log where status = 'completed';")
report "of what 64 at once allow" "$(awk "BEGIN { print 100 * $rate / 1280 }")" % '>=' 80 "${rate%.*} tasks a second"
report "its peak of resident memory" "$(awk '/^VmHWM:/ { print $2 / 1024 }' "/proc/$connector/status")" MB '<' 50

run "do \$\$ begin for n in 1..101 loop perform wf_start('call', 'idle' || n); commit; perform pg_sleep(0.1 + random() / 10); commit; end loop; end \$\$;"
waits=$(query "select result->'body'->'waited' from wf_task_log where key like 'idle%';")
report "an idle task is sent after" "$(median <<<"$waits")" ms '<' 50 "at most $(sort -g <<<"$waits" | tail -n 1 | cut -d. -f1)"
