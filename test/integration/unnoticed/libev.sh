#!/bin/bash
# libev has libevent's names, so a library that used libevent would call into libev.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

read -ra cc <<<"${CC:-cc}"

runs_beside_libev() {
    "${cc[@]}" -I"$srcdir/opal/include" -I"$builddir/opal/include" -o "$scratch/beside_libev" \
        "$srcdir/test/integration/unnoticed/beside_libev.c" -lev -L"$builddir/.libs" -lpinpool &&
        LD_LIBRARY_PATH=$builddir/.libs "$scratch/beside_libev" "$1"
}

if "${cc[@]}" -E -include ev.h - </dev/null >/dev/null 2>&1; then
    check "a program on libev opens a pool that does not cache" runs_beside_libev mpi_leave_pinned=0
    check "and one that does" runs_beside_libev mpi_leave_pinned=auto
else
    skip_for_lack_of libev "a program on libev"
fi
finish
