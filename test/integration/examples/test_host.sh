#!/bin/bash
# The examples that need no RDMA device.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

own_device_hits_and_evicts() {
    contrib/examples/own_device | tee "$scratch/out" &&
        grep -qx 'buffer 5 has key 1' "$scratch/out" && grep -qx '6 hits, 2 evictions' "$scratch/out"
}

# uring_cat_copies MEMLOCK_BYTES STATISTICS
uring_cat_copies() {
    unprivileged "$1" env PINPOOL_MCA_mpool=rdma PINPOOL_MCA_mpool_rdma_print_stats=1 "$uring_cat" \
        <"$scratch/original" 2>"$scratch/log" | cat >"$scratch/copy"
    cat "$scratch/log"
    cmp "$scratch/original" "$scratch/copy" && grep -q "$2" "$scratch/log"
}

check "own_device hits and evicts" own_device_hits_and_evicts

head -c 3000001 /dev/urandom >"$scratch/original"
if [[ -x contrib/examples/uring_cat ]] && contrib/examples/uring_cat </dev/null; then
    uring_cat=$(stage contrib/examples/uring_cat)
    check "uring_cat pins once" uring_cat_copies $((4 << 20)) 'hits=[1-9][0-9]* misses=1 '
    check "uring_cat works when it cannot pin" uring_cat_copies $((64 << 10)) RLIMIT_MEMLOCK
else
    skip_for_lack_of io_uring uring_cat
fi
finish
