#!/bin/bash
# An installed tree that was moved: its tools, its pkg-config file, its modulefile and its TaskProlog.
# shellcheck source=test/support/tap.sh
. "$(dirname "$0")/../../support/tap.sh"
# shellcheck source=test/integration/cluster/moved_tree.sh
. "$(dirname "$0")/moved_tree.sh"

modules=/usr/share/modules/init/bash
read -ra cc <<<"${CC:-cc}"

the_ping_pong_finds_its_library() {
    ldd "$bindir/pinpool-pingpong" | grep -F "=> $root/" &&
        "$bindir/pinpool-pingpong" --size 4k --iterations 20
}

# pkg-config cannot take a quote in a path, but can a space, which it escapes for a shell.
pkg_config_names_the_new_place() {
    local flags
    ln -s "$root" "$scratch/moved here" && root="$scratch/moved here" &&
        flags=$(PKG_CONFIG_PATH=$(moved pkgconfigdir) pkg-config --cflags --libs pinpool) &&
        eval "set -- $flags" && [[ $1 == "-I$root/"* && $2 == "-L$root/"* ]] &&
        "${cc[@]}" "$srcdir/test/integration/components/open_pool.c" "$@" -o "$scratch/open_pool"
}

# Through a link, as an administrator adds it to the site's modules.
use_modules() {
    set +u
    mkdir -p "$scratch/modules" && ln -sf "$(moved modulefiledir)/pinpool" "$scratch/modules"
    # shellcheck source=/dev/null
    . "$modules" && module use "$scratch/modules"
}

the_module_does_what_print_env_does() {
    local expected
    export LD_PRELOAD=libm.so.6 ASAN_OPTIONS=exitcode=9
    mkdir -p ~/.pinpool && echo 'mpool_base_run_cache = none' >~/.pinpool/mca-params.conf
    trap 'rm -r ~/.pinpool' EXIT
    expected=$(eval "$("$bindir/pinpool-run" --print-env)" &&
        printenv LD_PRELOAD ASAN_OPTIONS PINPOOL_MCA_mpool_base_run_cache)
    use_modules && module load pinpool &&
        equals "$expected" printenv LD_PRELOAD ASAN_OPTIONS PINPOOL_MCA_mpool_base_run_cache &&
        equals "$bindir/pinpool-top" type -P pinpool-top && grep -F "$preload" /proc/self/maps &&
        module unload pinpool && [[ ! -v PINPOOL_MCA_mpool_base_run_cache ]]
}

unloading_leaves_other_preloads_even_after_a_bad_value() {
    local path
    export LD_PRELOAD=libm.so.6 ASAN_OPTIONS=exitcode=9
    use_modules && path=$PATH && module load pinpool && [[ $LD_PRELOAD != libm.so.6 ]] &&
        export PINPOOL_MCA_mpool_base_reserve=nonsense && module unload pinpool &&
        equals "libm.so.6 exitcode=9 $path" echo "$LD_PRELOAD $ASAN_OPTIONS $PATH"
}

a_bad_value_is_named_and_loads_nothing() {
    export PINPOOL_MCA_mpool_base_reserve=nonsense
    use_modules && ! module load pinpool 2>"$scratch/said" && grep nonsense "$scratch/said" &&
        [[ -z ${LD_PRELOAD-} ]]
}

the_prolog_gives_values_as_they_are() {
    local hostile="\$(touch\${IFS}$scratch/ran)'\"*"
    ln -s "$prolog" "$scratch/link" &&
        equals "export LD_PRELOAD=$hostile:$preload"$'\nexport ASAN_OPTIONS=verify_asan_link_order=0' \
            env -i LD_PRELOAD="$hostile" "$scratch/link" &&
        [[ ! -e $scratch/ran ]]
}

the_prolog_passes_on_no_newline() {
    export "$1"=$'a\nunset HOME'
    "$prolog" >"$scratch/said" && grep newline "$scratch/said" &&
        ! grep -v '^print ' "$scratch/said"
}

check "it installs" install_and_move
check "the ping-pong finds its library" the_ping_pong_finds_its_library
check "pkg-config names the new place" pkg_config_names_the_new_place
check "the TaskProlog gives values as they are" the_prolog_gives_values_as_they_are
check "the TaskProlog passes on no newline" the_prolog_passes_on_no_newline LD_PRELOAD
check "nor one in ASAN_OPTIONS" the_prolog_passes_on_no_newline ASAN_OPTIONS
if [[ ! -f $modules ]]; then
    skip_for_lack_of environment-modules "the modulefile"
    finish
fi
check "the module does what --print-env does, until it is unloaded" the_module_does_what_print_env_does
check "unloading it leaves other preloads, even after a bad value" \
    unloading_leaves_other_preloads_even_after_a_bad_value
check "a bad value is named, and the module is not loaded" a_bad_value_is_named_and_loads_nothing
finish
