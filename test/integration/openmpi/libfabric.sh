#!/bin/bash
# A job on mtl ofi that runs out of objects, until the plug-in caps libfabric's cache.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

section="My job uses libfabric"

memlock=unlimited objects=90 ranks=3
check "90 objects and a late peer: the job hangs without the plug-in" \
    fails "$section" 60 16384 'after [1-9][0-9]{2,} refusals'
for pool in rdma grdma; do
    check "$pool: it finishes" finishes "$section" "$pool" 60 16384 \
        "libfabric's own cache served mtl ofi, with pinpool's beneath it\..* libfabric: set FI_MR_CACHE_MAX_COUNT=6 "
done
finish
