#!/bin/bash
# An idle process that publishes counters is not woken, even while they are read. The kernel counts
# each thread's context switches, so a busy machine cannot add any to a thread that sleeps.
# shellcheck source=test/integration/top/common.sh
. "$(dirname "$0")/common.sh"

WATCH_SECONDS=12
idlers=()

# A line for each thread: its id, name and state, and how often it has gone to sleep.
threads() {
    local idler
    for idler in "${idlers[@]}"; do
        awk '$1 == "Name:" { name = $2 } $1 == "State:" { state = $2 } $1 == "Pid:" { id = $2 }
            $1 == "voluntary_ctxt_switches:" { print id, name, state, $2 }' "/proc/$idler"/task/*/status
    done
}

all_are_asleep() {
    before=$(threads)
    sleep 0.2
    [[ $(threads) == "$before" ]] && ! grep -v ' S ' <<<"$before"
}

test_no_thread_ever_wakes() {
    local mpool before after watch_ends
    mkdir -m 1777 "$scratch/ledgers" # so that no other test's process rings a doorbell
    for pin in "${pins[@]}"; do
        for mpool in rdma grdma; do
            start hold 2 "$pin-$mpool" "mpool=$mpool" "mpool_grdma_directory=$scratch/ledgers"
            shows "$pid" ".misses == 2 and .pools[0].mpool == \"$mpool\"" || return
            idlers+=("$pid")
        done
    done
    eventually all_are_asleep
    watch_ends=$((SECONDS + WATCH_SECONDS))
    while ((SECONDS < watch_ends)); do
        as_owner "$top" --json >/dev/null || return
        sleep 1
    done
    after=$(threads)
    diff <(echo "$before") <(echo "$after")
}

pins=(mlock)
if as_owner "$(stage contrib/tools/pingpong/pinpool-pingpong)" --mca pin uring --iterations 1 &>/dev/null; then
    pins+=(uring)
else
    skip_for_lack_of io_uring "an idle pool on io_uring"
fi
run_tests
