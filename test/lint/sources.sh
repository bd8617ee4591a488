# shellcheck shell=bash
# What the lint scripts share. They work in the source directory, and without git.
# shellcheck source=test/support/tap.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/tap.sh"
cd "$srcdir" || exit

# sources FIND-TESTS...
sources() {
    find opal mca contrib test docs .ci autogen.sh -path test/fixtures/machines -prune -o \
        -name .libs -prune -o -type f \( "$@" \) -print | LC_ALL=C sort
}

# each FILE-LISTER COMMAND...: runs the command on the files, of which there must be some.
each() {
    local files
    files=$("$1") && [[ -n $files ]] && xargs -d '\n' "${@:2}" <<<"$files"
}

# check_with TOOL VERSION-PATTERN DESCRIPTION COMMAND...
# Each version of a linter has opinions of its own, so only Debian 12's is asked.
check_with() {
    if "$1" --version 2>/dev/null | grep -q -- "$2"; then
        check "${@:3}"
    else
        echo "ok $((tap_count += 1)) - $3 # SKIP needs $1 ($2)"
    fi
}
