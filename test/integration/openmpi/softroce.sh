# shellcheck shell=bash
# Sourced by the scripts that run MPI jobs on Soft-RoCE: unprivileged, under a locked-memory limit,
# and in a cgroup of their own.

# libfabric searches /proc/kallsyms for GPU support, which takes each rank seconds under emulation.
if [[ ${PINPOOL_TEST_GUEST-} && -f /proc/kallsyms ]]; then
    exec unshare --mount sh -c 'mount --bind /dev/null /proc/kallsyms && exec "$@"' sh "$BASH" "$0"
fi
# shellcheck source=test/support/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"
# shellcheck source=test/integration/openmpi/page.sh
. "$srcdir/test/integration/openmpi/page.sh"
# shellcheck source=contrib/openmpi/find-mpirun.sh
. "$srcdir/contrib/openmpi/find-mpirun.sh"

if [[ -z ${PINPOOL_TEST_GUEST-} || ! -e $builddir/contrib/openmpi/components || -z $mpirun ]]; then
    skip_for_lack_of "Open MPI, its headers and the Soft-RoCE guest" "jobs on Soft-RoCE"
    finish
fi
eval "$(commands_under "Trying it on Soft-RoCE" export)"

export HOME=$scratch/home TMPDIR=$scratch/home
# As in use_uninstalled_plugin, of contrib/openmpi/without-rdma.sh.
export OMPI_MCA_mca_base_component_path=USER_DEFAULT:SYSTEM_DEFAULT
export PMIX_MCA_mca_base_component_path=$HOME/.pmix/components
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_opal_common_ucx_progress_iterations=1
# These only spare the emulator work: backtraces, and components that the jobs do not use.
export UCX_HANDLE_ERRORS=none OMPI_MCA_opal_signal='' OMPI_MCA_btl=self OMPI_MCA_osc=sm
export OMPI_MCA_coll=basic,libnbc,self,tuned OMPI_MCA_op=^avx OMPI_MCA_ras=^gridengine,slurm
export HWLOC_PLUGINS_PATH=$scratch HWLOC_COMPONENTS=-linuxio,-x86
mkdir -p "$HOME"/.{openmpi,pmix}/components
cp "$builddir"/contrib/openmpi/components/*.so "$HOME/.openmpi/components"
chown -R "$test_uid" "$HOME"
late_peer=$(stage test/integration/openmpi/late_peer)
# shellcheck source=test/integration/run/common.sh
. "$srcdir/test/integration/run/common.sh"
# shellcheck disable=SC2034 # for the scripts
turns=$(stage test/integration/openmpi/turns) on_ucx=(--mca pml ucx) on_libfabric=(--mca pml cm --mca mtl ofi)

group=/sys/fs/cgroup/pinpool-mpi-$$
tracing=$scratch/tracing probe=pinpool_$$
mkdir "$group" "$tracing"
exec {log}>&1

# Records each object that an rdma.max refuses, which libfabric would not tell. Registrations are
# only counted.
trace_kernel() {
    mount -t tracefs tracefs "$tracing" &&
        echo "r:$probe/refusal rdmacg_try_charge result=\$retval:s32" >>"$tracing/kprobe_events" &&
        echo "p:$probe/registration rxe_reg_user_mr" >>"$tracing/kprobe_events" &&
        echo 'result != 0' >"$tracing/events/$probe/refusal/filter" &&
        echo 'common_pid == 0' >"$tracing/events/$probe/registration/filter" &&
        echo 1 >"$tracing/events/$probe/enable"
}

# Sets $registrations to the kernel's count, less the argument.
count_registrations() {
    local name count
    while read -r name count _; do
        [[ $name != registration ]] || registrations=$((count - $1))
    done <"$tracing/kprobe_profile"
}

# Sets $refusals, without starting a process, which is slow here.
count_refusals() {
    local file key value
    refusals=0
    for file in "$tracing"/per_cpu/cpu*/stats; do
        read -r key value <"$file" && [[ $key == entries: ]] && refusals=$((refusals + value))
    done
    return 0
}

