#!/bin/bash
# test_runtimes.sh [COUNT]: each language runs a threaded, allocating program COUNT times (once by
# default), with a pool open and its heaps registered. All but Go keep their hits.
# shellcheck source=test/integration/monitor/common.sh
source "$(dirname "$0")/common.sh"

count=${1:-1}
sources=$srcdir/test/integration/monitor/runtimes

runs() {
    local run
    for ((run = 0; run < count; run++)); do
        prints 'finished: 16' 'scan: active' 'hits: [1-9].*' 'invalidations: [1-9].*' \
            'times not caching: 0' -- timeout --signal=KILL 120 \
            env LD_PRELOAD="$programs/.libs/register_heaps.so" "$@" || return
    done
}

python_runs() {
    runs /usr/bin/python3 "$sources/churn.py"
}

java_runs() {
    javac -d "$scratch" "$sources/Churn.java" && runs java -Xms8m -Xmx256m -cp "$scratch" Churn
}

mono_runs() {
    mcs -out:"$scratch/Churn.exe" "$sources/Churn.cs" &&
        runs MONO_THREADS_SUSPEND=preemptive mono "$scratch/Churn.exe"
}

fortran_runs() {
    gfortran -O1 -fopenmp -o "$scratch/churn" "$sources/churn.f90" && runs "$scratch/churn"
}

# Under monitor=hooks it must go stale, or it proves nothing.
go_sends_right_bytes() {
    cd "$scratch" && cp "$sources/send.go" . &&
        GOCACHE=$scratch/cache GOPATH=$scratch/go CGO_ENABLED=1 \
            CGO_CFLAGS="-I$srcdir -I$srcdir/opal/include -I$builddir/opal/include" \
            CGO_LDFLAGS="$builddir/test/support/oracle/.libs/liboracle.a -L$builddir/.libs -lpinpool -luring" \
            go build -o send send.go || return
    export LD_LIBRARY_PATH=$builddir/.libs
    prints 'stale: 0 of 20' "pinpool.*$scratch/send can make mapping system calls.*" -- sh -c './send 2>&1' &&
        prints 'stale: [1-9].*' -- under hooks ./send
}

# check_with PROGRAM DESCRIPTION FUNCTION
check_with() {
    if command -v "$1" >/dev/null; then
        check "$2" "$3"
    else
        skip_for_lack_of "$1" "$2"
    fi
}

require_pins "inside language runtimes"
check_with /usr/bin/python3 "inside Python, with numpy" python_runs
check_with javac "inside Java" java_runs
check_with mcs "inside Mono" mono_runs
check_with gfortran "inside Fortran, with OpenMP" fortran_runs
check_with go "a Go program sends the right bytes" go_sends_right_bytes
finish
