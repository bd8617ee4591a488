#!/bin/bash
# Calls among the library's folders run one way: none goes up the layers.
# It reads the objects, so run it in the build directory after make.
# shellcheck source=test/lint/sources.sh
source "$(dirname "$0")/sources.sh"
lint=$PWD/test/lint

# object_symbols BUILD-DIRECTORY. Objects that outlived their source are passed over.
object_symbols() {
    local source object objects=()
    while read -r source; do
        object=${source%/*}/.libs/libinternal_la-${source##*/}
        [[ -f $1/${object%.c}.o ]] && objects+=("${object%.c}.o")
    done < <(find opal mca -name '*.c')
    (cd "$1" && readelf -sW "${objects[@]}") | awk '
        $1 == "File:" { file = $2; sub(/\.libs\/libinternal_la-/, "", file); sub(/o$/, "c", file) }
        $5 == "GLOBAL" || $5 == "WEAK" { print ($(NF - 1) == "UND" ? "uses" : "defines"), file, $NF }'
}

# calls_run_one_way BUILD-DIRECTORY, for the sources in the current directory.
calls_run_one_way() {
    {
        object_symbols "$1" &&
            find opal mca -name '*.[ch]' -exec awk -f "$lint/inlines.awk" {} +
    } | awk -f "$lint/layers.awk" -f "$lint/calls.awk"
}

# plant FILE NAME [CALLEE]: a function for a small tree on which the check itself is tried.
plant() {
    local qualifiers='' object=${1%/*}/.libs/libinternal_la-${1##*/}
    [[ $1 == *.h ]] && qualifiers='static inline '
    mkdir -p "${1%/*}/.libs" opal
    printf 'void %s(void);\n%svoid %s(void)\n{\n    %s();\n}\n' \
        "${3:-abort}" "$qualifiers" "$2" "${3:-abort}" >>"$1"
    [[ $1 == *.h ]] || "${cc[@]}" -c "$1" -o "${object%.c}.o"
}

# finds FAULT PLANT-ARGUMENTS...: a sound tree passes, and fails so with that function added.
finds() {
    cd "$(mktemp -d -p "$scratch")" &&
        plant mca/rcache/top.c pp_top pp_middle &&
        plant mca/rcache/middle.c pp_middle pp_bottom &&
        plant mca/rcache/bottom.c pp_bottom &&
        calls_run_one_way . &&
        plant "${@:2}" &&
        ! calls_run_one_way . >faults &&
        grep -F -- "$1" faults
}

read -ra cc <<<"${CC:-cc}"
check "a planted call upward is found" \
    finds "up.c calls pp_top in mca/rcache/top.c: a higher layer" mca/pin/base/up.c pp_up pp_top
check "so is one in an inline function" \
    finds "up.h calls pp_top in mca/rcache/top.c: a higher layer" mca/pin/base/up.h pp_up pp_top
check "the library's calls run one way" calls_run_one_way "$builddir"
finish
