#!/bin/bash
# The program behind `make check-gpu` works. Here it runs on a stand-in for libcuda, not on a GPU.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

program=$builddir/test/gpu/check-gpu
stand_in=$builddir/test/gpu/stand_in/.libs
old_driver=$builddir/test/integration/cuda/old/.libs

# says LIBCUDA-FOLDER STATUS TEXT COMMAND...
says() {
    local status=0
    LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "${@:4}" >"$scratch/said" 2>&1 || status=$?
    cat "$scratch/said"
    ((status == $2)) && grep -qF -- "$3" "$scratch/said"
}

runs_everything() {
    says "$stand_in" 0 "11 of 11 trials passed, and 10 of 10 questions" "$program" &&
        grep -q "a stand-in, not a GPU" "$scratch/said" &&
        grep -q "the old export reads 0xaa" "$scratch/said"
}

bundle_runs() {
    "$srcdir/test/gpu/bundle" "$program" "$scratch/a bundle" &&
        [[ -n $(compgen -G "$scratch/a bundle/lib/libZydis*") ]] &&
        says "$stand_in" 0 "1 of 1 trials passed, and 0 of 0" "$scratch/a bundle/run" reuse &&
        ! grep glibc "$scratch/said"
}

bundle_brings_its_glibc() {
    mkdir "$scratch/bin" && printf '#!/bin/sh\necho glibc 2.9\n' >"$scratch/bin/getconf" &&
        chmod +x "$scratch/bin/getconf" &&
        PATH=$scratch/bin:$PATH says "$stand_in" 0 "own is used" "$scratch/a bundle/run" reuse
}

# An empty file hides any driver that this machine has.
mkdir "$scratch/none" && touch "$scratch/none/libcuda.so.1"

check "on the stand-in, every trial passes and every question is answered" runs_everything
check "a trial that fails is named, and the others still run" \
    says "$stand_in" 1 "1 of 2 trials passed" \
    env PINPOOL_MCA_kind_cuda_count_limit=0 "$program" hit managed
check "without a driver, it says what it needs" \
    says "$scratch/none" 2 "needs an NVIDIA GPU and a driver" "$program"
check "with an old driver, it names what is missing" \
    says "$old_driver" 2 "undefined symbol: cu" "$program"
check "without a GPU, it says so" \
    says "$stand_in" 2 "finds no GPU" env CUDA_VISIBLE_DEVICES= "$program"
check "an unknown step gets the list" says "$stand_in" 2 "no-context" "$program" nonsense
check "the bundle runs from its own folder" bundle_runs
check "where glibc claims to be older, it uses its own" bundle_brings_its_glibc

stub=$(compgen -G "${PINPOOL_TEST_CUDA:-/usr/local/cuda}/lib*/stubs/libcuda.so" | head -n 1)
if [[ -n $stub ]]; then
    mkdir "$scratch/stub" && ln -s "$stub" "$scratch/stub/libcuda.so.1"
    check "the toolkit's stub has every symbol, and is recognised" \
        says "$scratch/stub" 2 "stub, not a driver: cuInit gave error 34" "$program"
else
    echo "ok $((tap_count += 1)) - the toolkit's stub is recognised # SKIP needs a CUDA toolkit"
fi
finish