empty_group() {
    echo 1 >"$group/cgroup.kill"
    until grep -qx 'populated 0' "$group/cgroup.events"; do sleep 0.1; done
}

clean_up() {
    empty_group
    echo 0 >"$tracing/events/$probe/enable"
    printf -- '-:%s\n' "$probe/refusal" "$probe/registration" >>"$tracing/kprobe_events"
    umount "$tracing" && rmdir "$group" && rm -rf "$scratch"
}

trap clean_up EXIT
trace_kernel || { check "the kernel's refusals can be traced" false; finish; }

# A job that has been refused 100 times is retrying for ever.
is_worth_waiting_for() {
    count_refusals && ((refusals < 100)) &&
        [[ -z ${last_line-} || $(grep -Ec "$last_line" "$output") -lt ${ranks:-2} ]]
}

# job MPIRUN_ARGUMENT...: under $memlock bytes and $objects. If $last_line is set, the job is killed
# once each rank has printed a line that matches it. Leaves the output in $output, sets
# $registrations, and succeeds if the job did.
job() {
    local status=0 mpirun_pid
    echo "rxe0 hca_object=${objects:-max}" >"$group/rdma.max"
    : >"$tracing/trace"
    : >"$output"
    count_registrations 0
    (
        echo 0 >"$group/cgroup.procs" &&
            exec_unprivileged "${memlock:-unlimited}" env -C "$HOME" "$mpirun" --oversubscribe \
                --bind-to none -n "${ranks:-2}" "$@"
    ) </dev/null >"$output" 2>&1 {log}>&- &
    mpirun_pid=$!
    while kill -0 "$mpirun_pid" 2>/dev/null && is_worth_waiting_for; do sleep 1; done
    empty_group
    wait "$mpirun_pid" || status=$?
    count_refusals
    count_registrations "$registrations"
    echo "exit status $status after $refusals refusals by rdma.max and $registrations registrations" >>"$output"
    echo "# $registrations registrations: ${*//$scratch\/staged\//}" >&"$log"
    sed '41,$ { $!d }' "$output"
    return "$status"
}

# job_with HOW MPIRUN_OPTION... -- PROGRAM ARGUMENT...: HOW is stock, rdma, grdma or pinpool-run.
job_with() {
    local word words=()
    for word in "${@:2}"; do
        case $1,$word in
            stock,--) ;;
            pinpool-run,--) words+=("$run") ;;
            *,--) words+=(--mca mpool "$1") ;;
            *) words+=("$word") ;;
        esac
    done
    job "${words[@]}"
}

goes_right() {
    job_with "$@" && each_rank '^finished ' 'wrong == 0' && never_says 'ERROR|cannot'
}

# registers_as_on_stock MPIRUN_OPTION... -- PROGRAM ARGUMENT...: within a tenth, by the kernel's count.
registers_as_on_stock() {
    local how on_stock
    goes_right stock "$@" && on_stock=$registrations && ((on_stock > 0)) || return
    for how in rdma pinpool-run; do
        goes_right "$how" "$@" && ((registrations * 10 <= on_stock * 11)) || return
    done
}

# late_peer_job HEADING POOL BUFFERS BYTES: runs the command of that section of the page.
late_peer_job() {
    local options
    read -ra options < <(documented_options "$1" "$2") || exit
    job "${options[@]}" --mca "mpool_${2/none/rdma}_print_stats" 1 "$late_peer" "$3" "$4"
}

# finishes HEADING POOL BUFFERS BYTES REPORT: and each rank's report of the caps matches.
finishes() {
    late_peer_job "${@:1:4}" && each_rank '^finished ' 'wrong == 0' &&
        each_rank "^pinpool: .*$5" 1 && says '^pinpool: .* hits=[0-9]+ misses=[1-9]' && says ' after 0 refusals' &&
        never_says 'ERROR|unused env.*RCACHE'
}

# fails HEADING BUFFERS BYTES CAUSE: without the plug-in, and the output shows the cause.
fails() {
    ! late_peer_job "$1" none "$2" "$3" && says "$4"
}
