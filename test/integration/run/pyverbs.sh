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
modules=(test_mr test_pd test_qp)
if [[ ! -d $suite ]]; then
    skip_for_lack_of "python3-pyverbs with its documentation" "rdma-core's tests"
    finish
fi
ulimit -l unlimited
# The suite loads every module that it finds, so only these are copied.
mkdir "$scratch/tests" && cd "$scratch/tests" || exit
for module in __init__ args_parser base efa_base mlx5_base run_tests utils "${modules[@]}"; do
    zcat -f "$suite/$module.py"* >"$module.py"
done

# results COMMAND_PREFIX...: one line for each test. Sizes and flags are drawn at random, from one seed.
results() {
    PYTHONHASHSEED=0 PYTHONPATH=$scratch "$@" /usr/bin/python3 -c \
        'import os, random, runpy
random.seed(1)
runpy.run_path(os.path.abspath("run_tests.py"), run_name="__main__")' \
        --dev rxe0 --gid 1 -v >"$output" 2>&1
    sed -nE 's/^(test_[a-z0-9_]+ \(.*\)).*/\1/p; s/.* \.\.\. (ok|skipped|FAIL|ERROR).*/\1/p' "$output"
}

by_themselves() {
    results >"$scratch/plain"
    tail -n 40 "$output"
    (($(grep -c '^ok$' "$scratch/plain") >= 30))
}

same_under() {
    results "$run" --report --cache "$1" | diff "$scratch/plain" - &&
        says ' registrations: +[1-9][0-9]+ calls'
}

check "at least 30 of them pass by themselves" by_themselves
grep -E '^(Ran|OK|FAILED)' "$output" | sed 's/^/# /'
for cache in ${PINPOOL_TEST_CACHES:-all}; do
    check "the same results under --cache $cache" same_under "$cache"
done
finish
