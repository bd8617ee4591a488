# shellcheck shell=bash
# Sourced by pinpool-run's tests, after tap.sh and output.sh.

# A copy that any user can run. The preload and the library lie beside it.
run=$(stage contrib/tools/run/pinpool-run)
cp "${builddir:?}/contrib/tools/run/.libs/pinpool-preload.so" "${run%/*}"
chmod a+rx "${run%/*}/pinpool-preload.so"

# "all" changes the most. The release test sets PINPOOL_TEST_THOROUGH.
# shellcheck disable=SC2034 # for the scripts
caches=(${PINPOOL_TEST_THOROUGH:+none local} all)

needs_the_guest() {
    [[ -z ${PINPOOL_TEST_GUEST-} ]] || return 0
    skip_for_lack_of "the Soft-RoCE guest" "pinpool-run on real verbs"
    finish
}

# ends_with STATUS COMMAND...: leaves its output in $output.
ends_with() {
    local status=0
    "${@:2}" >"${output:?}" 2>&1 || status=$?
    cat "$output"
    ((status == $1)) || { echo "exit status $status, not $1"; return 1; }
}

# has_lines COUNT PATTERN: in $output.
has_lines() {
    (($(grep -cE -- "$2" "$output") == $1)) || { echo "not $1 line(s) match $2"; return 1; }
}
