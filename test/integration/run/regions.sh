#!/bin/bash
# What pinpool-run's cache saves, by the kernel's own count; what a program can notice; the report.
# shellcheck source=test/support/tap.sh
. "$(dirname "$0")/../../support/tap.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"
# shellcheck source=test/integration/run/common.sh
. "$srcdir/test/integration/run/common.sh"
needs_the_guest

here=$builddir/test/integration/run
late=("$here/load_late" "$here/.libs/messages.so")
tracing=$scratch/tracing probe=pinpool_$$
mkdir "$tracing"

clean_up() {
    echo 0 >"$tracing/events/kprobes/$probe/enable"
    echo "-:$probe" >>"$tracing/kprobe_events"
    umount "$tracing" && rm -rf "$scratch"
}

kernel_registrations() {
    local name count
    while read -r name count _; do
        [[ $name != "$probe" ]] || echo "$count"
    done <"$tracing/kprobe_profile"
}

# registers CONDITION COMMAND...: it succeeds, and the condition holds for the kernel's count.
registers() {
    local before count
    before=$(kernel_registrations)
    "${@:2}" || return
    count=$(($(kernel_registrations) - before))
    echo "$count registrations"
    (($1))
}

# reports STATUS ENDING SETTING HITS
reports() {
    ulimit -c 0
    ends_with "$1" "$run" --report --cache "$3" "${scenes:-$here/scenes}" end-by "$2" &&
        has_lines 1 "report for .*scenes .* under --cache $3" &&
        says ' registrations: +20 calls in [0-9.]+ ms, 0 failed' && says 'deregistrations: +20 calls' &&
        says "cache hits: +$4\$" && says 'peak pinned: +(64|128|192) KiB' &&
        says 'none +0.0% +64 KiB +1 +ulimit -l 1024$' &&
        says 'local +40.0% +(128|192) KiB' && says 'all +85.0% +(128|192) KiB'
}

says_why_nothing_is_cached() {
    ends_with 0 "$run" --report --mca monitor nosuch "$here/scenes" end-by return &&
        says '  registrations are not cached: .*nosuch' && says 'cache hits: +0$'
}

opens_one_pool_for_many_domains() {
    ends_with 0 "$run" --report --cache local --mca mpool_rdma_print_stats 1 "$here/scenes" domains - &&
        has_lines 1 '^pinpool: hits=0 ' && has_lines 1 '^pinpool: hits=[1-9]' &&
        says 'local +[0-9.]+% +64 KiB +1 '
}

sees_all_beside_a_dlsym_hook() {
    LD_PRELOAD=$here/.libs/dlsym_hook.so ends_with 0 "$run" --report "${late[@]}" dlsym source &&
        says ' registrations: +401 calls' && says 'deregistrations: +401 calls'
}

reports_for_go() {
    scenes=$here/go_scenes reports 4 exit_group local 8
}

trap clean_up EXIT
mount -t tracefs tracefs "$tracing" && echo "p:$probe rxe_reg_user_mr" >>"$tracing/kprobe_events" &&
    echo 1 >"$tracing/events/kprobes/$probe/enable"

check "400 messages register 401 times by themselves" registers 'count == 401' "$here/linked" called source
check "and under --cache none" registers 'count == 401' "$run" --cache none "$here/linked" called source
few='count > 8 && count <= 40'
check "and by default" registers 'count == 401' "$run" "$here/linked" called source
check "under --cache local, a tenth of that when linked" registers "$few" "$run" --cache local "$here/linked" called source
for how in called dlsym dlvsym; do
    check "a tenth when loaded late, and $how" registers "$few" "$run" --cache local "${late[@]}" "$how" source
done
check "regions with remote rights are not kept" \
    registers 'count > 400 && count <= 440' "$run" --cache local "$here/linked" called both
check "but are under --cache all" registers "$few" "$run" --cache all "$here/linked" called both

# Otherwise a timing would decide whether shared memory is kept.
check "what a program notices without pinpool-run" env RDMAV_FORK_SAFE=1 "$here/notice" none
for cache in none local all; do
    check "what it notices under --cache $cache" \
        env RDMAV_FORK_SAFE=1 "$run" --cache "$cache" "$here/notice" "$cache"
done
check "by default, nothing" env RDMAV_FORK_SAFE=1 "$run" "$here/notice" none
check "--report changes none of that" "$run" --report --cache local "$here/notice" local
check "a domain for each connection does not get a pool for each" opens_one_pool_for_many_domains
check "beside another preload's dlsym, every call is seen" sees_all_beside_a_dlsym_hook
check "a program's own pool is not cached again" "$run" --cache all "$here/own_pool"

check "the report at an exit" reports 0 return none 0
check "it says why nothing is cached" says_why_nothing_is_cached
check "after abort()" reports 134 abort local 8
check "after SIGTERM" reports 143 term all 17
check "not before the end, if the program's handler calls the one before it" \
    reports 0 return-after-term local 8
check "after _exit()" reports 3 _exit local 8
check "for a program that is marked as Go's, and ends as those do" reports_for_go
finish
