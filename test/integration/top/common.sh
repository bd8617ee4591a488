# shellcheck shell=bash
# What the tests of pinpool-top share. Each case runs in a subshell of its own.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../doctor/common.sh"

if ! command -v jq >/dev/null; then
    skip_for_lack_of jq pinpool-top
    finish
fi
top=$(stage contrib/tools/top/pinpool-top)
workload=$(stage test/integration/top/workload)
memlock=$((4 << 20))
pin=mlock
export PINPOOL_MCA_mpi_leave_pinned=true

# eventually COMMAND...: rates cover the last seconds, which a busy machine may have kept from the
# workload; and a screen takes time to draw.
eventually() {
    local deadline=$((SECONDS + 120))
    until "$@" >"$scratch/attempt" 2>&1; do
        ((SECONDS < deadline)) || fail "never so: $*"$'\n'"$(<"$scratch/attempt")"
        sleep 0.05
    done
}

# in_background COMMAND...: unprivileged; sets $pid. Whatever is left of it goes when the case ends.
in_background() {
    : >"$scratch/said"
    (exec_unprivileged "$memlock" "$@") >"$scratch/said" 2>&1 &
    # shellcheck disable=SC2034 # for the caller
    pid=$!
    trap end_jobs EXIT
}

end_jobs() {
    kill_jobs
    wait 2>/dev/null
}

# start MODE BUFFERS NAME [PARAMETER=VALUE...]: see workload.c.
start() {
    in_background "$workload" "${@:1:3}" "pin=$pin" mpool=rdma "${@:4}"
    eventually grep -qE '^(ready|failed)' "$scratch/said"
    grep -q ^ready "$scratch/said" || fail "$(<"$scratch/said")"
}

start_thrashing() {
    start cycle 16 "${1-thrasher}" mpool_rdma_rcache_size_limit=512K
}

# as_owner COMMAND...
as_owner() {
    unprivileged "$memlock" "$@"
}

# shows PID CONDITION: of that process, in its owner's sample of the whole node.
shows() {
    as_owner "$top" --json | jq -e ".processes[] | select(.pid == $1) | debug | $2" ||
        { echo "not so: $2" && false; }
}

fits_80_columns() {
    ! grep -E '^.{81}' <<<"$report" || fail "too wide"
}
