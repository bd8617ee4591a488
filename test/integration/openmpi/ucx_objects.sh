#!/bin/bash
# A job on pml ucx that runs out of objects, until the plug-in caps UCX's cache.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

section="My job uses UCX"
objects=90 ranks=3

check "90 objects and a late peer: the job fails without the plug-in" \
    fails "$section" 60 16384 'after [1-9][0-9]* refusals'
for pool in rdma grdma; do
    check "$pool: it finishes" finishes "$section" "$pool" 60 16384 \
        "UCX's own cache served pml ucx, with pinpool's beneath it. UCX: set UCX_RCACHE_MAX_REGIONS=6 \(for the cgroup's rdma.max"
done
finish
