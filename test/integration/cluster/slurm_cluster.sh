# shellcheck shell=bash
# Sourced first by a test that needs Slurm: starts munged, slurmctld and two slurmd, for the nodes
# n1 and n2. They have namespaces of their own, with loopback as the only network and nothing of
# this machine's /etc/slurm or /run. The test is process 1 there, so all of them end with it.
PATH=$PATH:/usr/sbin:/sbin
own_namespaces=(unshare --mount --net --uts --ipc --pid --fork --kill-child --mount-proc)
if (($$ != 1 && EUID == 0)) && "${own_namespaces[@]}" true 2>/dev/null; then
    exec "${own_namespaces[@]}" "$BASH" "$0"
fi
# shellcheck source=test/support/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"

if (($$ != 1)) || ! hash munged slurmctld slurmd srun ip jq 2>/dev/null; then
    skip_for_lack_of "root, and the packages in ci-packages.txt and packages.txt" "jobs under Slurm"
    finish
fi

state=/run/cluster

write_slurm_conf() {
    cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
StateSaveLocation=$state/slurmctld
SlurmdSpoolDir=$state/%n
SlurmdPidFile=$state/%n.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
TaskProlog=/etc/slurm/task-prolog
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=n1 NodeAddr=127.0.0.1 Port=7001 CPUs=4
NodeName=n2 NodeAddr=127.0.0.1 Port=7002 CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
}

# within_a_minute COMMAND...: waits for it to succeed.
within_a_minute() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) && sleep 0.1 || return
    done
}

nodes_are_idle() {
    [[ $(sinfo --noheader --format '%D %T' 2>/dev/null) == '2 idle' ]]
}

# The TaskProlog is a link, at first to a program that does nothing.
start_cluster() {
    local node
    # Where 127.0.0.1 is the only address, getaddrinfo() tells Slurm that there is no IPv4.
    ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost &&
        mount -t tmpfs -o mode=755 tmpfs /run && mount -t tmpfs -o mode=755 tmpfs /etc/slurm &&
        mkdir -m 755 /run/munge "$state"{,/n1,/n2} &&
        mungekey --create --keyfile "$state/key" && write_slurm_conf &&
        ln -s /bin/true /etc/slurm/task-prolog || return
    munged --key-file "$state/key" --log-file "$state/munged.log" --seed-file "$state/seed" || return
    slurmctld -D &>"$state/slurmctld.log" &
    for node in n1 n2; do slurmd -D -N "$node" &>"$state/$node.log" & done
    within_a_minute nodes_are_idle
}
