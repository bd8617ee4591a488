#!/bin/bash
# pinpool-run's command line, and programs that never touch verbs.
# shellcheck source=test/support/tap.sh
. "$(dirname "$0")/../../support/tap.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"
# shellcheck source=test/integration/run/common.sh
. "$srcdir/test/integration/run/common.sh"

bystander=$builddir/test/integration/run/bystander

# fails STATUS PATTERN ARGUMENT...: with one line, and without running anything.
fails() {
    ends_with "$1" "$run" "${@:3}" && has_lines 1 . && says "^pinpool-run: .*$2"
}

# shellcheck disable=SC2016 # the inner shell expands them
becomes_the_program() {
    local pid
    "$run" sh -c 'echo "$$ $1"; exit 7' sh --report >"$output" &
    pid=$!
    wait "$pid"
    (($? == 7)) && says "^$pid --report\$"
}

passes_settings_to_children() {
    LD_PRELOAD=libm.so.6 ends_with 0 "$run" --mca mpool rdma --cache all -- sh -c 'env; true' &&
        says '^PINPOOL_MCA_mpool=rdma$' && says '^PINPOOL_MCA_mpool_base_run_cache=all$' &&
        says '^LD_PRELOAD=libm.so.6:/.*/pinpool-preload.so$'
}

leaves_a_bystander_alone() {
    "$bystander" >"$scratch/plain" && "$run" "$@" "$bystander" >"$scratch/under" 2>"$output" &&
        diff "$scratch/plain" "$scratch/under" && says '^next: pinpool-preload.so pinpool-preload.so$'
}

reports_once_that_nothing_registered() {
    ends_with 0 "$run" --report sh -c '/bin/true; /bin/true; :' && has_lines 1 . &&
        says '^pinpool-run: sh .* made no registration'
}

# shellcheck disable=SC2016 # the inner shell expands it
keeps_the_report_out_of_a_file() {
    "$run" --report sh -c 'exec 2>"$1"; :' sh "$scratch/data" && [[ -e $scratch/data && ! -s $scratch/data ]]
}

serves_each_copy_of_libibverbs() {
    local build=("${CC:-cc}" "$srcdir/test/integration/run/two_copies.c") name
    cd "$scratch" && "${build[@]}" -ldl -o host || return
    for name in libibverbs.so.1 libibverbs-1a2b.so.1; do
        mkdir "copy$name" && "${build[@]}" -shared -fPIC -DLIBRARY -Wl,-soname,"$name" -o "copy$name/$name" &&
            "${build[@]}" -shared -fPIC -DPLUGIN "copy$name/$name" -Wl,-rpath,"$PWD/copy$name" \
                -o "with-$name" || return
    done
    ends_with 0 "$run" ./host ./with-libibverbs-1a2b.so.1 && has_lines 0 . &&
        ends_with 0 "$run" ./host ./with-libibverbs{.so.1,-1a2b.so.1,.so.1} &&
        ends_with 0 "$run" ./host ./with-libibverbs{-1a2b.so.1,.so.1,-1a2b.so.1}
}

runs_from_the_build_directory() {
    ends_with 0 "$builddir/contrib/tools/run/pinpool-run" env &&
        says "^LD_PRELOAD=$(realpath "$builddir")/contrib/tools/run/.libs/pinpool-preload.so"
}

# Twice, as a login script and a modulefile may.
prints_lines_that_a_shell_takes_literally() {
    local odd=$'/tmp/it\'s "$(exit)" `a`\\ *'
    export LD_PRELOAD=libm.so.6
    for _ in 1 2; do
        ends_with 0 "$run" --print-env --cache none --mca mpool_grdma_directory "$odd" &&
            has_lines 4 . && has_lines 4 '^export ' && eval "$(<"$output")" || return
    done
    [[ $(printenv PINPOOL_MCA_mpool_grdma_directory) == "$odd" ]] &&
        [[ $(printenv PINPOOL_MCA_mpool_base_run_cache) == none ]] &&
        [[ $LD_PRELOAD == "libm.so.6:${run%/*}/pinpool-preload.so" ]]
}

printed_lines_leave_a_bystander_alone() {
    "$bystander" >"$scratch/plain" && eval "$("$run" --print-env)" &&
        "$bystander" 2>"$output" | diff "$scratch/plain" - && says '^next: pinpool-preload.so '
}

takes_the_cache_from_a_file() {
    echo 'mpool_base_run_cache = Local' >"$scratch/site.conf"
    export PINPOOL_MCA_param_files=$scratch/site.conf
    ends_with 0 "$run" env && says '^PINPOOL_MCA_mpool_base_run_cache=local$' &&
        ends_with 0 "$run" --cache auto env && never_says '^PINPOOL_MCA_mpool_base_run_cache=local$'
}

runs_a_program_with_address_sanitizer() {
    echo 'int main(void) { return 5; }' | ${CC:-cc} -fsanitize=address -x c -o "$scratch/asan" - &&
        ends_with 5 "$run" "$scratch/asan" && has_lines 0 .
}

