# shellcheck shell=bash
# Sourced by tests and benchmarks: sets $mpirun to Open MPI's, or to $MPIRUN. It is empty if there is none.

# Where several MPIs are installed, Debian's plain name may be another's.
mpirun=$(command -v mpirun.openmpi || command -v mpirun)
# Open MPI takes its prefix from the path, and refuses "/".
[[ $mpirun != /bin/* ]] || mpirun=/usr$mpirun
mpirun=${MPIRUN:-$mpirun}
