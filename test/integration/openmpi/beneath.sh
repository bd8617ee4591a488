#!/bin/bash
# Beneath UCX: keys that it revokes, a job without a limit, and one that cannot be reached.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

revoked_key_dies() {
    job_with "$1" --mca pml ob1 --mca mpool_rdma_print_stats 1 -- "$revoke" &&
        says '^pinned before=1 after=0$' && each_rank ' hits=' 'misses > 0 && uncached_unwatched == 0'
}

# Each rank registers four buffers, and some of UCX's own.
is_only_counted() {
    goes_right rdma "${on_ucx[@]}" --mca mpool_rdma_print_stats 1 -- "$turns" 16384 4 3 &&
        each_rank "own cache served pml ucx. UCX: set nothing, as no limit" 1 &&
        each_rank ' hits=' 'hits == 0 && misses > 4 && peak_pinned_bytes > 4 * 16384' &&
        (($(grep -o ' misses=[0-9]*' "$output" | awk -F= '{ sum += $2 } END { print sum }') == registrations))
}

is_still_capped_without_the_preload() {
    mv "$scratch/staged/pinpool-preload.so" "$scratch"
    late_peer_job "My job uses UCX" rdma 64 262144 && each_rank '^finished ' 'wrong == 0' &&
        has_lines 1 'cannot get beneath UCX and libfabric.*pinpool-preload.so'
}

if [[ -x $builddir/test/integration/openmpi/revoke ]]; then
    revoke=$(stage test/integration/openmpi/revoke) ranks=1 memlock=$((192 << 20))
    for how in rdma pinpool-run; do
        check "$how: a key that UCX revokes dies" revoked_key_dies "$how"
    done
else
    skip_for_lack_of "UCX's headers" "a key that UCX revokes dies"
fi
ranks=2 memlock=unlimited
check "without a limit, every registration is counted and none is kept" is_only_counted
memlock=$((16 << 20))
check "a plug-in that cannot get beneath says so once, and the job runs" \
    is_still_capped_without_the_preload
finish
