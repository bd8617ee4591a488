#!/bin/bash
# rdma-core's own tests give the same results with and without pinpool-run.
# shellcheck source=test/support/tap.sh
. "$(dirname "$0")/../../support/tap.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"
# shellcheck source=test/integration/run/common.sh
. "$srcdir/test/integration/run/common.sh"
needs_the_guest

suite=/usr/share/doc/rdma-core/tests
if [[ ! -d $suite ]]; then
    skip_for_lack_of "python3-pyverbs with its documentation" "rdma-core's tests"
    finish
fi
ulimit -l unlimited
# The suite loads every test module that it finds, so only three are copied. Debian compresses some.
shopt -s extglob
mkdir "$scratch/tests" && cd "$scratch/tests" || exit
cp "$suite"/!(test_*|__pycache__) "$suite"/test_{mr,pd,qp}.py* . && gunzip ./*.gz

# results COMMAND_PREFIX...: each test's name and verdict. Sizes and flags are drawn at random, from one seed.
results() {
    PYTHONHASHSEED=0 PYTHONPATH=$scratch "$@" /usr/bin/python3 -c \
        'import os, random, runpy
random.seed(1)
runpy.run_path(os.path.abspath("run_tests.py"), run_name="__main__")' \
        --dev rxe0 --gid 1 -v >"$output" 2>&1
    grep -oE '^test_[a-z0-9_]+ \([^)]*\)| \.\.\. (ok|skipped|FAIL|ERROR)' "$output"
}

by_themselves() {
    results >"$scratch/plain"
    tail -n 40 "$output"
    (($(grep -c '^ ... ok$' "$scratch/plain") >= 30))
}

same_under() {
    results "$run" --report --cache "$1" | diff "$scratch/plain" - &&
        says ' registrations: +[1-9][0-9]+ calls'
}

check "at least 30 of them pass by themselves" by_themselves
grep -E '^(Ran|OK|FAILED)' "$output" | sed 's/^/# /'
for cache in "${caches[@]}"; do
    check "the same results under --cache $cache" same_under "$cache"
done
finish
