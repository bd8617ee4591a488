#!/bin/bash
# grdma beneath UCX: two pairs of ranks take turns, and each needs more than its share.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

lends_bytes() {
    goes_right "$1" "${on_ucx[@]}" --mca mpool_base_max_registered 80m -- "$turns" 262144 80 4 &&
        ((registrations <= 400))
}

lends_objects() {
    goes_right "$1" "${on_ucx[@]}" --mca mpool_grdma_print_stats 1 -- "$turns" 16384 70 30 &&
        each_rank '^pinpool: .*hits=' 'misses <= 105 && hits > 1900'
}

ranks=4
for how in grdma pinpool-run; do
    objects=max
    check "$how: bytes are lent" lends_bytes "$how"
    objects=300
    check "$how: so are objects under rdma.max, of which queues take a part" lends_objects "$how"
done
finish
