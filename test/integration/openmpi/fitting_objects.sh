#!/bin/bash
# A job that fits its rdma.max must not register more for being capped.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/softroce.sh"

ranks=4 objects=400
check "two pairs take turns within 400 objects" \
    registers_as_on_stock "${on_ucx[@]}" -- "$turns" 16384 70 8
finish
