# shellcheck shell=bash
# Sourced after tap.sh: an installation that has been moved, and that any user can read. It lacks the
# Open MPI plug-in, which libtool would link again under the other tests' feet; test/release has that.

# With a quote and an equals sign in its name. LD_PRELOAD could not hold a space.
root=${scratch:?}/"it's=moved"

# moved NAME: where that folder of the Makefile's is now.
moved() {
    echo "$root$(make -s -C "${builddir:?}" -o Makefile --eval "show: ; @echo '\$($1)'" show)"
}

install_and_move() {
    make -s -C "$builddir" -o Makefile DESTDIR="$scratch/staged" install-{lib,pkglib}LTLIBRARIES \
        install-{binPROGRAMS,pkglibexecSCRIPTS,modulefileDATA,pkgconfigDATA,includeHEADERS} &&
        mv "$scratch/staged" "$root" && chmod -R a+rX "$scratch"
}

# shellcheck disable=SC2034 # for the scripts
bindir=$(moved bindir) preload=$(moved pkglibdir)/pinpool-preload.so prolog=$(moved pkglibexecdir)/slurm-task-prolog

# equals EXPECTED COMMAND...: the command succeeds, and prints just that.
equals() {
    local printed
    printed=$("${@:2}") && diff <(echo "$1") <(echo "$printed")
}
