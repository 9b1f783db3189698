# shellcheck shell=bash
# The soak test: rounds of load and faults, each checked and then cleared away, which bounds the disk.

source tests/soak/server.sh
source tests/soak/clients.sh
source tests/soak/faults.sh
source tests/soak/verdict.sh

duration=${DURATION:-60}
seed=${SEED:-1}
[[ $duration =~ ^[1-9][0-9]{0,8}$ ]] || die "DURATION must be a positive number of seconds."
crashes=${CRASHES:-0}
[[ $crashes =~ ^(0|[1-9][0-9]{0,8})$ ]] || die "CRASHES must be a whole number."
[[ $seed =~ ^(0|[1-9][0-9]{0,8})$ ]] || die "SEED must be a whole number of at most nine digits."

longest_round=120
# A few seconds are enough, but the launcher may hold back for 30 after workers have been terminated.
longest_wait=180

# Usage: repeat_until_true <statement>
# Gives up in silence, since the checks that follow say what is left.
repeat_until_true() {
    local deadline=$((SECONDS + longest_wait))
    until [[ $(query "$1" 2>/dev/null) == t ]] || ((SECONDS >= deadline)); do
        sleep 0.2
    done
}

# Usage: run_round <number> <seconds>
run_round() {
    start_clients "$seed/$1"
    inject_faults "$2"
    stop_clients
    check always

    repeat_until_true "call soak.settle();"
    check always settled
    query "call soak.add_up();" || violation "the round could not be counted"
    check_log
    ((violations == 0)) || return 0

    repeat_until_true "call soak.clear();"
    check cleared
    check_log
}

# Needs $scratch and $bindir.
soak() {
    local rounds=$(((duration + longest_round - 1) / longest_round)) round
    RANDOM=$seed
    start_server
    for ((round = 1; (round <= rounds || $(crashes_so_far) < crashes) && violations == 0; round++)); do
        echo "Round $round, seed $seed, after $(crashes_so_far) crashes"
        run_round "$round" $((round <= rounds ? (duration + round - 1) / rounds : longest_round))
    done
    print_counts
    ((violations == 0)) || die "The soak test failed with SEED=$seed DURATION=$duration${CRASHES:+ CRASHES=$crashes}."
    echo "The soak test passed with SEED=$seed DURATION=$duration${CRASHES:+ CRASHES=$crashes}."
}
