#!/bin/bash
# Beneath UCX: a job without a limit, one that also uses verbs itself, and one that cannot be reached.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

# Each rank registers four buffers, and some of UCX's own.
is_only_counted() {
    goes_right rdma "${on_ucx[@]}" --mca mpool_rdma_print_stats 1 -- "$turns" 16384 4 3 &&
        each_rank "own cache served pml ucx. UCX: set nothing, as no limit" 1 &&
        each_rank ' hits=' 'hits == 0 && misses > 4 && peak_pinned_bytes > 4 * 16384' &&
        (($(grep -o ' misses=[0-9]*' "$output" | awk -F= '{ sum += $2 } END { print sum }') == registrations))
}

makes_room_for_the_programs_own_region() {
    goes_right rdma "${on_ucx[@]}" --mca mpool_rdma_print_stats 1 -- \
        "$(stage test/integration/openmpi/beside_verbs)" &&
        each_rank ' hits=' 'peak_pinned_bytes > 24 << 20 && evictions > 0'
}

is_still_capped_without_the_preload() {
    mv "$scratch/staged/pinpool-preload.so" "$scratch"
    late_peer_job "My job uses UCX" rdma 64 262144 && each_rank '^finished ' 'wrong == 0' &&
        has_lines 1 'cannot get beneath UCX and libfabric.*pinpool-preload.so'
}

check "without a limit, every registration is counted and none is kept" is_only_counted
memlock=$((32 << 20))
check "what is kept beneath gives way to the program's own region" makes_room_for_the_programs_own_region
memlock=$((16 << 20))
check "a plug-in that cannot get beneath says so once, and the job runs" \
    is_still_capped_without_the_preload
finish
