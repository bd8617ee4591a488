#!/bin/bash
# pinpool-info, as text and as JSON.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

info=$builddir/contrib/tools/info/pinpool-info
member=$builddir/test/integration/info/member
mib=$((1 << 20))
export PINPOOL_MCA_mpool_grdma_directory=$scratch/ledgers
mkdir "$scratch/ledgers"

# gives JQ-CONDITION ARGUMENT...
gives() {
    "$info" --json "${@:2}" | tee "$scratch/json" | jq -e "$1" || ! cat "$scratch/json"
}

# shows PATTERN ARGUMENT...
shows() {
    "$info" "${@:2}" | tee "$scratch/text" && grep -qE -- "$1" "$scratch/text"
}

# refuses MESSAGE ARGUMENT...
refuses() {
    "$info" "${@:2}" >"$scratch/out" 2>"$scratch/err"
    (($? == 2)) && cat "$scratch/err" && [[ ! -s $scratch/out ]] && grep -qF -- "$1" "$scratch/err"
}

# component_is FRAMEWORK NAME JQ-CONDITION ARGUMENT...
component_is() {
    gives ".components[] | select(.framework == \"$1\" and .name == \"$2\") | $3" "${@:4}"
}

sections_are_as_asked() {
    gives 'keys == ["budget", "components", "format", "version"]' &&
        gives 'keys == ["format", "node", "version"]' --node &&
        gives 'keys == ["budget", "components", "format", "node", "parameters", "version"]' --all
}

selection_is_explained() {
    component_is mpool grdma '.in_use and .reason == null' &&
        component_is mpool rdma '.usable and .selected and .reason == "grdma comes first"' &&
        component_is mpool rdma .in_use --mca mpool ^grdma &&
        shows 'grdma +usable, but the parameter mpool leaves it out' --mca mpool ^grdma &&
        component_is monitor manual '.reason | test("only if the parameter monitor names it")' &&
        component_is monitor manual .in_use --mca monitor manual &&
        component_is monitor manual '.reason == "mpi_leave_pinned is off"' \
            --mca monitor manual --mca mpi_leave_pinned 0
}