# Its function hides the preload's.
runs_one_with_default_options_of_its_own() {
    echo 'const char *__asan_default_options(void) { return ""; } int main(void) { return 5; }' |
        ${CC:-cc} -fsanitize=address -x c -o "$scratch/asan" - &&
        ends_with 5 "$run" "$scratch/asan" && has_lines 0 . &&
        ASAN_OPTIONS=exitcode=9 ends_with 0 "$run" "$run" env &&
        says '^ASAN_OPTIONS=exitcode=9:verify_asan_link_order=0$'
}

# ThreadSanitizer changes the exit status there if it has seen a race.
passes_exit_on() {
    echo 'void _exit(int), exit(int); void _exit(int status) { exit(status + 1); }' |
        ${CC:-cc} -shared -fPIC -x c -o "$scratch/libexit.so" - &&
        echo 'void _exit(int); int main(void) { _exit(5); }' |
        ${CC:-cc} -x c -o "$scratch/exits" - -x none "$scratch/libexit.so" &&
        ends_with 6 "$run" "$scratch/exits"
}

warns_of_a_static_program() {
    echo 'int main(void) { return 5; }' | ${CC:-cc} -static -x c -o "$scratch/static" - &&
        PATH=$PATH:$scratch ends_with 5 "$run" static && says 'static is statically linked.*not reached'
}

warns_of_a_set_user_id_program() {
    cp /bin/true "$scratch/setuid" && chmod u+s "$scratch/setuid" &&
        ends_with 0 "$run" "$scratch/setuid" && says 'is set-user-ID.*not reached'
}

links_with_libc_alone() {
    readelf -d "${run%/*}/pinpool-preload.so" >"$output" && says 'NEEDED.*libc\.so' &&
        never_says 'NEEDED.*(verbs|pinpool)'
}

# The loader would not start a program whose glibc lacks one. test/release/on-rhel8 runs such programs.
needs_no_version_after_glibc_2_17() {
    readelf -V "${run%/*}/pinpool-preload.so" | grep -o 'Name: GLIBC_[^ ]*' >"$output" && says GLIBC_2 &&
        never_says 'GLIBC_2\.(1[89]|[2-9][0-9])'
}

refuses_to_run_from() {
    mkdir "$scratch/$1" && cp "$run" "${run%/*}/pinpool-preload.so" "$scratch/$1" &&
        run="$scratch/$1/pinpool-run" fails 2 'has a space, a colon or a dollar sign' true
}

# sees_a_soft_limit_of KIB OPTION...: from 64 KiB, under a hard limit of 1 MiB.
sees_a_soft_limit_of() {
    ends_with 0 unprivileged $((1 << 20)) prlimit --memlock=65536: "$run" "${@:2}" \
        bash -c 'ulimit -S -l' && says "^$1\$"
}

check "it becomes the program" becomes_the_program
check "children inherit its settings" passes_settings_to_children
check "it leaves the soft limit alone" sees_a_soft_limit_of 64
check "unless it is to raise it" sees_a_soft_limit_of 1024 --mca mpool_base_raise_memlock true
check "it runs from the build directory" runs_from_the_build_directory
check "a program without verbs gets no thread, hook or descriptor" leaves_a_bystander_alone
check "nor with --report" leaves_a_bystander_alone --cache all --report
check "--report says so once if nothing was registered" reports_once_that_nothing_registered
check "the report stays out of a file that took the place of stderr" keeps_the_report_out_of_a_file
check "plug-ins may bring their own copies of libibverbs (stand-ins)" serves_each_copy_of_libibverbs
check "--cache is a parameter too" takes_the_cache_from_a_file
check "--print-env quotes its values, and may be repeated" prints_lines_that_a_shell_takes_literally
check "after it, a program without verbs gets no thread, hook or descriptor" \
    printed_lines_leave_a_bystander_alone
check "a program with AddressSanitizer runs" runs_a_program_with_address_sanitizer
check "also one with default options of its own" runs_one_with_default_options_of_its_own
check "another library's _exit is called too" passes_exit_on
check "the preload needs neither libibverbs nor libpinpool" links_with_libc_alone
check "nor a glibc after 2.17" needs_no_version_after_glibc_2_17
check "no program" fails 2 'no program' --report --
check "a missing program" fails 127 'cannot run no\\x1bsuch: No such file' $'no\esuch'
check "a file that is no program" fails 126 'Permission denied' /etc/passwd
check "an unknown option" fails 2 'unknown option --cash' --cash all true
check "a bad --cache" fails 2 'none, local or all, not "some"' --cache some true
check "--cache without a value" fails 2 'needs auto, none, local or all' --cache
check "--mca without a value" fails 2 'a name and a value' --mca mpool
check "a name that no variable can have" fails 2 'only letters' --print-env --mca 'a;b' 1
check "--print-env with a program" fails 2 'runs no program' --print-env true
check "a bad parameter" fails 2 'mpool_base_reserve.*lots' --mca mpool_base_reserve lots true
check "also for --print-env" fails 2 'mpool_base_reserve.*lots' --print-env --mca mpool_base_reserve lots
check "a path that LD_PRELOAD cannot hold" refuses_to_run_from "a b"
check "one with a word that the loader would replace" refuses_to_run_from "\$LIB"
check "a static program" warns_of_a_static_program
check "a set-user-ID program" warns_of_a_set_user_id_program
finish
