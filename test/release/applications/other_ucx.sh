#!/bin/bash
# Jobs in the guest on the UCX of $UCX_PREFIX, in place of the system's.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/../../integration/openmpi/softroce.sh"

cp revoke "$scratch/staged"
environment=(-x "LD_LIBRARY_PATH=$scratch/staged:${UCX_PREFIX:?}/lib")
on_ucx+=("${environment[@]}")

uses_that_ucx() {
    job "${environment[@]}" ldd "$scratch/staged/revoke" && says "libucp.* => $UCX_PREFIX/"
}

# UCX 1.14 and 1.15 keep these in a second cache.
frees_its_windows() {
    OMPI_MCA_osc=ucx goes_right "$1" "${on_ucx[@]}" -- "$turns" 1048576 24 1 windows
}

# From UCX 1.16 on, also on Soft-RoCE.
revoked_key_dies() {
    ranks=1 memlock=$((192 << 20)) job_with "$1" "${environment[@]}" --mca pml ob1 \
        --mca mpool_rdma_print_stats 1 -- "$scratch/staged/revoke" && says '^pinned before=1 after=0$' &&
        says ' hits=.* uncached_unwatched=0 '
}

check "the jobs find that UCX" uses_that_ucx
memlock=$((32 << 20))
check "11 MiB of 32" registers_as_on_stock "${on_ucx[@]}" -- "$turns" 262144 32 5
memlock=$((16 << 20))
for how in rdma pinpool-run; do
    check "$how: 16 MiB of buffers under as much" \
        goes_right "$how" "${on_ucx[@]}" -- "$late_peer" 64 262144
    check "$how: 24 windows of 1 MiB in turn" frees_its_windows "$how"
    grep -qE 'UCP_API_MINOR +1[0-5]$' "$UCX_PREFIX/include/ucp/api/ucp_version.h" ||
        check "$how: a key that UCX revokes dies" revoked_key_dies "$how"
done
finish
