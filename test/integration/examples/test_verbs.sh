#!/bin/bash
# The example that needs an RDMA device.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

# all_arrive MEMLOCK_BYTES
all_arrive() {
    unprivileged "$1" "$verbs_write" | tee "$scratch/out" &&
        (($(grep -c ': intact$' "$scratch/out") == 6))
}

verbs_write=$(stage contrib/examples/verbs_write)
check "verbs_write's messages arrive" all_arrive $((8 << 20))
check "also those that are more than it may pin" all_arrive $((512 << 10))
finish
