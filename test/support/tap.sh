# shellcheck shell=bash
# Sourced by test scripts, which print TAP. They run in the build directory, given as $builddir,
# with the sources in $srcdir, and may fill $scratch, which is removed afterwards.
set -uo pipefail

export builddir=${builddir:-$PWD}
export srcdir=${srcdir:-$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tap_count=0 tap_failures=0

# check DESCRIPTION COMMAND...: one test. The command's output is shown if it fails.
check() {
    local description=$1
    shift
    tap_count=$((tap_count + 1))
    if ("$@") >"$scratch/tap-output" 2>&1; then
        echo "ok $tap_count - $description"
    else
        echo "not ok $tap_count - $description"
        sed 's/^/# /' "$scratch/tap-output"
        tap_failures=$((tap_failures + 1))
    fi
}

# skip_for_lack_of WHAT DESCRIPTION. CI must have everything, so there it is a failure.
skip_for_lack_of() {
    if [[ -n ${CI-} ]]; then
        check "$2 (CI needs $1)" false
    else
        echo "ok $((tap_count += 1)) - $2 # SKIP needs $1"
    fi
}

finish() {
    echo "1..$tap_count"
    exit $((tap_failures > 0))
}
