#!/bin/bash
# A job on pml ucx that meets the locked-memory limit, until the plug-in caps UCX's cache.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

section="My job uses UCX"
memlock=$((16 << 20))

check "16 MiB of locked memory: the job fails without the plug-in" \
    fails "$section" 64 262144 'ibv_reg_mr.* failed: Cannot allocate memory'
for pool in rdma grdma; do
    check "$pool: it finishes" finishes "$section" "$pool" 64 262144 \
        "UCX's own cache served pml ucx, with pinpool's beneath it. UCX: set UCX_RCACHE_MAX_SIZE=3670016 \(for RLIMIT_MEMLOCK\)"
done
finish
