#!/bin/bash
# Jobs that fit their locked-memory limit must not register more for being capped.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

memlock=$((32 << 20))
check "UCX: 11 MiB of 32" registers_as_on_stock "${on_ucx[@]}" -- "$turns" 262144 32 5
check "libfabric: likewise" registers_as_on_stock "${on_libfabric[@]}" -- "$turns" 262144 32 5
memlock=$((16 << 20))
cp "$srcdir/test/integration/openmpi/cycle.py" "$HOME"
check "mpi4py: 11 MiB of 16" registers_as_on_stock "${on_ucx[@]}" -- /usr/bin/python3 cycle.py
finish
