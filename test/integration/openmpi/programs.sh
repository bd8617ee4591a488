#!/bin/bash
# Unmodified MPI programs through each component. libfabric's software providers pin nothing, so
# right data would not show a stale registration: the counters must.
# shellcheck source=test/integration/openmpi/jobs.sh
. "$(dirname "$0")/jobs.sh"

with_pool() {
    job --mca mpool "$pool" --mca "mpool_${pool}_print_stats" 1 "$@"
}

each_rank_printed_its_stats() {
    each_rank "$stats_line" 'hits > 0 && misses > 0' &&
        says '^pinpool: \[[^ ]+ rank 0\] .*hits=' && says '^pinpool: \[[^ ]+ rank 1\] .*hits=' &&
        never_says '^pinpool: .*(cannot|left to Open MPI)'
}

# A buffer is registered for sending and again, with more rights, for receiving.
test_pingpong() {
    check "$pool: the ping-pong runs" with_pool "$pingpong" --buffers 4 --iterations 20 \
        sendrecv onesided churn allocmem time
    check "$pool: send and receive miss once a buffer and direction" \
        each_rank '^sendrecv ' 'wrong == 0 && misses <= 8 && hits >= 32 && invalidations >= 4'
    check "$pool: put and get hit" each_rank '^onesided ' 'wrong == 0 && misses <= 8 && hits >= 36'
    check "$pool: every unmapped buffer is invalidated" \
        each_rank '^churn ' 'wrong == 0 && misses >= 20 && invalidations >= 20'
    check "$pool: MPI_Alloc_mem is ours, and its memory always hits" \
        each_rank '^allocmem ' 'wrong == 0 && allocations == 20 && misses == 1 && hits >= 40'
    check "$pool: the benchmark's pattern is timed" each_rank '^time ' 'wrong == 0 && round_trip_ns > 0'
    check "$pool: each rank prints its statistics" each_rank_printed_its_stats
}

# Threads break Open MPI with the stock cache too: 5.0.7 hangs over the shm provider, and on a busy
# machine 4.1.4's ob1 now and then crashes, or spins in its list of posted receives, over the sockets
# provider. That has been seen only while the provider has a progress thread of its own.
threads_share_a_small_cache() {
    use_provider sockets lo
    with_pool --mca btl_ofi_progress_mode manual --mca "mpool_${pool}_rcache_size_limit" 2m \
        "$pingpong" --buffers 12 threads &&
        each_rank '^threads ' \
            'wrong == 0 && hits > 0 && evictions > 0 && invalidations > 0 && refusals == 0'
}

# NetPIPE prints a line in pieces, and the other rank's statistics could land between them.
netpipe_finds_every_byte_right() {
    with_pool bash -o pipefail -c '"$@" 2>&1 | grep --line-buffered ""' bash \
        "$netpipe" -i -l 16384 -u 1048576 -n 3 -o /dev/null &&
        says '1048576 bytes.*Integrity check passed' && never_says 'check failed' &&
        each_rank "$stats_line" 'hits > 0 && invalidations > 0'
}

mpi4py_passes() {
    with_pool "$python" -m mpi4py "$srcdir/test/integration/openmpi/exchange.py" &&
        each_rank '^verified ' 'messages == 24' &&
        each_rank "$stats_line" 'hits >= 16 && invalidations >= 6'
}

netpipe=$(command -v NPopenmpi)
python=
for candidate in /usr/bin/python3 python3; do
    "$candidate" -c 'import mpi4py' 2>/dev/null && python=$candidate && break
done

for pool in rdma grdma; do
    test_pingpong
    check "$pool: MPI_THREAD_MULTIPLE with evictions" threads_share_a_small_cache
    if [[ $netpipe ]]; then
        check "$pool: NetPIPE's integrity mode" netpipe_finds_every_byte_right
    else
        skip_for_lack_of NetPIPE "$pool: NetPIPE's integrity mode"
    fi
    if [[ $python ]]; then
        check "$pool: mpi4py" mpi4py_passes
    else
        skip_for_lack_of mpi4py "$pool: mpi4py"
    fi
done
finish
