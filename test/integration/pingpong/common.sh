# shellcheck shell=bash
# What the tests of pinpool-pingpong share. Each case runs in a subshell of its own.
# shellcheck source=test/support/tap.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"

program=$(stage contrib/tools/pingpong/pinpool-pingpong)
out=$scratch/out err=$scratch/err
KIB=1024 MIB=$((1024 * 1024))
memlock=$((8 * MIB))

fail() {
    echo "$*"
    tail -n 100 "$out" "$err" "$scratch"/{listener,run}.* 2>/dev/null
    exit 1
}

# require COMMAND...: skips the whole script unless the build and the machine can run it.
require() {
    local what=$1
    shift
    "$@" &>/dev/null && return
    skip_for_lack_of "$what" "${0##*/}"
    finish
}
is_built_with() { grep -q "define HAVE_$1 1" "$builddir/pinpool_config.h"; }
can_pin_with() { unprivileged "$memlock" "$program" --mca pin "$1" --size 1 --iterations 1; }
require jq command -v jq
require jansson is_built_with JANSSON
require "a locked-memory limit of 8 MiB" ulimit -l $((memlock / KIB))

# gives STATUS ARGUMENT...: runs the tool under $memlock.
gives() {
    local wanted=$1 status=0
    shift
    unprivileged "$memlock" "$program" "$@" >"$out" 2>"$err" || status=$?
    ((status == wanted)) || fail "exit status $status, not $wanted, for: $*"
}

# holds CONDITION...: of the JSON in $out. Starting jq is slow in the guest, so they share one.
holds() {
    local all
    printf -v all '(%s) and ' "$@"
    jq -e "$all true" "$out" >/dev/null || fail "not all so: $*"
}

says() { grep -qE -- "$1" "${2:-$err}" || fail "nothing matches: $1"; }

passes() {
    gives 0 --json "$@"
    [[ $(<"$out") == *'"ok": true'* ]] || fail "not ok"
}

# await FILE PATTERN
await() {
    local deadline=$((SECONDS + 120))
    until grep -qE -- "$2" "$1" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "$1 never matched: $2"
        sleep 0.05
    done
}

# in_background NAME ARGUMENT...: sets $pid. Whatever is left of it goes when the case ends.
in_background() {
    local name=$1
    shift
    rm -f "$scratch/$name".{out,err}
    (exec_unprivileged "$memlock" "$program" "$@") >"$scratch/$name.out" 2>"$scratch/$name.err" &
    pid=$!
    trap kill_jobs EXIT
}

# start_listener ARGUMENT...: sets $listener and $port.
start_listener() {
    in_background listener --port 0 --listen "$@"
    listener=$pid
    await "$scratch/listener.err" '^Listening on .* port [0-9]+'
    port=$(sed -nE 's/^Listening on .* port ([0-9]+).*/\1/p' "$scratch/listener.err")
}

# ends_with STATUS PID
ends_with() {
    local status=0
    wait "$2" || status=$?
    ((status == $1)) || fail "exit status $status, not $1: $(cat "$scratch"/*.err)"
}

# The cases that hold for every transport. Each takes the pin component first.

evicts_and_stays_right() {
    passes --mca pin "$1" --mca mpool rdma --size 1m --buffers 24 "${@:2}"
    holds ".setup.pin == \"$1\" and .setup.mpool == \"rdma\"" \
        '.rows[0].cached.evictions > 0 and .total.split + .total.bounced == 0'
}

churn_passes() {
    passes --mca pin "$1" --churn --size "${2:-256k}" --iterations 4 --mode cached
    holds '.total.reused_addresses > 0 and .total.invalidations > 0'
}

churn_fails_without_invalidation() {
    local run=(--mca pin "$1" --mca monitor manual --size "${2:-256k}" --iterations 4 --mode cached)
    [[ $1 == verbs ]] || passes "${run[@]}" # once is enough to show that churn is the cause
    gives 1 --json --churn "${run[@]}"
    holds '.ok == false and .total.wrong_bytes > 0 and .total.invalidations == 0'
    says 'bytes were wrong'
}

# Whether a stream pins or copies depends on what each costs on this machine.
streams_8m_under_8m() {
    passes --mca pin "$1" --size 8m --iterations 1 --mode cached
    holds '.rows[0].cached | .split + .bounced == 4'
}

bounces_1m_under_64k() {
    memlock=$((64 * KIB))
    passes --mca pin "$1" --size 1m --iterations 1
    holds '.rows[0].cached.bounced == 4 and (.rows[0].uncached | .split + .bounced == 4)'
}

late_peers_meet_a_full_cache() {
    passes --mca pin "$1" --size 64k --iterations 1 --mode cached --late-peers 2
    holds '.late_peers == 2 and .late_peers_with_full_cache == 2' \
        '.total.verified_bytes == 12 * 65536'
}

names_a_limit_of_0() {
    memlock=0
    gives 1 "$@"
    says '^pinpool-pingpong: .*RLIMIT_MEMLOCK is 0'
}

# The sides cut the message differently, and at no multiple of a word.
one_side_is_refused() {
    start_listener "${2:-127.0.0.1}" --json --mca pin "$1" --mca mpool rdma \
        --mca mpool_rdma_rcache_size_limit 160k
    passes --connect "${2:-127.0.0.1}" --port "$port" --mca pin "$1" --mca mpool rdma \
        --size 300001 --iterations 2 --mode cached
    ends_with 0 "$listener"
    holds '.rows[0].cached | .split + .bounced == 4'
    says '"verified_bytes": 900003,' "$scratch/listener.out"
}

# signal_member PIN SIGNAL INDEX PATTERN ARGUMENT...: the responder is 0, the initiator 1.
signal_member() {
    local members member
    in_background run --mca pin "$1" --size 64k --iterations 1g "${@:5}"
    await "$scratch/run.out" evictions
    read -ra members <"/proc/$pid/task/$pid/children"
    kill -"$2" "${members[$3]}"
    ends_with 1 "$pid"
    says "$4" "$scratch/run.err"
    for member in "${members[@]}"; do
        [[ ! -e /proc/$member ]] || fail "process $member was left behind"
    done
}

# signal_listener PIN SIGNAL PATTERN ARGUMENT...
signal_listener() {
    start_listener --mca pin "$1"
    in_background run --connect 127.0.0.1 --port "$port" --mca pin "$1" --size 64k \
        --iterations 1g "${@:4}"
    await "$scratch/run.out" evictions
    kill -"$2" "$listener"
    ends_with 1 "$pid"
    says "$3" "$scratch/run.err"
}
