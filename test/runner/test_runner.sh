#!/bin/bash
# A runner that took a broken test for a good one would hide every other fault.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

# counts SUMMARY SCRIPT: the runner's last line and exit status, for a suite of that one script.
counts() {
    local expected=$1 status=0
    cd "$scratch" || return
    echo "$2" >case.sh
    WHERE=host "$srcdir/test/runner/run" case.sh "" "" "" >output || status=$?
    cat output
    [[ $(tail -n 1 output) == "$expected" ]] || return
    if [[ $expected == *" 0 failed"* ]]; then ((status == 0)); else ((status != 0)); fi
}

times_out() {
    PINPOOL_TEST_TIMEOUT=1 counts "0 passed, 1 failed, 0 skipped" "sleep 600" &&
        grep -q "timed out" output
}

hides_settings() {
    # shellcheck disable=SC2016 # for the inner script to expand
    OMPI_MCA_mpool=x PINPOOL_MCA_pin=x SLURM_LOCALID=1 counts "1 passed, 0 failed, 0 skipped" \
        '[[ -z $OMPI_MCA_mpool$PINPOOL_MCA_pin$SLURM_LOCALID$(ls -A ~) ]] && echo "ok 1"; echo 1..1'
}

shows_the_log() {
    counts "1 passed, 1 failed, 0 skipped" 'printf "1..2\nok 1\nnot ok 2\n# the clue\n"; exit 1' &&
        grep -q "the clue" output
}

# Copies the runner beside a guest that is only this machine, and runs the suite in $scratch/suite.
# suite HOST_TESTS GUEST_TESTS [NEWER_GUEST_TESTS]
suite() {
    local tree=$scratch/suite
    mkdir -p "$tree"/{test,contrib/softroce} && cp -r "$srcdir/test/runner" "$tree/test" || return
    # shellcheck disable=SC2016 # for that script to expand
    printf '#!/bin/bash\n[[ $1 != --newer ]] || { shift; export PINPOOL_TEST_NEWER=1; }\nexec "${@:4}"\n' >"$tree/contrib/softroce/run"
    chmod +x "$tree/contrib/softroce/run"
    cd "$tree" || return
    srcdir=$tree WHERE="host guest" PINPOOL_TEST_JOBS=${job_count-2} exec test/runner/run "$1" "" "$2" "" "${3-}"
}

# write_test NAME COMMANDS: a test that notes its name in the file "started", and passes with them.
write_test() {
    mkdir -p "$(dirname "$scratch/suite/$1")"
    echo "echo $1 >>started; await() { until grep -qx \$1 started; do sleep 0.01; done; }
        $2 && echo 'ok 1'; echo 1..1" >"$scratch/suite/$1"
}

# Each waits for another, so these end only if the host and two guests run side by side.
jobs_overlap() {
    write_test host.sh "await first.sh"
    write_test first.sh "await second.sh"
    write_test second.sh true
    (PINPOOL_TEST_TIMEOUT=60 suite host.sh "first.sh second.sh") &&
        diff <(sort "$scratch/suite/started") <(printf '%s.sh\n' first host second)
}

# shellcheck disable=SC2016 # for the tests to expand
boots_the_newer_kernel() {
    write_test usual.sh '[[ ! $PINPOOL_TEST_NEWER ]]'
    write_test newer.sh '[[ $PINPOOL_TEST_NEWER ]]'
    (suite "" usual.sh newer.sh) | grep -x "2 passed, 0 failed, 0 skipped"
}

starts_with_the_longest() {
    rm -f "$scratch/suite/started"
    write_test short.sh true
    write_test stress/long.sh true
    (job_count=1 suite "short.sh stress/long.sh" "") &&
        diff "$scratch/suite/started" <(printf '%s\n' stress/long.sh short.sh)
}

# The pipe ends when the last process that holds it does.
stops_its_tests() {
    local name
    for name in here there; do
        mkfifo "$scratch/$name"
        write_test "$name.sh" "sleep 600 >'$scratch/$name'"
    done
    suite here.sh there.sh &
    exec 3<"$scratch/here" 4<"$scratch/there"
    kill $! && timeout 60 cat <&3 && timeout 60 cat <&4
}

check "cases are counted" counts "2 passed, 0 failed, 1 skipped" \
    'printf "1..2\nok 1\nok 2 # SKIP needs x\n1..1\nok 1\n"'
check "cmocka's cases are counted once" counts "1 passed, 1 failed, 1 skipped" 'printf "%s\n" \
    "[==========] Running 3 test(s)." "[       OK ] a" "[  FAILED  ] b" "[  SKIPPED ] c" \
    "[==========] 3 test(s) run." "[  SKIPPED ] c" "[  FAILED  ] b"; exit 1'
check "a failure shows its log" shows_the_log
check "silence fails" counts "0 passed, 1 failed, 0 skipped" true
check "a crash fails" counts "1 passed, 1 failed, 0 skipped" 'printf "1..1\nok 1\n"; kill -9 $$'
check "stopping short fails" counts "1 passed, 1 failed, 0 skipped" 'printf "1..2\nok 1\n"'
check "a hang fails" times_out
check "the user's settings do not reach a test" hides_settings
check "the host and two guests run at once, and each test once" jobs_overlap
check "only its own tests get the newer kernel" boots_the_newer_kernel
check "the longest test starts first" starts_with_the_longest
check "a runner that is stopped stops its tests" stops_its_tests
finish
