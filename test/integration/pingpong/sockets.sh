#!/bin/bash
# pinpool-pingpong on io_uring and mlock, unprivileged.
# shellcheck source=test/integration/pingpong/common.sh
source "$(dirname "$0")/common.sh"
require io_uring can_pin_with uring

sweeps_by_default() {
    memlock=$1
    gives 0 --mca pin ^verbs
    [[ $(grep -cE '^ +[0-9]+ [KM]iB .*% .*x ' "$out") == 11 ]] || fail "not 11 rows"
    says 'every byte was right' "$out"
}

modes_differ() {
    passes --mca pin uring --size 5:17 --iterations 10 --buffers 2
    holds '[.rows[].size] == [5, 10, 17] and .setup.transport == "io_uring"' \
        'all(.rows[].cached; .hit_rate == 1 and .hits == 40 and .iterations == 10)' \
        'all(.rows[].uncached; .hits == 0 and .misses == 40)' \
        'all(.rows[].copied; .hits + .misses == 0 and .verified_bytes > 0)' \
        'all(.rows[]; .gain * .uncached.bytes_per_second / .cached.bytes_per_second - 1
        | . < 0.001 and . > -0.001)'
    passes --mca pin uring --size 4k --iterations 10 --mode cached --mca mpi_leave_pinned 0
    holds '.setup.leave_pinned == false and .total.hits == 0 and .rows[0].gain == null'
}

pairs_share_the_budget() {
    local run=(--mca pin uring --mca mpool rdma --size 1m --iterations 3 --mode cached)
    passes "${run[@]}" --pairs 4
    holds ".setup.limit_bytes == 7 * $MIB / 8 and .rows[0].cached.iterations == 12" \
        ".total.verified_bytes == 4 * 8 * $MIB"
    passes "${run[@]}" --mca mpool_base_local_size 4
    holds ".setup.limit_bytes == 7 * $MIB / 4"
    OMPI_MCA_mpool_base_local_size=7 passes "${run[@]}"
    holds ".setup.limit_bytes == $MIB"
}

members_end_with_the_tool() {
    local members member deadline=$((SECONDS + 60))
    in_background run --mca pin uring --size 64k --iterations 1g
    await "$scratch/run.out" evictions
    read -ra members <"/proc/$pid/task/$pid/children"
    ((${#members[@]} == 2)) || fail "not two members"
    kill -KILL "$pid"
    for member in "${members[@]}"; do
        while [[ -e /proc/$member/exe ]]; do
            ((SECONDS < deadline)) || fail "process $member lives on"
            sleep 0.05
        done
    done
}

check "the default sweep, under 8 MiB" sweeps_by_default $((8 * MIB))
check "the default sweep, under 64 KiB" sweeps_by_default $((64 * KIB))
check "cached hits, uncached misses, and copied registers nothing" modes_differ
check "the local size follows --pairs, unless the user has set it" pairs_share_the_budget
export PINPOOL_MCA_mpi_leave_pinned=true # or mlock would keep nothing
for pin in uring mlock; do
    check "$pin: 24 buffers of 1 MiB under 8 MiB" evicts_and_stays_right $pin
    check "$pin: churn" churn_passes $pin
    check "$pin: 8 MiB under 8 MiB" streams_8m_under_8m $pin
    check "$pin: 1 MiB under 64 KiB" bounces_1m_under_64k $pin
    check "$pin: late peers" late_peers_meet_a_full_cache $pin
    check "$pin: over TCP, with one side refused" one_side_is_refused $pin
    check "$pin: a listener is killed" signal_listener $pin KILL 'peer has gone'
    check "$pin: a listener is stopped" signal_listener $pin STOP 'silent for 2 s' --timeout 2
done
unset PINPOOL_MCA_mpi_leave_pinned
check "a limit of 0 is named" names_a_limit_of_0 --mca pin ^verbs
check "churn of small messages" churn_passes uring 100
check "churn fails without invalidation" churn_fails_without_invalidation uring
check "also with small messages" churn_fails_without_invalidation uring 100
check "the responder is killed" signal_member uring KILL 0 'responder 1 .* died: Killed'
check "the initiator is killed" signal_member uring KILL 1 'initiator 1 .* died: Killed'
check "a late peer is killed as it waits" signal_member uring KILL 1 'late peer 1 .* died' \
    --late-peers 1
check "a late peer is stopped as it waits" signal_member uring STOP 1 'late peer 1 .* stopped' \
    --late-peers 1 --timeout 2
check "no member outlives the tool" members_end_with_the_tool
finish
