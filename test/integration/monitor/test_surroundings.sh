#!/bin/bash
# Other allocators, late loading, debugging tools and seccomp filters.
# shellcheck source=test/integration/monitor/common.sh
source "$(dirname "$0")/common.sh"

workload=$programs/workload
right='verdict: right'

# Have the allocators give memory back at once.
export MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0
export MIMALLOC_DECOMMIT_DELAY=0 MIMALLOC_SEGMENT_DECOMMIT_DELAY=0 MIMALLOC_PURGE_DELAY=0
export ASAN_OPTIONS=quarantine_size_mb=0:detect_leaks=0

# With manual, which hears of nothing, the command must go stale, or it proves nothing.
holds_under_each_setting() {
    prints "$right" -- under default "$@" && prints "$right" -- under hooks "$@" || return
    prints 'verdict: uncached' -- under none "$@" && prints 'verdict: stale' -- under manual "$@"
}

is_uncached_under_sanitizer() {
    prints 'hooks: .*sanitizer.*' 'verdict: uncached' -- setarch -R env LD_PRELOAD="$1" "$workload"
}

# with_library PREFIX DESCRIPTION FUNCTION: calls the function with the library's path.
with_library() {
    local path
    path=$(PATH=$PATH:/sbin ldconfig -p | awk -v name="$1.so." 'index($1, name) == 1 { print $NF }')
    if [[ $path ]]; then
        check "$2" "$3" "${path%%$'\n'*}"
    else
        skip_for_lack_of "$1" "$2"
    fi
}

holds_with_allocator() {
    holds_under_each_setting LD_PRELOAD="$1" "$workload"
}

says_once_that_nothing_is_cached() {
    [[ $("$programs/refuse" patching "$workload" 2>&1 | grep -c 'are not cached') == 1 ]]
}

# A container may refuse io_uring, and its default then pins by mlock.
pingpong_without_io_uring() {
    prints "$1" -- "$programs/refuse" io_uring \
        "$builddir/contrib/tools/pingpong/pinpool-pingpong" --mca pin ^verbs --size 256k --iterations 8 --churn "${@:2}"
}

with_inline_calls() {
    LD_PRELOAD=$MONITOR_MODULES/inline_calls.so "$@" 2>&1
}

reason='/.*/inline_calls.so can make mapping system calls without libc; .*PINPOOL_MCA_monitor=hooks'

require_pins "the monitors in other surroundings"
for allocator in libjemalloc libtcmalloc_minimal libmimalloc; do
    with_library "$allocator" "under $allocator" holds_with_allocator
done
check "loaded by dlopen, closed, and loaded again" \
    holds_under_each_setting "$programs/load_late" "$programs/.libs/late_workload.so"
with_library libasan "under ASan, nothing is cached" is_uncached_under_sanitizer
with_library libtsan "under TSan, nothing is cached" is_uncached_under_sanitizer
check "beside a library with its own system calls, nothing is cached and the log says why" \
    prints "pinpool.*registrations are not cached: $reason" 'verdict: uncached' -- \
    with_inline_calls "$workload"
check "pinpool-info gives the same reason" \
    prints " *monitor scan *not usable: $reason" -- \
    with_inline_calls "$builddir/contrib/tools/info/pinpool-info"
check "naming the hooks brings the hits back" prints "$right" -- with_inline_calls under hooks "$workload"

if in_guest; then
    echo "# valgrind hides the kernel, so it runs on the host only"
elif command -v valgrind >/dev/null; then
    check "under valgrind, nothing is cached and the hooks say why" \
        prints 'hooks: .*valgrind.*' 'verdict: uncached' -- \
        valgrind -q --error-exitcode=1 --undef-value-errors=no "$workload"
else
    skip_for_lack_of valgrind "under valgrind"
fi

if [[ -x $programs/refuse ]]; then
    check "where code cannot be patched, nothing is cached" \
        prints 'hooks: .*not allow.*' 'verdict: uncached' -- "$programs/refuse" patching "$workload"
    check "and the log says so, once" says_once_that_nothing_is_cached
    check "without io_uring, the ping-pong keeps no locks" pingpong_without_io_uring '.*leave_pinned off'
    check "unless it is asked to" pingpong_without_io_uring '.*leave_pinned on' --mca mpi_leave_pinned true
else
    skip_for_lack_of libseccomp "under seccomp filters"
fi
finish
