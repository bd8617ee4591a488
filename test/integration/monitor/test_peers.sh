#!/bin/bash
# With Open MPI's, UCX's or libfabric's hooks in the process, in any order, the default still caches
# and nobody misses a release.
# shellcheck source=test/integration/monitor/common.sh
source "$(dirname "$0")/common.sh"

export UCX_MEM_BISTRO_GRACE_DURATION=0us UCX_WARN_UNUSED_ENV_VARS=n

# all_is_seen STEP...
all_is_seen() {
    prints 'hooks: active' 'scan: active' 'brk|right|.*' 'MADV_DONTNEED|right|.*' -- \
        "$programs/peers" "$@" forms && ! grep -E '[|](stale|broken)[|]' "$scratch/printed"
}

heard() {
    sed -n 's/|.*|heard$//p' "$scratch/printed" | sort
}

# The peer must hear all that it hears when we have no hooks.
shares_with() {
    local peer=$1 order
    prints 'munmap of one page|.*|heard' -- under none "$programs/peers" "$peer" pool forms || return
    heard >"$scratch/alone"
    for order in "$peer pool" "pool $peer"; do
        # shellcheck disable=SC2086
        all_is_seen $order && ! heard | comm -13 - "$scratch/alone" | grep . || return
    done
}

require_pins "sharing a process with other hooks"
if is_installed libopen-pal.so; then
    check "Open MPI's hooks, before and after ours" shares_with ompi
    check "Open MPI takes back hooks that came before ours" all_is_seen ompi pool no-ompi
else
    skip_for_lack_of "Open MPI" "Open MPI's hooks"
fi
if is_installed libucs.so.0; then
    check "UCX's hooks, before and after ours" shares_with ucx
else
    skip_for_lack_of UCX "UCX's hooks"
fi
if ! is_installed libopen-pal.so || ! is_installed libucs.so.0; then
    :
elif ! in_guest; then
    for order in "ompi ucx pool" "ompi pool ucx" "ucx ompi pool" "ucx pool ompi" "pool ompi ucx" \
        "pool ucx ompi"; do
        # shellcheck disable=SC2086
        check "in the order $order" all_is_seen $order
    done
elif [[ -e $MONITOR_MODULES/fabric.so ]]; then
    for order in "fabric pool" "pool fabric" "ucx pool fabric ompi" "ompi fabric ucx pool"; do
        # shellcheck disable=SC2086
        check "in the order $order" all_is_seen $order
    done
else
    skip_for_lack_of libfabric "libfabric's hooks"
fi
finish
