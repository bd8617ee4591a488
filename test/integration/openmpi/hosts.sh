#!/bin/bash
# A job on two hosts: namespaces with their own network, host name and /dev/shm, joined by a veth
# pair. Each lives as long as one process, so nothing outlasts the test.
if ((EUID != 0)) && unshare --map-root-user --net --mount true 2>/dev/null; then
    exec unshare --map-root-user "$BASH" "$0"
fi
# shellcheck source=test/integration/openmpi/jobs.sh
. "$(dirname "$0")/jobs.sh"
PATH=$PATH:/usr/sbin:/sbin

if ! unshare --net --uts --mount ip link add type veth 2>/dev/null; then
    skip_for_lack_of "network namespaces and iproute2" "a job on two hosts"
    finish
fi

keepers=()
trap 'kill "${keepers[@]}"; rm -rf "$scratch"' EXIT

# Stands in for ssh: "on-host HOST COMMAND...".
on_host=$scratch/on-host
cat >"$on_host" <<'END'
#!/bin/sh
keeper=$(cat "$(dirname "$0")/$1.pid") && shift &&
    exec nsenter --target "$keeper" --net --uts --mount --root --wd sh -c "$*"
END
chmod +x "$on_host"
printf '%s\n' '127.0.0.1 localhost' '192.0.2.1 east' '192.0.2.2 west' >"$scratch/hosts"

start_host() {
    local name_hosts="mount --bind '$scratch/hosts' /etc/hosts"
    if [[ ! -e /etc/hosts ]]; then # as in a debootstrap root: there is nothing to mount on
        mkdir -p "$scratch/etc" && cp "$scratch/hosts" "$scratch/etc"
        name_hosts="mount -t overlay -o 'lowerdir=$scratch/etc:/etc' overlay /etc"
    fi
    unshare --net --uts --mount sleep 300 &
    keepers+=($!)
    echo $! >"$scratch/$1.pid"
    # Until unshare has run the command, its namespaces may still be ours.
    until [[ $(cat "/proc/$!/comm") == sleep ]]; do
        kill -0 $! && sleep 0.05 || return
    done
    "$on_host" "$1" "hostname $1 && mount -t tmpfs tmpfs /dev/shm &&
        $name_hosts && ip link set lo up"
}

# The kernel reports the carrier up to a second late, and libfabric ignores a link without one.
wait_for_link() {
    timeout 60 "$on_host" "$1" 'until ip link show wire | grep -q "state UP"; do sleep 0.1; done'
}

join_hosts() {
    "$on_host" east "ip link add wire type veth peer name wire netns ${keepers[1]}" &&
        "$on_host" east 'ip address add 192.0.2.1/24 dev wire && ip link set wire up' &&
        "$on_host" west 'ip address add 192.0.2.2/24 dev wire && ip link set wire up' &&
        wait_for_link east && wait_for_link west
}

if ! { start_host east && start_host west && join_hosts; }; then
    check "the test hosts start" false
    finish
fi
use_provider sockets wire
export OMPI_MCA_plm_rsh_agent=$on_host PRTE_MCA_plm_ssh_agent=$on_host
launch_prefix=(nsenter --target "${keepers[0]}" --net --uts --mount --root --wd)

# Without the launcher's variables, the library can have the local size only from the plug-in.
across_hosts() {
    local each=$((ranks / 2))
    job --host "east:$each,west:$each" "$@" env -u OMPI_COMM_WORLD_LOCAL_SIZE \
        -u OMPI_COMM_WORLD_LOCAL_RANK "$pingpong" --buffers 1 --iterations 3 sendrecv &&
        each_rank '^sendrecv ' 'wrong == 0 && hits > 0' &&
        ranks=$each each_rank ' host=east ' 1 && ranks=$each each_rank ' host=west ' 1
}

two_ranks_get_half_of_what_one_gets() {
    local ranks=2 whole
    across_hosts --mca mpool rdma || return
    whole=$(sed -n 's/^sendrecv rank=0 .* limit_bytes=\([0-9]*\).*/\1/p' "$output")
    ranks=4
    across_hosts --mca mpool rdma &&
        each_rank '^sendrecv ' "2 * limit_bytes <= $whole && 2 * (limit_bytes + 65536) > $whole"
}

# 56 MiB after the reserve, less the floor of one neighbour: a quarter of its 28 MiB.
a_rank_may_borrow_from_its_one_neighbour() {
    local ranks=4
    across_hosts --mca mpool grdma --mca mpool_base_max_registered 64m &&
        each_rank '^sendrecv ' 'limit_bytes == 49 << 20' &&
        [[ -z $("$on_host" east 'ls -A /dev/shm')$("$on_host" west 'ls -A /dev/shm') ]]
}

check "rdma: four ranks on two hosts split each host in two" two_ranks_get_half_of_what_one_gets
check "grdma: four ranks on two hosts share each host by two" \
    a_rank_may_borrow_from_its_one_neighbour
finish
