#!/bin/bash
# With an RDMA device, libibverbs and hwloc's search for the device join in.
# shellcheck source=test/integration/leaks/checkers.sh
source "$(dirname "$0")/checkers.sh"

if [[ -f $leak_sanitizer ]]; then
    check "LeakSanitizer is clean on verbs" under_leak_sanitizer pin=verbs
else
    skip_for_lack_of "gcc's liblsan" LeakSanitizer
fi
finish
