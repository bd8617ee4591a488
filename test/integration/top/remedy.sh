#!/bin/bash
# The limit that pinpool-top suggests ends the evictions of a thrashing ping-pong.
# shellcheck source=test/integration/top/common.sh
. "$(dirname "$0")/common.sh"

pingpong=("$(stage contrib/tools/pingpong/pinpool-pingpong)" --size 64k --buffers 12 --mode cached)

# Both of its processes have been round their buffers many times.
has_remedy() {
    as_owner "$top" --json | jq -er --argjson uid "$test_uid" '
        [.processes[] | select(.uid == $uid and (.command | startswith("pinpool-ping"))) | .pools[0]?] |
        select(length == 2 and all(.evictions > 200 and .remedy)) | .[0].remedy |
        "\(.suggested) \(.ceiling)"' >"$scratch/remedy"
}

is_gone() {
    as_owner "$top" --json | jq -e --argjson uid "$test_uid" 'all(.processes[]; .uid != $uid or
        (.command | startswith("pinpool-ping") | not))'
}

# thrash CEILING ARGUMENT...: sets $suggested.
thrash() {
    local ceiling
    in_background "${pingpong[@]}" --iterations 100000000 "${@:2}"
    eventually has_remedy
    end_jobs
    eventually is_gone
    read -r suggested ceiling <"$scratch/remedy"
    echo "raise $ceiling to $suggested"
    [[ $ceiling == "$1" ]] || fail "it blames $ceiling"
}

never_evicts() {
    run 0 as_owner "${pingpong[@]}" --iterations 200 --json "$@"
    jq -e '.total.evictions == 0 and .total.hits > 0' <<<"$report"
}

# Each process needs 1.5 MiB, and a page more for each buffer that is not aligned.
test_a_size_limit() {
    local run=(--mca pin mlock --mca mpool rdma --mca mpool_rdma_rcache_size_limit)
    thrash mpool_rdma_rcache_size_limit "${run[@]}" 512k
    ((suggested <= 3 << 20)) || fail "that is over twice the need"
    never_evicts "${run[@]}" "$suggested"
}

test_a_count_limit() {
    local run=(--mca pin mlock --mca mpool rdma --mca mpool_rdma_rcache_count_limit)
    thrash mpool_rdma_rcache_count_limit "${run[@]}" 8
    never_evicts "${run[@]}" "$suggested"
}

# The two processes share this limit, and keep an eighth of it in reserve.
test_the_locked_memory_limit_under_io_uring() {
    memlock=$((2 << 20))
    thrash RLIMIT_MEMLOCK --mca pin uring --mca mpool grdma
    memlock=$suggested
    never_evicts --mca pin uring --mca mpool grdma
}

if ! as_owner "${pingpong[@]}" --mca pin uring --iterations 1 &>/dev/null; then
    skip_for_lack_of io_uring "the ping-pong's limits"
    finish
fi
run_tests
