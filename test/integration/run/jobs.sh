#!/bin/bash
# The MPI jobs that fail in ../openmpi, with pinpool-run or the lines of its --print-env in place of
# the plug-in.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/../openmpi/softroce.sh"
rm "$HOME"/.openmpi/components/*

# finishes_under_run CAP MPIRUN_ARGUMENT...
finishes_under_run() {
    job "${@:2}" && each_rank '^finished ' 'wrong == 0' && each_rank "^pinpool-run: .*set $1 " 1 &&
        never_says 'ERROR|unused env'
}

# serves_in_its_place MPIRUN_OPTION...: beside the memory hooks of Open MPI and its transport, there
# are hits, and the bytes are right although buffers are unmapped between messages.
serves_in_its_place() {
    job "$@" "$run" --report --cache all "$(stage contrib/openmpi/pingpong/mpi-pingpong)" \
        --size 65536 --buffers 2 --iterations 12 sendrecv churn &&
        each_rank '^sendrecv ' 'wrong == 0' && each_rank '^churn ' 'wrong == 0' &&
        each_rank '^pinpool-run: +cache hits: +[1-9][0-9]+$' 1
}

# MPICH's mpirun lacks the first three of job's options.
use_mpich() {
    printf '#!/bin/sh\nshift 3\nexec mpirun.mpich "$@"\n' >"$scratch/staged/mpirun"
    chmod a+rx "$scratch/staged/mpirun"
    mpirun=$scratch/staged/mpirun late_peer=$(stage test/integration/run/late_peer_mpich)
    export MPIR_CVAR_NOLOCAL=1
}

fails_by_itself() {
    ! job "$@" && says 'ibv_reg_mr.* failed: Cannot allocate memory'
}

# On a busy machine, MPICH 4.2.1 may never leave MPI_Finalize, with pinpool-run or without. So its
# job is judged by what the ranks print before that call.
delivers_every_message() {
    last_line='^finished ' job "$@"
    each_rank '^finished ' 'wrong == 0' && never_says 'ERROR|unused env'
}

# finishes_both_ways CAP MPIRUN_OPTION... BUFFERS BYTES: the lines are printed with no limit or rank.
finishes_both_ways() {
    finishes_under_run "${@:1:$#-2}" "$run" --report "$late_peer" "${@: -2}" &&
        eval "$("$run" --print-env --report)" &&
        finishes_under_run "${@:1:$#-2}" "$late_peer" "${@: -2}"
}

memlock=$((16 << 20))
check "Open MPI on UCX, with 16 MiB of locked memory" \
    finishes_both_ways UCX_RCACHE_MAX_SIZE=3670016 "${on_ucx[@]}" 64 262144

memlock=unlimited objects=90 ranks=3
check "Open MPI on UCX, with 90 objects and a late peer" \
    finishes_both_ways UCX_RCACHE_MAX_REGIONS=6 "${on_ucx[@]}" 60 16384
check "Open MPI on libfabric, likewise" \
    finishes_both_ways FI_MR_CACHE_MAX_COUNT=6 "${on_libfabric[@]}" 60 16384

if [[ ${PINPOOL_TEST_THOROUGH-} ]]; then
    memlock=unlimited objects=max ranks=2
    check "Open MPI on UCX, with our cache in place of its own" serves_in_its_place \
        -x UCX_RCACHE_ENABLE=n -x UCX_IB_REG_METHODS=direct --mca pml ucx
    check "Open MPI on libfabric, likewise" serves_in_its_place \
        -x FI_MR_CACHE_MAX_COUNT=0 --mca pml cm --mca mtl ofi
fi

if [[ -x $builddir/test/integration/run/late_peer_mpich ]] && command -v mpirun.mpich >/dev/null; then
    memlock=$((16 << 20)) objects=max ranks=2
    use_mpich
    [[ -z ${PINPOOL_TEST_THOROUGH-} ]] ||
        check "MPICH on UCX fails by itself" fails_by_itself "$late_peer" 64 262144
    check "MPICH on UCX, with 16 MiB of locked memory" delivers_every_message "$run" "$late_peer" 64 262144
else
    skip_for_lack_of "MPICH and its headers" "an MPICH job"
fi
finish
