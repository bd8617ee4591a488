# shellcheck shell=bash
# Sourced by the scripts that start MPI jobs.
# shellcheck source=test/support/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../support/tap.sh"
# shellcheck source=contrib/openmpi/without-rdma.sh
. "$srcdir/contrib/openmpi/without-rdma.sh"

export pingpong=$builddir/contrib/openmpi/pingpong/mpi-pingpong
if [[ ! -x $pingpong || -z $mpirun ]]; then
    skip_for_lack_of "Open MPI and its headers" "the plug-in"
    finish
fi
use_uninstalled_plugin "$builddir" "$scratch/home"
export TMPDIR=$scratch OMPI_MCA_mpi_yield_when_idle=1
output=$scratch/output
launch_prefix=()

# job MPIRUN_ARGUMENT...: runs two ranks unless told otherwise; the other functions read its output.
job() {
    local status=0
    (cd "$scratch" && "${launch_prefix[@]}" timeout --foreground -k 10 120 "$mpirun" \
        --oversubscribe --bind-to none -n "${ranks:-2}" "$@") </dev/null >"$output" 2>&1 || status=$?
    echo "exit status $status" >>"$output"
    cat "$output"
    return "$status"
}

# each_rank LINE_PATTERN CONDITION: every rank printed one such line, and the shell arithmetic holds
# for the name=number words on it. Conditions are loose about hits and what stays pinned: when a
# provider is busy, Open MPI registers again for its retry, and leaks some of those references.
each_rank() {
    local line lines=0
    while read -r line; do
        lines=$((lines + 1))
        (
            for word in $line; do
                [[ ! $word =~ ^[a-z_]+=[0-9]+$ ]] || declare "$word"
            done
            (($2))
        ) || { echo "not ($2): $line"; return 1; }
    done < <(grep -E "$1" "$output")
    ((lines == ${ranks:-2})) || { echo "$lines lines match $1"; cat "$output"; return 1; }
}

says() {
    grep -E -- "$1" "$output" || { echo "nothing matches $1 in:"; cat "$output"; return 1; }
}

never_says() {
    ! grep -E -- "$1" "$output"
}

export stats_line='^pinpool: .* hits='
