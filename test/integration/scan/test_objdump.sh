#!/bin/bash
# test_objdump.sh [FILE...]: the scan finds the system call instructions that objdump shows. By default
# in a few libraries that have some, and a few that have none.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

objdump=objdump
list_sites=("$builddir/test/integration/scan/list_sites")

agrees() {
    "$objdump" -d --no-show-raw-insn "$1" |
        awk '$2 == "syscall" || $2 == "svc" { sub(/:/, "", $1); print $1 }' | sort >"$scratch/shown"
    "${list_sites[@]}" "$1" | awk '{ print $2 }' | sort >"$scratch/found"
    diff "$scratch/shown" "$scratch/found"
}

agrees_on_libc() {
    agrees "$1" && (($(wc -l <"$scratch/found") > 100))
}

library() {
    PATH=$PATH:/sbin ldconfig -p | awk -v name="$1.so." 'index($1, name) == 1 { print $NF; exit }'
}

agrees_on_aarch64() {
    cd "$srcdir" && aarch64-linux-gnu-gcc -O1 -D_GNU_SOURCE -I. -o "$scratch/list_sites" \
        test/integration/scan/list_sites.c opal/sys/code/{elf,isa_aarch64}.c || return
    objdump=aarch64-linux-gnu-objdump
    list_sites=(qemu-aarch64 -L /usr/aarch64-linux-gnu "$scratch/list_sites")
    agrees_on_libc /usr/aarch64-linux-gnu/lib/libc.so.6 && agrees /usr/aarch64-linux-gnu/lib/libm.so.6
}

is_refused() {
    "${list_sites[@]}" "$1" | grep ' error: '
}

if (($#)); then
    for file; do check "$file" agrees "$file"; done
    finish
fi
check libc agrees_on_libc "$(library libc)"
for name in libm liburing libucm libgomp libjemalloc libibverbs libz; do
    file=$(library "$name")
    [[ -z $file ]] || check "$name" agrees "$file"
done
head -c 100000 "$(library libc)" >"$scratch/truncated"
check "a truncated file is not understood" is_refused "$scratch/truncated"
check "nor is a script" is_refused "$0"
if [[ $(uname -m) == aarch64 ]]; then
    :
elif command -v aarch64-linux-gnu-gcc >/dev/null && command -v qemu-aarch64 >/dev/null; then
    check "on aarch64, emulated" agrees_on_aarch64
    check "a library for another processor is not understood" is_refused /usr/aarch64-linux-gnu/lib/libm.so.6
else
    skip_for_lack_of "aarch64-linux-gnu-gcc and qemu-aarch64" "on aarch64, emulated"
fi
finish
