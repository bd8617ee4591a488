#!/bin/bash
# stream_send, unprivileged on the guest's devices, with a peer that verifies each byte.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

file=$scratch/file
file_size=$(((16 << 20) + 17))

# sends MEMLOCK_KIB HEAP_MIB
sends() {
    local peer port growth
    rm -f "$scratch/peer"
    mkfifo "$scratch/peer"
    trap kill_jobs EXIT
    timeout 300 "$builddir/contrib/examples/stream/stream_check" 0 "$2" "$file" >"$scratch/peer" &
    peer=$!
    exec <"$scratch/peer"
    read -r _ _ _ port || return
    (exec_unprivileged $(($1 << 10)) "$sender" 192.0.2.1 "$port" "$2" "$file") &>"$scratch/out" &
    if ! { grep -x "$((($2 << 20) + file_size)) bytes verified" && wait "$peer" && wait $!; }; then
        cat "$scratch/out"
        return 1
    fi
    growth=$(sed -n 's/^sent; anonymous memory grew by \([0-9]*\) KiB$/\1/p' "$scratch/out")
    cat "$scratch/out"
    [[ -n $growth ]] && ((growth < $1)) && ! grep -q '^pinpool:' "$scratch/out"
}

if [[ -z ${PINPOOL_TEST_GUEST-} || ! -x $builddir/contrib/examples/stream/stream_send ]]; then
    skip_for_lack_of "the Soft-RoCE guest and librdmacm" "stream_send"
    finish
fi
sender=$(stage contrib/examples/stream/stream_send)
head -c "$file_size" /dev/urandom >"$file"
chmod a+r "$file"

check "256 MiB of heap and a private mapping of a file, under 8 MiB" sends 8192 256
check "16 MiB of each, under 256 KiB" sends 256 16
finish
