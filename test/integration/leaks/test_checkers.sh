#!/bin/bash
# valgrind and LeakSanitizer find nothing in a program that uses the library.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

exercise=test/integration/leaks/exercise
found=42

under_valgrind() {
    valgrind --quiet --error-exitcode="$found" --leak-check=full --show-leak-kinds=all \
        --errors-for-leak-kinds=definite,indirect,possible "$exercise" "$@"
}

under_leak_sanitizer() {
    LD_PRELOAD=$leak_sanitizer LSAN_OPTIONS=exitcode=$found "$exercise" "$@"
}

notices_a_leak() {
    "$1" --leak
    (($? == found))
}

check_under() {
    check "$1 notices a leak" notices_a_leak "$2"
    check "$1 is clean by default" "$2"
    check "$1 is clean on rdma and mlock" "$2" mpool=rdma pin=mlock
}

if command -v valgrind >/dev/null; then
    check_under valgrind under_valgrind
else
    skip_for_lack_of valgrind valgrind
fi

leak_sanitizer=$(gcc -print-file-name=liblsan.so 2>/dev/null)
if [[ -f $leak_sanitizer ]]; then
    check_under LeakSanitizer under_leak_sanitizer
else
    skip_for_lack_of "gcc's liblsan" LeakSanitizer
fi
finish
