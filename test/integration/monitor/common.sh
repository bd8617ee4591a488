# shellcheck shell=bash
# Sourced by the scripts in this folder.
# shellcheck source=test/support/tap.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"

programs=$builddir/test/integration/monitor
export MONITOR_MODULES=$programs/.libs

# under SETTING COMMAND...: SETTING is a column of the table in docs/memory-changes.md.
under() {
    case $1 in
    default) env "${@:2}" ;;
    *) env PINPOOL_MCA_monitor="$1" "${@:2}" ;;
    esac
}

# prints PATTERN... -- COMMAND...: the command succeeds, and each pattern matches a whole line.
prints() {
    local patterns=() pattern
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    "${@:2}" | tee "$scratch/printed" || return
    for pattern in "${patterns[@]}"; do
        grep -qx -- "$pattern" "$scratch/printed" || { echo "no line: $pattern" && return 1; }
    done
}

in_guest() {
    [[ -n ${PINPOOL_TEST_GUEST-} ]]
}

is_installed() {
    PATH=$PATH:/sbin ldconfig -p | grep -c "^\s$1 " >/dev/null
}

# Ends the script unless io_uring works here.
require_pins() {
    "$programs/workload" >"$scratch/monitors" 2>&1
    if (($? == 2)); then
        skip_for_lack_of io_uring "$1"
        finish
    fi
}
