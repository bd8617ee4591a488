#!/bin/bash
# shellcheck source=test/lint/sources.sh
source "$(dirname "$0")/sources.sh"

c_files() {
    sources -name '*.[ch]' -o -name '*.cc' -o -name '*.[ch]pp'
}

scripts() {
    sources -name '*.sh'
    sources ! -name '*.*' -size -100k | xargs -d '\n' grep -IlE '^#!/.*\b(ba)?sh$'
}

# An alias is one .so request, which mandoc can follow only once it is installed.
man_pages() {
    sources -name '*.[1-8]' -path 'docs/man/*' | xargs -rd '\n' grep -L '^\.so '
    return 0
}

has_licence_line() {
    ! each c_files grep -L 'SPDX-License-Identifier: BSD-3-Clause' | grep .
}

check_with clang-format-14 "version 14" "C is formatted" each c_files clang-format-14 --dry-run -Werror
check_with shellcheck "version: 0.9" "scripts pass shellcheck" each scripts -P 2 -n 20 shellcheck -f gcc
check "C files name their licence" has_licence_line
if command -v mandoc >/dev/null; then
    check "man pages are well formed" each man_pages mandoc -Tlint -Wwarning
else
    skip_for_lack_of mandoc "man pages are well formed"
fi
finish
