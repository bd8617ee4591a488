#!/bin/bash
# shellcheck source=test/lint/sources.sh
source "$(dirname "$0")/sources.sh"

# The generated header is given as a system one, since the path of the build may match .clang-tidy's filter.
tidy_one() {
    local output package_flags standard=gnu11
    [[ $1 != *.cpp ]] || standard=c++17
    read -ra package_flags <<<"${LINT_CPPFLAGS-}"
    output=$(clang-tidy-14 --quiet "$1" -- -isystem "$builddir" -include pinpool_config.h -I. -Iopal/include \
        -std="$standard" -Wall -Wextra -DPP_DEBUG '-DPP_SYSCONFDIR="/etc"' "${package_flags[@]}" 2>&1) ||
        { echo "$output"; return 1; }
}
export -f tidy_one

product_files() {
    sources \( -name '*.c' -o -name '*.cpp' \) ! -path 'test/*'
}

test_files() {
    sources \( -name '*.c' -o -name '*.cpp' \) -path 'test/*'
}

for part in product test; do
    # shellcheck disable=SC2016 # for the inner shell to expand
    check_with clang-tidy-14 "version 14" "$part code passes clang-tidy" \
        each "${part}_files" -P "$(nproc)" -n 1 bash -c 'tidy_one "$0"'
done
finish
