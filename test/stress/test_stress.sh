#!/bin/bash
# The stress test, briefly: as built, and with assertions under each sanitizer.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

stress() {
    # Older sanitizers cannot cope with the address randomisation of newer kernels.
    local fixed_layout=(setarch -R)
    setarch -R true 2>/dev/null || fixed_layout=()
    "${fixed_layout[@]}" "$builddir/test/stress/$1" "${seconds:-2}" "mpool_grdma_directory=$scratch" "${@:2}"
}

sends_wrong_bytes() {
    STRESS_REPORTS_NOTHING=1 stress stress monitor=manual 2>&1 | grep 'wrong bytes) gave 1'
    ((PIPESTATUS[1] == 0))
}

# It ends at the first wrong byte, which usually takes well under a second.
notices_a_missing_report() {
    seconds=120 stress stress-mutant monitor=hooks 2>&1 | grep 'wrong bytes) gave 1'
    ((PIPESTATUS[1] == 0))
}

check_sanitized() {
    if [[ -x $builddir/test/stress/stress-$1 ]]; then
        check "stress under $1 ${*:2}" stress "stress-$1" "${@:2}"
    else
        skip_for_lack_of "the compiler's $1 runtime" "stress under $1 ${*:2}"
    fi
}

if ! "$builddir/contrib/tools/info/pinpool-info" --mca pin uring >/dev/null 2>&1; then
    skip_for_lack_of io_uring "stress"
    finish
fi
check "stress with default settings" stress stress
check "stress finds wrong bytes when nothing invalidates" sends_wrong_bytes
[[ -z ${PINPOOL_TEST_GUEST-} ]] || finish

if [[ -x $builddir/test/stress/stress-mutant ]]; then
    check "stress finds wrong bytes without the report after a discard" notices_a_missing_report
fi
check "stress with hooks alone, under rdma" stress stress monitor=hooks mpool=rdma
export TSAN_OPTIONS=halt_on_error=1
# The sanitizers' runtimes make system calls of their own, so the default would not cache.
check_sanitized ubsan monitor=hooks
check_sanitized asan monitor=manual
check_sanitized tsan monitor=manual
check_sanitized asan monitor=manual mpool_base_defer_unpin=true
check_sanitized tsan monitor=manual mpool_base_defer_unpin=true
finish
