#!/bin/bash
# valgrind and LeakSanitizer find nothing in a program that uses the library.
# shellcheck source=test/integration/leaks/checkers.sh
source "$(dirname "$0")/checkers.sh"

notices_a_leak() {
    "$1" --leak
    (($? == found))
}

check_under() {
    check "$1 notices a leak" notices_a_leak "$2"
    check "$1 is clean by default" "$2" pin=^verbs
    check "$1 is clean on rdma and mlock" "$2" mpool=rdma pin=mlock mpi_leave_pinned=true
}

# valgrind takes libibverbs's list of devices for possibly lost, so verbs are left to the other.
if command -v valgrind >/dev/null; then
    check_under valgrind under_valgrind
else
    skip_for_lack_of valgrind valgrind
fi

if [[ -f $leak_sanitizer ]]; then
    check_under LeakSanitizer under_leak_sanitizer
else
    skip_for_lack_of "gcc's liblsan" LeakSanitizer
fi
finish
