#!/bin/bash
# Today's library and tools read what earlier versions stored. fixtures/README.md describes that.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "$0")/../integration/doctor/common.sh"

fixtures=$srcdir/test/formats/fixtures
segment=$fixtures/ledger-1.segment
stand_in=$builddir/test/formats/stand_in
member=$builddir/test/integration/info/member
info=$builddir/contrib/tools/info/pinpool-info
top=$builddir/contrib/tools/top/pinpool-top

# has_all_of OLD NEW: each value of the old JSON text is at the same place in the new, and its arrays
# are as long. Objects may have gained keys.
has_all_of() {
    local changes
    changes=$(jq -rn --argjson old "$1" --argjson new "$2" '
        def outline: if type == "array" then "\(length) items" else . end;
        $old | path(..) as $path | (getpath($path) | outline) as $was |
        ($new | getpath($path) | outline) as $is |
        select(($was | type) != "object" and $was != $is) | "\($path): was \($was), is \($is)"') ||
        fail "that is not JSON"
    [[ -z $changes ]] || fail "$changes"
}

# A build lists no parameter of a component that it lacks.
is_built() {
    grep -q "PP_BUILT_COMPONENTS.*X($1, $2)" "$builddir/pinpool_config.h"
}

# values_arrive FILE. mpool_rdma_NAME and mpool_grdma_NAME may be listed as one.
values_arrive() {
    local expected listed component
    local one_name='with_entries(.key |= sub("^mpool_grdma_"; "mpool_rdma_"))'
    expected=$(jq "$one_name" "$fixtures/parameters.json")
    for component in pin_verbs pin_uring kind_cuda; do
        is_built "${component%_*}" "${component#*_}" ||
            expected=$(jq "with_entries(select(.key | startswith(\"$component\") | not))" <<<"$expected")
    done
    listed=$(PINPOOL_MCA_param_files=$1 "$info" --param all all --json) || fail "it is refused"
    has_all_of "$expected" "$(jq ".parameters | INDEX(.name) | map_values(.value) | $one_name" <<<"$listed")"
}

test_each_value_of_a_parameter_file_arrives() {
    values_arrive "$fixtures/parameters.conf"
}

test_each_value_arrives_with_a_byte_order_mark_and_CRLF() {
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$fixtures/parameters.conf"; } >"$scratch/windows.conf"
    values_arrive "$scratch/windows.conf"
}

test_a_pool_opens_with_that_file_and_obeys_it() {
    export HOME=$scratch PINPOOL_MCA_param_files=$fixtures/parameters.conf
    mkdir "$HOME/components"
    run 0 "$member" card0 1024 </dev/null
    says ready ' misses=1 ' mpool=rdma
    ! grep 'unknown parameter' <<<"$report" || fail "a name is no longer known"
    PINPOOL_MCA_mpool_base_budget_binds=all run 1 "$member" card0 $((65 << 10)) </dev/null
    says 'rcache_size_limit is 64 MiB'
}

# The sentences and the advice are free to improve.
test_a_recording_by_the_doctor_gives_the_same_facts_and_findings() {
    local facts='del(.findings[] | .text, .fix) | del(.lines[].effect)'
    tar -xzf "$fixtures/doctor-0.1.0.tar.gz" --no-same-owner -C "$scratch" || return
    run 1 "$doctor" --root "$scratch/saved" --json
    has_all_of "$(jq "$facts" "$scratch/saved/pinpool-doctor/report.json")" "$report"
}

# beside_old_members COMMAND...: starts from $segment, and leaves the result in $scratch/segment.
beside_old_members() {
    local ledgers
    ledgers=$(mktemp -dp "$scratch") && cat "$segment" >"$scratch/segment" || return
    env PINPOOL_MCA_mpool=grdma PINPOOL_MCA_mpool_grdma_{directory="$ledgers",deadline_ms=100} \
        PINPOOL_MCA_mpool_base_{max_registered=3m,reserve=0%,local_size=3} \
        "$stand_in" ledger "$fixtures/ledger-1.header" "$scratch/segment" \
        "$ledgers/pinpool-$EUID-card0" "$@" </dev/null
}

# segment_has OFFSET OD_TYPE VALUE
segment_has() {
    local found
    read -r found < <(od -An -j "$1" -t "$2" -N "${2:1}" "$scratch/segment")
    [[ $found == "$3" ]] || fail "the segment has $found at $1, not $3"
}

test_the_members_of_a_ledger_are_listed() {
    run 0 beside_old_members "$info" --node --json
    has_all_of "[$(<"$fixtures/ledger-1.json")]" "$(jq .node.ledgers <<<"$report")"
}

# A process that ignored the ledger would have a third of the total, which is 1024 KiB.
test_a_newcomer_gets_just_what_the_old_members_leave() {
    run 0 beside_old_members "$member" card0 768
    says ready
    run 1 beside_old_members "$member" card0 832
    says 'cannot register 832 KiB'
}

# The borrower is in slot 0. It is not asked while an answer is overdue, so its mailbox is emptied.
# The newcomer lacks 256 KiB, which leaves the borrower 1536.
test_a_newcomer_asks_where_an_old_borrower_would_look() {
    local mailbox=$((128 + 64))
    cat "$segment" >"$scratch/answered"
    dd if=/dev/zero of="$scratch/answered" bs=1 seek="$mailbox" count=64 conv=notrunc status=none
    segment=$scratch/answered run 1 beside_old_members "$member" card0 1024
    segment_has "$mailbox" x8 "$(printf %x $((~(1536 << 10))))"
    segment_has $((mailbox + 32)) u4 1
}

test_live_counters_are_read() {
    # shellcheck disable=SC2016 # for the inner shell to expand
    run 0 "$stand_in" counters "$fixtures/counters-1.bin" sh -c 'exec "$0" --json --pid $PPID' "$top"
    has_all_of "$(<"$fixtures/counters-1.json")" "$(jq '.processes[0].pools' <<<"$report")"
}

run_tests
