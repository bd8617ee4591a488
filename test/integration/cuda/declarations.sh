#!/bin/bash
# Our own declarations of CUDA's driver interface, against cuda.h. pinpool builds without CUDA, so
# this skips where no toolkit is installed, also under CI. PINPOOL_TEST_CUDA names a toolkit's folder.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

read -ra cc <<<"${CC:-cc}"
ours=("$srcdir/mca/kind/cuda/libcuda.h" "$srcdir/test/gpu/api.h")

# The newest constant that we declare came with CUDA 12.8.
find_header_folder() {
    local folder
    for folder in ${PINPOOL_TEST_CUDA:+"$PINPOOL_TEST_CUDA"} /usr/local/cuda* /opt/cuda /usr; do
        grep -qs MAPPING_TYPE_PCIE "$folder/include/cuda.h" && echo "$folder/include" && return
    done
}

# holds: runs the statements on stdin, each a SAME(a, b) or a use of one of the macros below.
holds() {
    {
        cat <<'END'
#include "test/gpu/api.h"
#include <cuda.h>
#include <stdio.h>
#include <string.h>

#define HOLDS(condition, what) (checks++, (condition) || (faults++, puts(what " differs")));
#define SAME(a, b) HOLDS((long)(a) == (long)(b), #a)
#define TEXT(expanded) #expanded
#define SYMBOL(name, suffix, parameters) HOLDS(!strcmp(TEXT(name), #name #suffix), #name)
#define SIGNATURE(name, suffix, parameters) \
    HOLDS(__builtin_types_compatible_p(__typeof__(&name), pp_cu_result (*) parameters), #name)
#define FIELD(our, field, their, its) \
    SAME(offsetof(struct our, field), offsetof(their, its)) \
    SAME(sizeof ((struct our *)0)->field, sizeof ((their *)0)->its)

int main(void)
{
    int checks = 0, faults = 0;
END
        cat
        echo 'return faults || checks < 10; }'
    } >"$scratch/check.c"
    "${cc[@]}" -w -I"$srcdir" -idirafter "$headers" -o "$scratch/check" "$scratch/check.c" &&
        "$scratch/check"
}

constants() {
    sed -nE 's/^ *PP_(CU[A-Z_]*) = .*/SAME(PP_\1, \1)/p' "${ours[@]}" | holds
}

structs() {
    holds <<'END'
SAME(sizeof(struct chunk_properties), sizeof(CUmemAllocationProp))
FIELD(chunk_properties, type, CUmemAllocationProp, type)
FIELD(chunk_properties, location_type, CUmemAllocationProp, location.type)
FIELD(chunk_properties, location, CUmemAllocationProp, location.id)
FIELD(chunk_properties, for_rdma, CUmemAllocationProp, allocFlags.gpuDirectRDMACapable)
SAME(sizeof(struct chunk_access), sizeof(CUmemAccessDesc))
FIELD(chunk_access, location_type, CUmemAccessDesc, location.type)
FIELD(chunk_access, location, CUmemAccessDesc, location.id)
FIELD(chunk_access, flags, CUmemAccessDesc, flags)
END
}

headers=$(find_header_folder)
if [[ -n $headers ]]; then
    check "each constant has the value in $headers/cuda.h" constants
    check "each call has its versioned symbol" holds <<<'ALL_CUDA_CALLS(SYMBOL)'
    check "each call has its signature" holds <<<'ALL_CUDA_CALLS(SIGNATURE)'
    check "each struct has its layout" structs
else
    echo "ok $((tap_count += 1)) - our declarations match cuda.h # SKIP needs CUDA 12.8 or later"
fi
finish
