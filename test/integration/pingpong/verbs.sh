#!/bin/bash
# pinpool-pingpong on an RDMA device, unprivileged.
# shellcheck source=test/integration/pingpong/common.sh
source "$(dirname "$0")/common.sh"
require librdmacm is_built_with RDMACM
require libibverbs is_built_with VERBS

uses_rdma_by_default() {
    passes --size 1:2 --iterations 2 --late-peers 2
    holds '.late_peers_with_full_cache == 2' \
        '.setup | .pin == "verbs" and .transport == "rdma" and .device != null' \
        'all(.rows[]; .cached.hit_rate == 1 and .uncached.hit_rate == 0)'
}

check "RDMA by default, and late peers with a full cache" uses_rdma_by_default
check "24 buffers of 1 MiB under 8 MiB" evicts_and_stays_right verbs --iterations 4 --mode cached
check "churn" churn_passes verbs
check "churn fails without invalidation" churn_fails_without_invalidation verbs
check "8 MiB under 8 MiB" streams_8m_under_8m verbs
check "1 MiB under 64 KiB" bounces_1m_under_64k verbs
check "a limit of 0 is named" names_a_limit_of_0
check "a listener is killed" signal_listener verbs KILL 'peer has gone'
finish
