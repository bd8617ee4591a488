#!/bin/bash
# The hooks by themselves: on this processor, and on aarch64 under qemu-user.
# shellcheck source=test/integration/monitor/common.sh
source "$(dirname "$0")/common.sh"

cross_cc=aarch64-linux-gnu-gcc

holds_on_aarch64() {
    local here=test/integration/monitor
    cd "$srcdir" || return
    local flags=(-O1 -Wall -Wextra -Werror -D_GNU_SOURCE -pthread -mbranch-protection=standard
        -I. -Iopal/include)
    "$cross_cc" -shared -fPIC -o "$scratch/storage.so" "$here"/storage.c &&
        "$cross_cc" "${flags[@]}" -shared -fPIC -o "$scratch/inline_calls.so" "$here"/inline_calls.c \
            opal/sys/mappings/raw_syscall.c &&
        "$cross_cc" "${flags[@]}" -o "$scratch/hooks_alone" \
            "$here"/{hooks_alone,routes,forms_libc,forms_mapping}.c \
            mca/monitor/hooks/{arch_aarch64,arrivals,hooks,intercept,libc,patch,peers}.c \
            opal/sys/{lines,page_locks,rings,code/elf,code/isa_aarch64}.c opal/sys/mappings/*.c \
            opal/util/{descriptor,fork,interval_tree,lock,log,pages,parse/span,text}.c -ldl &&
        MONITOR_MODULES=$scratch qemu-aarch64 -L /usr/aarch64-linux-gnu "$scratch/hooks_alone"
}

check "on $(uname -m)" "$programs/hooks_alone"
if [[ $(uname -m) == aarch64 ]]; then
    :
elif command -v "$cross_cc" >/dev/null && command -v qemu-aarch64 >/dev/null; then
    check "on aarch64, emulated" holds_on_aarch64
else
    skip_for_lack_of "$cross_cc and qemu-aarch64" "on aarch64, emulated"
fi
finish
