#!/bin/bash
# What was built against the release, or written by it, must work with today's library and tools.
# "old" is the release, built here from git's history, and "new" is this build.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"
# shellcheck source=test/compat/release.sh
source "$srcdir/test/compat/release.sh"
# shellcheck source=test/fixtures/machines/machine.sh
source "$srcdir/test/fixtures/machines/machine.sh"

old=$scratch/old
declare -A libraries=([old]=$old [new]=$builddir/.libs)
new_doctor=$builddir/contrib/tools/doctor/pinpool-doctor
new_info=$builddir/contrib/tools/info/pinpool-info
read -ra cc <<<"${CC:-cc}"
EAGAIN=11 ENOENT=2

# The release's own build takes ten times as long. This one is unoptimised, pins only with mlock,
# and leaves hwloc out.
build_release() {
    local components='X(monitor,hooks) X(monitor,manual) X(mpool,grdma) X(mpool,rdma) X(pin,mlock)'
    local flags=(-std=gnu11 -w -fPIC -fvisibility=hidden -pthread -D_GNU_SOURCE -I. -Iopal/include
        '-DPP_SYSCONFDIR="/nonexistent"' '-DPACKAGE_VERSION="0.1.0"'
        "-DPP_BUILT_COMPONENTS(X)=$components" '-DPP_LEFT_OUT_COMPONENTS(X)=') sources libs tool
    cd "$release" && mkdir "$old" || return
    rm -r mca/pin/{uring,verbs} mca/monitor/userfaultfd
    mapfile -t sources < <(find opal mca -name '*.c' ! -name '*_hwloc.c' \
        \( ! -name 'arch_*' -o -name "arch_$(uname -m).c" \))
    read -ra libs < <(pkg-config --cflags --libs libevent_core jansson)
    "${cc[@]}" "${flags[@]}" -r "${sources[@]}" -o library.o || return
    "${cc[@]}" -shared -pthread library.o "${libs[@]}" -ldl -o "$old/libpinpool.so.0" \
        -Wl,-soname,libpinpool.so.0,--version-script=config/libpinpool.map,-z,now,-Bsymbolic-functions ||
        return
    for tool in doctor info; do
        "${cc[@]}" "${flags[@]}" contrib/tools/{"$tool",common}/*.c library.o "${libs[@]}" -ldl \
            -o "$old/pinpool-$tool" || return
    done
}

build_against_release() {
    local compile=("${cc[@]}" -Wall -Wextra -Werror -I"$release/opal/include") name
    for name in program member; do
        "${compile[@]}" "$srcdir/test/compat/$name.c" "$old/libpinpool.so.0" -o "$old/$name" || return
    done
    "${compile[@]}" -shared -fPIC "$srcdir/test/compat/components.c" -o "$old/components" || return
    for name in pin monitor mpool; do cp "$old/components" "$old/pinpool_${name}_old.so"; done
}

# with old|new PROGRAM ARGUMENT...: runs an old program on that library, with every symbol bound.
with() {
    LD_BIND_NOW=1 LD_LIBRARY_PATH=${libraries[$1]}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        "$old/$2" "${@:3}"
}

# on_both COMMAND...: the run on the old library shows that the test asks only what it promised.
on_both() {
    "$1" old "${@:2}" && "$1" new "${@:2}"
}

uses_components() {
    printf '%s\n' 'hold 5' release find signal find 'hold 4' |
        with "$1" member "component_path=$old" {pin,monitor,mpool}=old mpool_old_bytes=256k \
            mpool_base_local_size=3 >"$scratch/answers" 2>"$scratch/calls" || return
    cat "$scratch/answers" "$scratch/calls"
    [[ $(paste -sd , "$scratch/answers") == "-$EAGAIN 4,0 4,0 4,0 "?",-$ENOENT "?",0 4" ]] &&
        diff <(grep -v ^pinpool: "$scratch/calls" | sort) <(printf '%s\n' 'mpool: join old as one of 3' \
            'mpool: leave with 0 bytes charged' 'pin: close')
}

declare -A orders answers

# start_member old|new: one of two that share 32 units, so each has a share of 16 and a floor of 4.
start_member() {
    local pipe=$ledgers/$1 to from
    mkfifo "$pipe".{in,out}
    with "$1" member mpool=grdma pin=mlock mpi_leave_pinned=true "mpool_grdma_directory=$ledgers" \
        mpool_base_{max_registered=2m,reserve=0%,local_size=2} mpool_grdma_deadline_ms=60000 \
        <"$pipe.in" >"$pipe.out" &
    exec {to}>"$pipe.in" {from}<"$pipe.out"
    orders[$1]=$to answers[$1]=$from
    order "$1" look '0 0'
}

# order old|new LINE PATTERN: the member's answer must match.
order() {
    local answer
    echo "$2" >&"${orders[$1]}" && read -r answer <&"${answers[$1]}"
    echo "$1: $2: ${answer-no answer}"
    [[ ${answer-} =~ ^$3$ ]] || { echo "expected $3"; return 1; }
}

# sees_both INFO-TOOL
sees_both() {
    "$1" --node --mca mpool_grdma_directory "$ledgers" | tee "$ledgers/node" &&
        (($(grep -c ' member ' "$ledgers/node") == 2))
}

# lend FIRST SECOND: the first makes the ledger and borrows. Each then takes idle units from the
# other, which is asleep in read(), but never units that it holds.
lend() {
    ledgers=$(mktemp -dp "$scratch")
    start_member "$1" && start_member "$2" &&
        order "$1" 'hold 28' '0 28' && order "$2" 'hold 5' "-$EAGAIN 4" &&
        order "$1" release '0 28' && order "$2" 'hold 24' '0 28' && order "$1" look '0 4' &&
        order "$2" release '0 28' && order "$1" 'hold 28' '0 28' && order "$2" look '0 4' &&
        sees_both "$old/pinpool-info" && sees_both "$new_info"
}

# Every parameter that a file may set, in each of the release's syntaxes in turn, with a byte-order
# mark and CRLF. The value is the default, unless another is given here.
write_parameter_file() {
    printf '\xef\xbb\xbf# From 0.1.0\r\n'
    "$old/pinpool-info" --param all all --json | jq -r '
        {mpool: "^rdma", monitor: "hooks,manual", mpi_leave_pinned: "on",
         mpool_base_max_registered: "1.5 GiB", mpool_base_local_size: "0x10", mpool_base_reserve: "25",
         mpool_base_budget_binds: "idle", mpool_rdma_rcache_size_limit: "unlimited",
         mpool_grdma_rcache_count_limit: "4k"} as $values |
        [.parameters[] | select(.name != "param_files" and .name != "monitor_strict")] | to_entries[] |
        .value.name as $name | ($values[$name] // .value.default | tojson) as $value |
        ["\($name) = \($value) # a", "export OMPI_MCA_\($name)=\($value)", "--mca \($name) \($value)",
         "PINPOOL_MCA_\($name): \($value) // b"][.key % 4] + "\r"'
}

# has_all_of OLD NEW [JQ-FILTER]: each value of the old document is at the same place in the new.
has_all_of() {
    jq -rn --slurpfile old "$1" --slurpfile new "$2" "
        [\$old[0], \$new[0] | ${3-.}] as [\$was, \$is] | [\$was | tostream | select(length == 2)] |
        if length < 20 then error(\"the old document is nearly empty\") else .[] end |
        . as [\$path, \$value] | select(\$value != [] and \$value != (\$is | getpath(\$path))) |
        \"\(\$path): was \(\$value), is \(\$is | getpath(\$path))\"" >"$scratch/changes" &&
        ! grep . "$scratch/changes"
}

reads_parameter_file() {
    local show=(--param all all --json)
    export PINPOOL_MCA_param_files=$scratch/params.conf
    PINPOOL_MCA_param_files=none write_parameter_file >"$scratch/params.conf" &&
        "$old/pinpool-info" "${show[@]}" >"$scratch/old.json" &&
        "$new_info" "${show[@]}" >"$scratch/new.json" &&
        has_all_of "$scratch"/{old,new}.json '.parameters | INDEX(.name) | del(.monitor_strict) | map_values({value, source})' &&
        with new member </dev/null 2>"$scratch/warnings" && ! grep . "$scratch/warnings"
}

# replays DOCTOR-OPTION...: what the old doctor saves gives the new one the same facts and findings.
# The sentences and the advice are free to improve.
replays() {
    rm -rf "$scratch/saved"
    "$old/pinpool-doctor" --save "$scratch/saved" "$@"
    "$old/pinpool-doctor" --root "$scratch/saved" --json >"$scratch/old.json"
    local old_status=$?
    "$new_doctor" --root "$scratch/saved" --json >"$scratch/new.json"
    (($? == old_status && old_status < 2)) &&
        has_all_of "$scratch"/{old,new}.json '.findings |= (INDEX(.id) | map_values(del(.text, .fix, .needs)))'
}

replays_a_login() {
    new_machine
    put /etc/security/limits.conf '@rdma - memlock 1024' '* hard memlock 64k'
    process 1 systemd 8M
    process 700 sshd 8M
    uid=1000
    process 710 bash 1M
    process 720 app 1M 1000
    replays --root "$machine" --pid 720 &&
        jq -e '.lines != [] and .verdict.binding == "memlock"' "$scratch/new.json"
}

if ! command -v jq >/dev/null || [[ ! -x $new_doctor ]]; then
    skip_for_lack_of "jq and jansson" "the release's promises"
elif unpack_release "the release's promises" opal mca config contrib/tools; then
    check "the release builds" build_release
    check "programs and components build against it" build_against_release
    check "an old program works" on_both with program
    check "old components of each framework work" on_both uses_components
    check "old and new lend to each other, in a ledger that the old made" lend old new
    check "old and new lend to each other, in a ledger that the new made" lend new old
    check "an old parameter file means the same" reads_parameter_file
    check "an old recording of this machine means the same" replays
    check "an old recording of a login with a low limit means the same" replays_a_login
fi
finish