unusable_is_explained() {
    local absent=(--mca pin_verbs_device absent --mca pin verbs)
    "$info" --param pin verbs >/dev/null 2>&1 || absent=()
    component_is pin verbs '(.usable or .in_use | not) and (.reason | length > 0)' "${absent[@]}" &&
        { ((${#absent[@]} == 0)) || shows 'no pin component is usable' "${absent[@]}"; }
}

refused_file_is_listed() {
    mkdir "$scratch/plugins" && echo junk >"$scratch/plugins/pinpool_mpool_junk.so" &&
        shows 'mpool +junk +not usable: .*pinpool_mpool_junk.so' --mca component_path "$scratch/plugins"
}

sources_are_named() {
    printf '# first\nmpool_base_reserve = 25%%\nmpool_base_local_size = 9\n' >"$scratch/conf"
    OMPI_MCA_mpool_base_local_size=2 gives ".parameters | INDEX(.name) |
        (.mpool_base_reserve | .value == \"25%\" and .default == \"12.5%\" and
            .source == \"$scratch/conf:2\") and
        (.mpool_base_local_size | .value == \"2\" and (.source | test(\"OMPI_MCA_\"))) and
        (.mpool_base_max_registered | .value == \"1g\" and (.source | test(\"--mca\"))) and
        .mpool.source == \"default\"" \
        --param mpool base --mca param_files "$scratch/conf" --mca mpool_base_max_registered 1g
}

filters_work() {
    gives '.parameters | length == 5 and all(.name | test("^mpool_g?rdma_"))' \
        --param mpool grdma &&
        gives '[.parameters[].component] | unique == ["base", "grdma", "rdma"]' --param mpool all &&
        gives '[.parameters[].name] | sort == ["component_path", "mpi_leave_pinned", "param_files"]' \
            --param mpi all --param mca base &&
        gives '.parameters | length > 15 and all(.help | length > 0)' --param all all &&
        shows '^  none$' --param pin mlock
}

arithmetic_is_shown() {
    local terms=(--budget --mca mpool_base_max_registered 64k --mca pin mlock)
    export OMPI_COMM_WORLD_LOCAL_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=0
    shows 'max_registered +\(64 KiB - 8 KiB\) / 4 = 14 KiB +<- binds' "${terms[@]}" &&
        shows 'local processes +4 .*OMPI_COMM_WORLD_LOCAL_SIZE' "${terms[@]}" &&
        shows 'RAM .*replaced by mpool_base_max_registered' "${terms[@]}" &&
        gives '.budget | .share == {bytes: 14336, objects: "unlimited"} and
            [.ceilings[] | select(.binds) | .key] == ["max_registered"] and
            (.ceilings[] | select(.key == "max_mr") | .limit == null)' "${terms[@]}"
}

memlock_binds_an_ordinary_user() {
    unprivileged 65536 "$(stage contrib/tools/info/pinpool-info)" --budget --mca pin mlock |
        tee /dev/stderr | grep -E 'RLIMIT_MEMLOCK +\(64 KiB - 8 KiB\) / 1 = 56 KiB +<- binds'
}

bad_arguments_are_refused() {
    refuses 'unknown argument "--nod"' --nod &&
        refuses '--mca needs a name and a value' --mca mpool &&
        refuses 'two arguments' --mca mpool=rdma --json &&
        refuses '--param needs a framework and a component' --param mpool &&
        refuses 'did you mean mpool?' --param mpol all &&
        refuses 'did you mean grdma?' --param mpool grdam --json &&
        refuses mpool_base_max_registered --mca mpool_base_max_registered lots &&
        refuses mpool_base_local_size --mca mpool_base_local_size 0
}

full_output_is_an_error() {
    "$info" --node >/dev/full
    (($? == 2))
}

# start_member DEVICE KIB: it lives until the calling test ends, and its process id is in $!.
start_member() {
    local said output input
    rm -f "$scratch"/{in,said} && mkfifo "$scratch"/{in,said}
    PINPOOL_MCA_mpool_base_max_registered=64m PINPOOL_MCA_mpool_base_local_size=4 \
        "$member" "$@" <"$scratch/in" >"$scratch/said" &
    # shellcheck disable=SC2034 # holding the descriptor is the point
    exec {input}>"$scratch/in" {output}<"$scratch/said"
    read -r said <&"$output" && echo "$said" && [[ $said == ready ]]
}

# in_own_directory TEST: members of the test before may still be on their way out.
in_own_directory() {
    ledgers=$(mktemp -d -p "$scratch") && PINPOOL_MCA_mpool_grdma_directory=$ledgers "$1"
}

members_are_shown() {
    start_member nic $((28 << 10)) && local borrower=$! && start_member nic $((7 << 10)) &&
        gives ".node.ledgers[0] | .device == \"nic\" and .members[0].pid == $borrower and
            [.members[] | [.total, .share, .floor, .pinned, .borrowed] | map(.bytes / $mib)] ==
                [[56, 14, 3.5, 28, 14], [56, 14, 3.5, 7, 0]] and
            .members[1].pinned.objects == 1" --node &&
        shows "$borrower member +56 MiB +14 MiB +28 MiB +14 MiB +1  #{15}\+{15}$" --node &&
        shows "$! member .* #{8}\.{7}$" --node && shows 'all +35 MiB' --node
}

the_dead_are_left_out_and_looking_changes_nothing() {
    start_member nic 1024 && local first=$! && start_member nic 2048 || return
    kill -KILL $! && wait $!
    local before
    before=$(find "$ledgers"/* -printf '%p %i %C@\n' && cksum "$ledgers"/*/ledger)
    gives "[.node.ledgers[].members[].pid] == [$first]" --all &&
        [[ $before == "$(find "$ledgers"/* -printf '%p %i %C@\n' && cksum "$ledgers"/*/ledger)" ]] &&
        kill -KILL "$first" && ! wait "$first" && shows 'no live member' --node
}

a_stopped_member_is_marked() {
    start_member nic $((40 << 10)) && local stopped=$! && kill -STOP "$stopped" || return
    until [[ $(cat /proc/"$stopped"/task/*/stat | cut -d' ' -f3 | sort -u) == T ]]; do sleep 0.01; done
    PINPOOL_MCA_mpool_grdma_deadline_ms=20 start_member nic $((20 << 10))
    shows "$stopped member .*not answering" --node
    local status=$?
    kill -KILL "$stopped"
    return "$status"
}

damage_is_reported() {
    start_member nic 1024 && truncate -s 20 "$ledgers"/*/ledger &&
        shows 'cannot be read: .*is truncated' --node
}

outside_text_stays_text() {
    start_member $'\e[2J"\xff\n' 1024 && "$info" --node >"$scratch/raw" &&
        grep -F 'device \x1b[2J"\xff\x0a in' "$scratch/raw" &&
        gives '.node.ledgers[0].device == "\\x1b[2J\"\\xff\\x0a"' --node
}

a_missing_directory_is_explained() {
    local missing=(--mca mpool_grdma_directory "$scratch/missing")
    shows 'warning: grdma: .*No such file.*fixed share' "${missing[@]}" &&
        gives '.node.problem | test("No such file")' --node "${missing[@]}"
}

nothing_is_left() {
    shows 'this user has none' --all && rmdir "$scratch/ledgers"
}

if ! command -v jq >/dev/null; then
    skip_for_lack_of jq pinpool-info
    finish
fi
check "the sections are those asked for" sections_are_as_asked
check "it says why a usable component is passed over" selection_is_explained
check "it says why a component is not usable" unusable_is_explained
check "a refused file is listed" refused_file_is_listed
check "each value comes with its source" sources_are_named
check "--param chooses by framework and component" filters_work
check "the arithmetic is shown" arithmetic_is_shown
check "the locked-memory limit binds an ordinary user" memlock_binds_an_ordinary_user
check "bad arguments are refused with their cause" bad_arguments_are_refused
check "output that cannot be written is an error" full_output_is_an_error
check "--help gives the usage" shows '^Usage: pinpool-info' --help
check "--node shows share, pinned and borrowed" in_own_directory members_are_shown
check "the dead are left out, and looking changes nothing" \
    in_own_directory the_dead_are_left_out_and_looking_changes_nothing
check "a stopped member is marked" in_own_directory a_stopped_member_is_marked
check "a damaged ledger is reported" in_own_directory damage_is_reported
check "outside text stays text" in_own_directory outside_text_stays_text
check "a missing directory is explained" a_missing_directory_is_explained
check "nothing is left behind" nothing_is_left
finish
