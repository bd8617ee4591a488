# shellcheck shell=bash
# Runs the exercise, with the given arguments, under a leak checker.
# shellcheck source=test/support/tap.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"

exercise=test/integration/leaks/exercise
found=42
leak_sanitizer=$(gcc -print-file-name=liblsan.so 2>/dev/null)

under_valgrind() {
    valgrind --quiet --error-exitcode="$found" --leak-check=full --show-leak-kinds=all \
        --errors-for-leak-kinds=definite,indirect,possible "$exercise" "$@"
}

under_leak_sanitizer() {
    LD_PRELOAD=$leak_sanitizer LSAN_OPTIONS=exitcode=$found "$exercise" "$@"
}
