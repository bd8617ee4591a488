#!/bin/bash
# The command that docs/cluster.md gives for a new adapter, with fewer iterations.
# shellcheck source=test/integration/pingpong/common.sh
. "$(dirname "$0")/../pingpong/common.sh"
require librdmacm is_built_with RDMACM

it_passes() {
    local options
    read -ra options < <(sed -n 's/^    pinpool-pingpong //p' "$srcdir/docs/cluster.md") || return
    passes "${options[@]}" --iterations 2
    holds '.setup.transport == "rdma"' '.late_peers > 0' '.total.invalidations > 0'
}

check "the first day's command passes" it_passes
finish
