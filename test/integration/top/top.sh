#!/bin/bash
# pinpool-top's printed outputs and the doctor, on real processes.
# shellcheck source=test/integration/top/common.sh
. "$(dirname "$0")/common.sh"

doctor=$(stage contrib/tools/doctor/pinpool-doctor)
ODD_NAME=$'a"\\\n\e[2J\xff\xe4\xb8\x96}'

# Debian 12 has promtool only in the package of a server that starts when it is installed. So it is
# taken out of its package, once, and nothing is installed.
find_promtool() {
    local folder=$builddir/test/integration/top/promtool package
    command -v promtool && return
    [[ $builddir != */build-debian ]] || return # a package build may download nothing
    for package in promtool prometheus; do
        [[ -x $folder/usr/bin/promtool ]] && break
        (cd "$scratch" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" &&
            mkdir -p "$folder" && dpkg-deb --fsys-tarfile "$package"_*.deb |
            tar -xC "$folder" ./usr/bin/promtool) &>/dev/null || rm -rf "$folder"
    done
    [[ -x $folder/usr/bin/promtool ]] && echo "$folder/usr/bin/promtool"
}

test_bad_options_are_named() {
    run 2 "$top" --pid 12x && says '"12x"'
    run 2 "$top" --json --once && says 'only one of'
    run 2 "$top" 12 && says --pid
    run 2 "$top" --pid 2147483647 && says 'no process 2147483647'
    run 2 bash -c "'$top' --json >/dev/full" && says 'cannot write'
}

test_a_healthy_and_a_thrashing_process_differ() {
    start cycle 4 healthy
    eventually shows "$pid" '.state == "ok" and .misses == 4 and .hits >= 80 and .evictions == 0 and
        .pinned_bytes == 262144 and .command == "healthy" and .device == "mlock"' &&
        start_thrashing
    eventually shows "$pid" '.state == "thrashing" and .evictions_per_second > 0 and
        .limit_bytes == 524288 and (.pools[0] | .misses_by_reason.absent == .misses and
        .pin_seconds > 0 and .unpin_seconds > 0 and .remedy.suggested >= 1048576)'
}

test_a_pool_that_does_not_cache_says_why() {
    start cycle 4 uncached monitor=nosuch
    eventually shows "$pid" '.hits == 0 and (.pools[0].why_not_caching | contains("nosuch"))'
    run 0 as_owner "$top" --once --pid "$pid"
    says nosuch
}

test_the_table_fits_and_needs_no_terminal() {
    start hold 32 a-very-long-name
    run 0 as_owner "$top"
    says "$(uname -n): " 'RAM, pinned' 'PINNED/LIMIT'
    fits_80_columns
    grep -E "^ *$pid .* a-very-lon\+ mlock +2.0M/3.5M ###\.\.\. .* (ok|missing)$" <<<"$report"
}

