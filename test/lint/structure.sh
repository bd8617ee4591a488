#!/bin/bash
# The layers, the symbols and the public headers.
# shellcheck source=test/lint/sources.sh
source "$(dirname "$0")/sources.sh"

includes_run_one_way() {
    grep -rE --include='*.[ch]' '^#include "' opal mca |
        awk -F '[:"]' -f test/lint/layers.awk -f test/lint/includes.awk
}

# Open MPI's headers start with opal/ too, so a private header is one that exists in this tree.
plugin_includes_public_headers_only() {
    local file header seen=0 faults=0
    while IFS=':<>"' read -r file _ header _; do
        seen=$((seen + 1))
        if [[ $header == *..* || (-f $header && $header != contrib/openmpi/* && $header != contrib/caps/* &&
            $header != contrib/tools/run/attach.h) ]]; then
            echo "$file includes $header"
            faults=$((faults + 1))
        fi
    done < <(grep -rE --include='*.[ch]' '^# *include' contrib/openmpi contrib/caps)
    ((seen && !faults))
}

exports_only_its_own() {
    nm -D --defined-only "$builddir/.libs/libpinpool.so" >"$scratch/exports" &&
        grep -q ' pinpool_last_error@@PINPOOL_' "$scratch/exports" &&
        ! grep -vE ' (pinpool_[a-z0-9_]+@@)?PINPOOL_[0-9.]+$' "$scratch/exports"
}

# The version script hides a call that was not added to it.
exports_every_public_call() {
    ! comm -23 <(public_calls "$builddir/.libs/libinternal.a") \
        <(public_calls "$builddir/.libs/libpinpool.so") | grep .
}

public_calls() {
    readelf -sW "$1" | awk '$4 == "FUNC" && $5 == "GLOBAL" && $6 == "DEFAULT" && $7 != "UND" {
        sub(/@.*/, "", $8); print $8 }' | sort -u
}

shares_no_prefix_with_open_mpi() {
    nm --defined-only "$builddir/.libs/libpinpool.so" >"$scratch/symbols" &&
        grep -q ' pp_' "$scratch/symbols" && ! grep -E ' (opal|ompi|mca)_' "$scratch/symbols"
}

# headers_compile COMPILER FLAGS...: each alone, and twice over.
headers_compile() {
    local header
    for header in opal/include/pinpool.h opal/include/pinpool/*.h; do
        printf '#include <%s>\n' "${header#opal/include/}"{,} |
            "$@" -pedantic -Wall -Wextra -Werror -Iopal/include -fsyntax-only - || return
    done
}

read -ra cc <<<"${CC:-cc}"
check "includes run one way" includes_run_one_way
check "the plug-in includes public headers only" plugin_includes_public_headers_only
check "only pinpool_* is exported, each with a version" exports_only_its_own
check "every public call is exported" exports_every_public_call
check "no symbol starts with opal_, ompi_ or mca_" shares_no_prefix_with_open_mpi
check "the headers compile as C99" headers_compile "${cc[@]}" -x c -std=c99
if command -v c++ >/dev/null; then
    check "the headers compile as C++" headers_compile c++ -x c++ -std=c++11
else
    skip_for_lack_of "a C++ compiler" "the headers compile as C++"
fi
finish
