#!/bin/bash
# Pools that are opened by a library's constructor.
# shellcheck source=test/integration/monitor/common.sh
source "$(dirname "$0")/common.sh"

export UCX_MEM_BISTRO_GRACE_DURATION=0us UCX_WARN_UNUSED_ENV_VARS=n

meets_a_constructor() {
    prints 'hooks: active' 'scan: active' -- "$programs/in_constructor" "$programs/.libs/constructor.so" "$1"
}

require_pins "pools that constructors open"
check "a constructor opens a pool during the first open" meets_a_constructor open
if is_installed libucs.so.0; then
    check "a constructor opens a pool while the hooks are retested" meets_a_constructor retest
else
    skip_for_lack_of UCX "a constructor opens a pool while the hooks are retested"
fi
finish
