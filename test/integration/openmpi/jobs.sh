# shellcheck shell=bash
# Sourced by the scripts that start MPI jobs.
# shellcheck source=test/support/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"
# shellcheck source=contrib/openmpi/without-rdma.sh
. "$srcdir/contrib/openmpi/without-rdma.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"

export pingpong=$builddir/contrib/openmpi/pingpong/mpi-pingpong
if [[ ! -x $pingpong || -z $mpirun ]]; then
    skip_for_lack_of "Open MPI and its headers" "the plug-in"
    finish
fi
use_uninstalled_plugin "$builddir" "$scratch/home"
export TMPDIR=$scratch OMPI_MCA_mpi_yield_when_idle=1
launch_prefix=()
patience=120

# A rank on another host is no descendant of ours, so ranks are known by their environment.
print_backtraces() {
    local file process rank
    while read -r file; do
        process=${file//[^0-9]/}
        rank=$(sed -zn 's/^OMPI_COMM_WORLD_RANK=//p' "$file" | tr -d '\0')
        [[ $rank ]] || continue
        echo "rank $rank, process $process:"
        timeout --foreground -k 5 60 gdb -nx -batch -iex 'set debuginfod enabled off' \
            -p "$process" -ex 'thread apply all backtrace' </dev/null 2>&1
    done < <(grep -slzxF "PINPOOL_TEST_JOB=$scratch" /proc/[0-9]*/environ)
}

# job MPIRUN_ARGUMENT...: runs two ranks unless told otherwise; output.sh reads its output.
# A job that hangs fails, with each rank's backtraces. timeout kills an mpirun that will not end,
# and its later limit ends a job that outlives this script.
job() {
    local status=0 deadline=$((SECONDS + patience)) launcher backtraces
    (cd "$scratch" && exec "${launch_prefix[@]}" timeout --foreground -k 10 $((patience + 120)) \
        "$mpirun" --oversubscribe --bind-to none -x "PINPOOL_TEST_JOB=$scratch" \
        -n "${ranks:-2}" "$@") </dev/null >"$output" 2>&1 &
    launcher=$!
    while kill -0 "$launcher" 2>/dev/null && ((SECONDS < deadline)); do sleep 0.1; done
    if kill -0 "$launcher" 2>/dev/null; then
        backtraces=$(print_backtraces)
        kill "$launcher"
        wait "$launcher"
        printf '%s\n' "the job still ran after $patience seconds" "$backtraces" >>"$output"
        status=124
    else
        wait "$launcher" || status=$?
    fi
    echo "exit status $status" >>"$output"
    cat "$output"
    return "$status"
}

export stats_line='^pinpool: .* hits='
