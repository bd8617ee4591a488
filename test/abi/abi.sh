#!/bin/bash
# Compares the ABI with the baseline, so that no change is made by accident. With --refresh, it
# stores the ABI as the new baseline.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

baseline=$srcdir/test/abi/baseline
include=$srcdir/opal/include
library=$builddir/.libs/libpinpool.so
read -ra cc <<<"${CC:-cc}"

# Other compilers and versions of libabigail describe one ABI in other words.
is_like_the_baseline() {
    [[ $("${cc[@]}" -dumpmachine) == x86_64-* && $("${cc[@]}" -dumpversion) == 12 ]] &&
        [[ $(abidw --version 2>&1) == *" 2.2."* ]] &&
        [[ $(readelf -S "$library") == *.debug_info* ]] &&
        grep -q 'X(pin, uring).*X(pin, verbs)' "$builddir/pinpool_config.h"
}

# describe LIBRARY: its public types and calls, with nothing of this machine or of the code behind.
describe() {
    printf '%s\n' '[suppress_type]' 'name_regexp = ^(ibv_|io_uring)' 'drop = yes' >"$scratch/foreign"
    abidw --suppressions "$scratch/foreign" \
        --headers-dir "$include" --drop-private-types --exported-interfaces-only \
        --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs --short-locs \
        --no-parameter-names --type-id-style hash "$1"
}

constants() {
    "${cc[@]}" -I"$include" -dM -E "$srcdir/test/abi/components.c" |
        grep -E '^#define PINPOOL_[A-Z_]+ .' | grep -v PINPOOL_VERSION_ | LC_ALL=C sort
}

# describe_all DIRECTORY
describe_all() {
    "${cc[@]}" -g -shared -fPIC -I"$include" "$srcdir/test/abi/components.c" \
        -o "$scratch/components.so" &&
        describe "$library" >"$1/calls.abi" &&
        describe "$scratch/components.so" >"$1/components.abi" &&
        constants >"$1/constants.txt"
}

# same TOOL FILE
same() {
    "$1" "$baseline/$2" "$scratch/$2" && return
    echo "If this change is meant, see \"Keeping the ABI\" in docs/development.md."
    return 1
}

if ! is_like_the_baseline; then
    [[ ${1-} != --refresh ]] || { echo "This build is not like the baseline's." >&2; exit 1; }
    skip_for_lack_of "libabigail 2.2, and a full build by gcc 12 -g on x86-64" "the ABI is unchanged"
    finish
    exit
fi
if [[ ${1-} == --refresh ]]; then
    describe_all "$baseline"
    exit
fi
check "the ABI can be read" describe_all "$scratch"
check "the calls and their types are unchanged" same abidiff calls.abi
check "the components' structs are unchanged" same abidiff components.abi
check "the constants are unchanged" same diff constants.txt
finish
