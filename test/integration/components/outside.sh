#!/bin/bash
# The example component, built against installed headers alone, and broken copies of it.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

open_pool=$builddir/test/integration/components/open_pool
info=$builddir/contrib/tools/info/pinpool-info
good=$scratch/good
read -ra cc <<<"${CC:-cc}"

install_headers() {
    make -s -C "$builddir" -o Makefile includedir="$scratch/include" \
        install-includeHEADERS install-pkgincludeHEADERS
}

# build DIRECTORY [SED-SCRIPT]
build() {
    mkdir -p "$1" && sed "${2-}" "$srcdir/contrib/examples/component/prefault.c" |
        "${cc[@]}" -shared -fPIC -fvisibility=hidden -Wall -Wextra -Werror -Wl,--no-undefined \
            -I"$scratch/include" -x c - -o "$1/pinpool_pin_prefault.so"
}

builds() {
    install_headers && build "$good"
}

# says PATTERN COMMAND...
says() {
    "${@:2}" 2>&1 | tee "$scratch/said"
    grep -q -- "$1" "$scratch/said"
}

is_not_chosen_unasked() {
    says "registered with" "$open_pool" "component_path=$good" && ! grep prefault "$scratch/said"
}

# is_refused REASON SED-SCRIPT: fatal only to those who select it, and its parameters stay harmless.
is_refused() {
    build "$scratch/bad" "$2" &&
        says "failed: .*pinpool_pin_prefault.so.*$1" \
            "$open_pool" "component_path=$scratch/bad" pin=prefault &&
        says "registered with pin mlock" \
            "$open_pool" "component_path=$scratch/bad" pin=prefault,mlock pin_prefault_max_length=1m &&
        grep -q "^pinpool: .*$1" "$scratch/said" && ! grep unknown "$scratch/said"
}

junk_is_refused() {
    mkdir "$scratch/junk" && echo junk >"$scratch/junk/pinpool_pin_junk.so" &&
        says "failed: .*junk is refused" "$open_pool" "component_path=$scratch/junk" pin=junk
}

cannot_replace_a_built_in() {
    build "$scratch/twin" s/prefault/mlock/g &&
        mv "$scratch"/twin/pinpool_pin_{prefault,mlock}.so &&
        says "already is a pin component mlock" "$open_pool" "component_path=$scratch/twin"
}

info_shows_it() {
    says pinpool_pin_prefault.so "$info" --mca component_path "$good" &&
        says pin_prefault_max_length "$info" --mca component_path "$good" --param pin prefault
}

# Set-group-ID to another group is the least that makes the kernel call a program privileged.
make_privileged_copy() {
    local group=$test_uid
    ((EUID == 0)) || group=$(id -G | tr ' ' '\n' | grep -vxm1 "$(id -g)") || return
    cp "$open_pool" "$scratch/privileged" && chgrp "$group" "$scratch/privileged" &&
        chmod g+s "$scratch/privileged" && says '^privileged' "$scratch/privileged"
}

privileged_ignores_outside_settings() {
    export HOME=$scratch PINPOOL_MCA_pin=bad OMPI_MCA_mpi_leave_pinned=bad
    mkdir "$HOME/.pinpool" && echo "mpool = bad" >"$HOME/.pinpool/mca-params.conf" &&
        says "failed" "$open_pool" &&
        says "registered with" "$scratch/privileged" "param_files=$HOME/.pinpool/mca-params.conf"
}

privileged_loads_nothing() {
    PINPOOL_MCA_component_path=$good says 'no component "prefault"' \
        "$scratch/privileged" "component_path=$good" pin=prefault
}

check "the example builds against installed headers" builds
check "it is selected by name" says "registered with pin prefault" \
    env PINPOOL_MCA_component_path="$scratch/missing:$good" "$open_pool" pin=prefault
check "it is not chosen unasked" is_not_chosen_unasked
check "its parameter takes effect" says "failed: .*16 KiB" \
    "$open_pool" "component_path=$good" pin=prefault pin_prefault_max_length=16k
check "a component of the old interface is refused" is_refused "ABI version 1 " 's/= PINPOOL_COMPONENT_ABI/= 1/'
check "a hidden descriptor is refused" is_refused "does not export" 's/^PINPOOL_API //'
check "a wrong name is refused" is_refused 'name "prefault"' 's/name = "prefault"/name = "x"/'
check "a bad default is refused" is_refused "default of" 's/"1g"/"lots"/'
check "a missing callback is refused" is_refused "lacks a callback" 's/= open_device/= 1 ? NULL : open_device/'
check "a file that is no library is refused" junk_is_refused
check "a built-in component cannot be replaced" cannot_replace_a_built_in
if [[ -x $info ]]; then
    check "pinpool-info shows it" info_shows_it
else
    skip_for_lack_of pinpool-info "pinpool-info shows it"
fi
if make_privileged_copy >/dev/null 2>&1; then
    check "a privileged program ignores the user's settings" privileged_ignores_outside_settings
    check "a privileged program loads no component" privileged_loads_nothing
else
    skip_for_lack_of "a second group and set-group-ID in ${TMPDIR:-/tmp}" "privileged programs"
fi
finish
