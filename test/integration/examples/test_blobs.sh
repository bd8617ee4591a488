#!/bin/bash
# The blob server on the guest's two devices, with clients that verify each byte.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

examples=$builddir/contrib/examples/blobs
all_blobs=$((1000 + 70001 + 300000 + (1 << 20) + 17 + (3 << 20)))
huge_pages=8

eventually() {
    local tries
    for ((tries = 1200; tries; tries--)); do
        "$@" && return
        sleep 0.1
    done
    return 1
}

is_listening() {
    port=$(sed -n 's/^listening on port //p' "$scratch/server")
    [[ -n $port ]] || ! kill -0 "$server" 2>/dev/null
}

start_server() {
    : >"$scratch/server"
    prlimit --memlock=unlimited "$examples/blob_server" 0 "$@" >"$scratch/server" 2>&1 &
    server=$!
    eventually is_listening
}

lies_in_huge_pages() {
    cat "$scratch/server"
    (($(awk '$1 == "HugetlbPages:" { print $2 }' "/proc/$server/status") >= 4096))
}

# reads_all ADDRESS DEVICE
reads_all() {
    timeout 300 "$examples/blob_client" "$1" "$port" |
        grep -x "$all_blobs bytes verified over $2"
}

has_pinned() {
    (($(awk '$1 == "VmPin:" { print $2 }' "/proc/$1/status") > 0))
}

# The client keeps several requests unanswered once it has pinned a buffer.
outlives_a_killed_client() {
    "$examples/blob_client" 192.0.2.1 "$port" 1000000 &
    eventually has_pinned $!
    kill -KILL $! && ! wait $! && kill -0 "$server"
}

serves_both_devices_at_once() {
    reads_all 192.0.2.1 rxe0 &
    reads_all 192.0.2.2 rxe1 && wait $!
}

# Closing a pool fails if a registration is still held, and so then does the server.
ended_cleanly() {
    cat "$scratch/server"
    (($1 == 0 && $(grep -cE '^rxe[01]: [1-9][0-9]* hits, [1-9][0-9]* misses, 0 streams$' "$scratch/server") == 2)) &&
        ! grep -E '^(blob_server|pinpool):' "$scratch/server"
}

ended_after_streams() {
    cat "$scratch/server"
    (($1 == 0)) && grep -qE '^rxe0: .* [1-9][0-9]* streams$' "$scratch/server"
}

if [[ -z ${PINPOOL_TEST_GUEST-} || ! -x $examples/blob_server ]]; then
    skip_for_lack_of "the Soft-RoCE guest and librdmacm" "the blob server"
    finish
fi
sysctl -qw vm.nr_hugepages=$huge_pages
start_server rxe0 rxe1

check "the largest blob lies in huge pages" lies_in_huge_pages
check "the server outlives a client that is killed" outlives_a_killed_client
check "every byte arrives, over two devices at once" serves_both_devices_at_once
kill -TERM "$server"
wait "$server"
check "the server had hits and misses on both, and ends cleanly" ended_cleanly $?
sysctl -qw vm.nr_hugepages=0

# The largest blob takes nearly all of this, but for the reserve.
PINPOOL_MCA_mpool_base_max_registered=4100k start_server rxe0
check "every byte arrives from a server that has no room" reads_all 192.0.2.1 rxe0
kill -TERM "$server"
wait "$server"
check "it used streams, and ends cleanly" ended_after_streams $?
finish
