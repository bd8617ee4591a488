#!/bin/bash
# What needs the Soft-RoCE guest: its kernel's io_uring, its two devices, and a cgroup.
# shellcheck source=test/integration/pingpong/common.sh
source "$(dirname "$0")/common.sh"
require "the Soft-RoCE guest" test -n "${PINPOOL_TEST_GUEST-}"

late_peers_under_an_object_limit() {
    local group=/sys/fs/cgroup/pingpong
    mkdir "$group" && echo 'rxe0 hca_object=60' >"$group/rdma.max" &&
        echo "$BASHPID" >"$group/cgroup.procs" || exit
    passes --size 8k --buffers 80 --iterations 40 --mode cached --late-peers 3
    holds '.setup.device == "rxe0" and .setup.limit_registrations < 60 and .total.evictions > 0' \
        '.late_peers_with_full_cache == 3'
}

pool_follows_the_connection() {
    one_side_is_refused verbs 192.0.2.2
    holds '.setup.device == "rxe1"'
}

if is_built_with URING; then
    check "uring: 24 buffers of 1 MiB under 8 MiB" evicts_and_stays_right uring --iterations 4 \
        --mode cached
else
    skip_for_lack_of liburing "uring"
fi
if is_built_with VERBS && is_built_with RDMACM; then
    check "late peers under hca_object=60" late_peers_under_an_object_limit
    check "the pool is on the connection's device" pool_follows_the_connection
else
    skip_for_lack_of librdmacm "verbs"
fi
finish