test_a_process_without_pinpool_is_listed() {
    start lock 60 plain
    shows "$pid" ".locked_bytes == 60 * 65536 and .limit_bytes == $memlock and .state == \"full\" and
        .uses_pinpool == false and (has(\"hits\") | not)"
}

test_a_refused_process_is_listed_even_with_nothing_pinned() {
    memlock=32768 start hold 1 starved
    shows "$pid" '.state == "refused" and .pinned_bytes == 0 and
        (.pools[0].last_refusal.text | contains("RLIMIT_MEMLOCK is 32 KiB"))' || return
    run 0 as_owner "$top" --once --pid "$pid"
    says "starved (pid $pid, " 'is refused' 'Last refusal' 'RLIMIT_MEMLOCK'
    fits_80_columns
}

test_a_stopped_process_is_read_and_a_killed_one_is_gone() {
    start cycle 4 sleeper mpool=grdma
    kill -STOP "$pid"
    eventually shows "$pid" '.state == "stopped" and .misses == 4 and .pools[0].mpool == "grdma"'
    end_jobs
    as_owner "$top" --json | jq -e "all(.processes[]; .pid != $pid)"
}

# Enough of them for the work to be divided among threads.
test_a_crowd_is_listed_whole_and_each_once() {
    local pids=() i
    for ((i = 0; i < 20; i++)); do
        start hold 1 "member$i" && pids+=("$pid")
    done
    for ((i = 0; i < 400; i++)); do sleep 600 & done
    as_owner "$top" --json | jq -e --argjson pids "[$(IFS=, && echo "${pids[*]}")]" \
        '[.processes[] | select((.pid | IN($pids[])) and .misses == 1).pid] == ($pids | sort)'
}

test_a_process_whose_main_thread_has_ended() {
    start orphan 2 orphan
    eventually grep -q zombie "/proc/$pid/status"
    shows "$pid" '.misses == 2 and .locked_bytes == 131072'
}

test_the_parameter_turns_the_counters_off() {
    start hold 2 private mpool_base_publish=false
    shows "$pid" '.locked_bytes == 131072 and .uses_pinpool == false'
}

another_user() {
    start hold 2 theirs
    test_uid=$((test_uid + 4000))
    shows "$pid" '.locked_bytes == 131072 and .uses_pinpool == null' || return
    shows "$pid" '.state == "unknown"' || return
    run 0 as_owner "$top" --once
    says 'Not seen: the counters and devices of' 'root sees them'
}
if ((EUID == 0)); then
    check "another user sees the pins, and is told what is closed" another_user
else
    echo "ok $((tap_count += 1)) - another user # SKIP needs root; the guest has that test too"
fi

test_names_stay_text() {
    local options
    start_thrashing "$ODD_NAME"
    for options in --once --json --prometheus "--pid $pid"; do
        # shellcheck disable=SC2086 # one or two words
        run 0 as_owner "$top" $options
        lacks $'\e' $'\xff'
    done
    shows "$pid" '.command | startswith("a\"\\") and endswith("\\x1b[2J\\xff\u4e16}")'
}

promtool_accepts() {
    start_thrashing "$ODD_NAME"
    run 0 as_owner "$top" --prometheus
    says "pinpool_pool_evictions_total{pid=\"$pid\"," "{reason=\"absent\",pid=\"$pid\"," \
        'pinpool_ceiling_limit_bytes{ceiling="ram"'
    "$promtool" check metrics <<<"$report"
}
if promtool=$(find_promtool); then
    check "promtool accepts the output" promtool_accepts
else
    skip_for_lack_of promtool "promtool accepts the output"
fi

# doctor_finds ID [OPTION...]
doctor_finds() {
    report=$(as_owner "$doctor" --pid "$pid" --json "${@:2}")
    jq -e --arg id "$1" 'any(.findings[]; .id == $id)' <<<"$report"
}

test_the_doctor_tells_thrashing_from_health() {
    start cycle 4 healthy
    doctor_finds counters --need 64K || fail "$report"
    says '"status": "ok"'
    start_thrashing
    eventually doctor_finds thrashing --need 64K
    says '"status": "problem"' 'raise mpool_rdma_rcache_size_limit from 512 KiB'
}

test_the_doctor_never_tells_a_refused_process_that_it_is_fine() {
    start hold 4 starved mpool_rdma_rcache_size_limit=128K
    mkdir -m 777 "$scratch/out"
    run 1 as_owner "$doctor" --pid "$pid" --need 64K --save "$scratch/out/saved"
    says 'was refused' 'mpool_rdma_rcache_size_limit is 128 KiB'
    run 1 "$doctor" --root "$scratch/out/saved" --need 64K
    says 'was refused' 'mpool_rdma_rcache_size_limit is 128 KiB'
}

test_the_doctor_sees_thrashing_between_two_bursts() {
    start burst 16 bursty mpool_rdma_rcache_size_limit=512K
    eventually shows "$pid" '.evictions_per_second == 0'
    run 1 as_owner "$doctor" --pid "$pid" --need 64K
    says 'has been thrashing' 'raise mpool_rdma_rcache_size_limit from 512 KiB'
}

test_the_doctor_sees_a_refusal_after_the_main_thread_has_ended() {
    start orphan 4 orphan mpool_rdma_rcache_size_limit=128K
    eventually grep -q zombie "/proc/$pid/status"
    run 1 as_owner "$doctor" --pid "$pid" --need 64K
    says 'was refused' 'locked 128 KiB'
}

test_a_child_is_not_given_its_parents_counters() {
    start parent 4 parent mpool_rdma_rcache_size_limit=128K
    local child
    child=$(sed -n 's/^child //p' "$scratch/said")
    run 0 as_owner "$top" --once --pid "$child"
    says 'publishes no counters'
    run 0 as_owner "$doctor" --pid "$child" --need 64K
    lacks 'Its pool'
}

run_tests
