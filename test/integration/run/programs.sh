#!/bin/bash
# Well-known verbs programs work under pinpool-run as they do without it.
# shellcheck source=test/support/tap.sh
. "$(dirname "$0")/../../support/tap.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"
# shellcheck source=test/integration/run/common.sh
. "$srcdir/test/integration/run/common.sh"
needs_the_guest

# libfabric searches /proc/kallsyms for GPU support, which takes seconds under emulation.
if [[ -f /proc/kallsyms ]]; then
    rm -rf "$scratch"
    exec unshare --mount sh -c 'mount --bind /dev/null /proc/kallsyms && exec "$@"' sh "$BASH" "$0"
fi
ulimit -l unlimited
export FI_VERBS_IFACE=veth0 FI_UNIVERSE_SIZE=4 FI_OFI_RXM_BUFFER_SIZE=1024 FI_OFI_RXM_SAR_LIMIT=8192
export FI_OFI_RXM_{RX,TX}_SIZE=128 FI_OFI_RXM_MSG_{RX,TX}_SIZE=32 FI_PROVIDER='verbs;ofi_rxm'
# Its own cache is off, so that every registration reaches the preload.
export FI_MR_CACHE_MAX_COUNT=0
# If a message is waiting when rxm closes a connection, it posts a receive on the endpoint that it has
# just freed, and may crash, with or without us (libfabric issue 11828). A shared queue is freed later.
export FI_OFI_RXM_USE_SRX=1

rnr_retry=$builddir/test/integration/run/.libs/rnr_retry.so

listens_on_tcp() {
    [[ $(ss -Hltn "sport = $1") ]]
}

listens_on_rdma() {
    rdma resource show cm_id | grep -q "LISTEN.*:$1"
}

# pair LISTENS PORT RESULT: runs $server and then $client, each after $prefix. Both succeed, and the
# client prints the result.
pair() {
    local pid status=0
    timeout 200 env LD_PRELOAD="${server_preload-}" "${prefix[@]}" "${server[@]}" >"$scratch/server" 2>&1 &
    pid=$!
    until "$1" "$2" || ! kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
    ends_with 0 timeout 200 "${prefix[@]}" "${client[@]}" || { status=1; kill "$pid"; }
    wait "$pid" || status=1
    cat "$scratch/server"
    ((status == 0)) && says "$3" &&
        { ((${#prefix[@]} == 0)) || says ' registrations: +[1-9][0-9]* calls .* 0 failed'; }
}

try_ib_write_bw() {
    server=(ib_write_bw -d rxe0 -x 1 -n 10 -F -p "$1")
    client=("${server[@]}" 192.0.2.1)
    pair listens_on_tcp "$1" '^ *65536 +10 '
}

try_rping() {
    server=(rping -s -a 192.0.2.1 -p "$1" -C 3 -V)
    client=(rping -c -a 192.0.2.1 -p "$1" -C 3 -V -v)
    pair listens_on_rdma "$1" 'ping data: rdma-ping-2:'
}

try_fio() {
    local job=(fio --name=job --thread --ioengine=rdma "--port=$1" --bs=64k --size=1m)
    server=("${job[@]}" --rw=read)
    server_preload=$rnr_retry
    client=("${job[@]}" --rw=write --verb=write --hostname=192.0.2.1)
    pair listens_on_rdma "$1" 'WRITE: .* io=1024KiB'
}

try_fi_pingpong() {
    local options=(-p "$FI_PROVIDER" -e rdm -d rxe0 -I 5 -S 65536 -c)
    server=(fi_pingpong "${options[@]}" -B "$1")
    client=(fi_pingpong "${options[@]}" -P "$1" 192.0.2.1)
    pair listens_on_tcp "$1" '^64k +5 +=5 '
}

port=18600
for program in ib_write_bw rping fio fi_pingpong; do
    if ! command -v "$program" >/dev/null; then
        skip_for_lack_of "$program" "$program"
        continue
    elif [[ $program == fio && ! -f $rnr_retry ]]; then
        skip_for_lack_of "librdmacm's headers" fio
        continue
    fi
    for cache in "${caches[@]}"; do
        prefix=("$run" --report --cache "$cache")
        check "$program under --cache $cache" "try_$program" $((port += 1))
    done
    prefix=()
    check "$program by itself" "try_$program" $((port += 1))
done
finish
