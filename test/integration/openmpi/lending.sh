#!/bin/bash
# grdma beneath UCX: two pairs of ranks take turns, and each needs more than its share.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

# two_ranks_have CONDITION: the two with the fewest misses. Under pinpool-run a line names no rank.
two_ranks_have() {
    grep -o 'hits=.*' "$output" | sort -t= -k3n | sed -n 1,2p >"$scratch/fewest"
    ranks=2 output=$scratch/fewest each_rank . "$1"
}

# The first pair finds the room free, and registers each buffer once. The second pair must get that room
# from the first. Its two ranks may also take room from each other, since a rank that only hits looks idle.
# Slow messages make that happen more often. A rank gives up a quarter of a share each time, and after
# about eight times it no longer gives in (docs/budgets.md). So the looser bounds allow each rank of the
# second pair to register two shares more.

# A share is 17.5 MiB, and a rank's buffers are 20. Without lending there are 683 registrations.
lends_bytes() {
    goes_right "$1" "${on_ucx[@]}" --mca mpool_grdma_print_stats 1 --mca mpool_base_max_registered 80m \
        -- "$turns" 262144 80 4 &&
        two_ranks_have 'misses <= 90 && hits > 230' &&
        each_rank '^pinpool: .*hits=' 'peak_pinned_bytes > 20 << 20' && ((registrations <= 630))
}

# Without lending each rank misses 400 times or more.
lends_objects() {
    goes_right "$1" "${on_ucx[@]}" --mca mpool_grdma_print_stats 1 -- "$turns" 16384 70 30 &&
        two_ranks_have 'misses <= 105 && hits > 1900' &&
        each_rank '^pinpool: .*hits=' 'misses <= 220 && hits > 1850'
}

ranks=4
for how in grdma pinpool-run; do
    objects=max
    check "$how: bytes are lent" lends_bytes "$how"
    objects=300
    check "$how: so are objects under rdma.max, of which queues take a part" lends_objects "$how"
done
finish
