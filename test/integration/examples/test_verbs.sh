#!/bin/bash
# The example that needs an RDMA device.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

# all_arrive MEMLOCK_BYTES HOW_THE_LARGEST_GOES
all_arrive() {
    unprivileged "$1" "$verbs_write" | tee "$scratch/out" &&
        (($(grep -c ': intact$' "$scratch/out") == 6)) &&
        grep -q '^1024 bytes written directly' "$scratch/out" &&
        grep -q "^1048576 bytes $2" "$scratch/out"
}

verbs_write=$(stage contrib/examples/verbs_write)
check "verbs_write writes directly" all_arrive $((8 << 20)) 'written directly'
check "verbs_write copies what it cannot pin" all_arrive $((512 << 10)) copied
finish
