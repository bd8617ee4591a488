#!/bin/bash
# pinpool-run under a cgroup's rdma.max and a locked-memory limit: making room, and naming the limit.
# shellcheck source=test/support/tap.sh
. "$(dirname "$0")/../../support/tap.sh"
# shellcheck source=test/integration/openmpi/output.sh
. "$srcdir/test/integration/openmpi/output.sh"
# shellcheck source=test/integration/run/common.sh
. "$srcdir/test/integration/run/common.sh"
needs_the_guest

scenes=$(stage test/integration/run/scenes)
group=/sys/fs/cgroup/pinpool-run-$$
mkdir "$group"
trap 'rmdir "$group"; rm -rf "$scratch"' EXIT
unset HOME

# limited OBJECTS MEMLOCK_BYTES COMMAND...
limited() (
    printf 'rxe0 hca_object=%s\n' "$1" >"$group/rdma.max" && echo 0 >"$group/cgroup.procs" &&
        exec_unprivileged "${@:2}"
)

# finds_room OBJECTS MEMLOCK_BYTES SCENE KIND: a slow peer must not look like one with nothing to give.
finds_room() {
    ends_with 0 limited "$1" "$2" "$run" --cache local --mca mpool_grdma_deadline_ms 30000 \
        "$scenes" "${@:3}" &&
        has_lines 0 .
}

finds_room_under_rdma() {
    ends_with 0 limited 50 unlimited "$run" --cache local --mca mpool rdma "$scenes" "$@"
}

# names_the_limit OBJECTS MEMLOCK_BYTES KIND PATTERN: and the program gets as much as it would
# without pinpool-run, and the same errno.
names_the_limit() {
    local plain cache
    plain=$(limited "$1" "$2" "$scenes" until-refused "$3") || return
    for cache in auto local; do
        ends_with 0 limited "$1" "$2" "$run" --cache "$cache" "$scenes" until-refused "$3" &&
            says "^$plain\$" && has_lines 1 '^pinpool' && says "^pinpool.*$4" || return
    done
}

# gets_a_neighbours_last_objects RESERVE: also those that grdma guarantees to the neighbour.
gets_a_neighbours_last_objects() {
    local plain
    plain=$(limited 100 unlimited "$scenes" until-refused-beside cq) &&
        ends_with 0 limited 100 unlimited "$run" --cache local --mca mpool_grdma_deadline_ms 30000 \
            --mca mpool_base_reserve "$1" "$scenes" until-refused-beside cq && says "^$plain\$" &&
        says '^pinpool.*rdma\.max'
}

is_left_alone_by_default() {
    ends_with 0 limited max $((1 << 20)) "$run" "$scenes" left-alone - && says 'RLIMIT_MEMLOCK'
}

# After --print-env, no launcher raises it.
raises_the_soft_limit_when_refused() {
    eval "$("$run" --print-env --mca mpool_base_raise_memlock true)"
    ends_with 0 limited max $((16 << 20)) prlimit --memlock=$((1 << 20)): "$scenes" after-filling mr
}

# The preload knows libfabric by the name of the file that calls it, so a copy stands in for it.
libfabric_gets_enomem() {
    cp -p "$scenes" "${scenes%/*}/libfabric-stand-in" &&
        ends_with 0 limited 20 unlimited "$run" "${scenes%/*}/libfabric-stand-in" until-refused mr &&
        says 'with errno 12$'
}

is_refused_unnoticed() {
    limited max $((1 << 20)) "$run" --cache local "$scenes" refused-unnoticed "$1"
}

# stderr is a pipe whose reader has gone.
a_refusal_raises_no_sigpipe() {
    exec 3> >(true)
    wait $!
    is_refused_unnoticed pipe 2>&3
}

# serves_ucx MEMLOCK_BYTES capped|uncapped|cacheless
serves_ucx() {
    local loader
    loader=$(stage test/integration/run/load_late) &&
        cp "$builddir/test/integration/run/.libs/libuct_stand_in.so" "${loader%/*}" &&
        eval "$("$run" --print-env)" && limited max "$1" "$loader" "${loader%/*}/libuct_stand_in.so" "$2"
}

has_its_own_defaults() {
    LD_PRELOAD=libfabric.so.1 limited 90 unlimited "$run" "$scenes" set-default FI_MR_CACHE_MAX_COUNT
}

top_shows_a_job_without_a_cap() {
    SHOW_WITH="$builddir/contrib/tools/top/pinpool-top --once" ends_with 0 "$run" \
        "$builddir/test/integration/run/"{load_late,.libs/libuct_stand_in.so} uncapped &&
        says ' load_late .* ok\b'
}

sets_caps() {
    UCX_NET_DEVICES=rxe0:1 FI_MR_CACHE_MAX_COUNT=77 ends_with 0 limited 90 $((16 << 20)) "$run" env &&
        says '^UCX_RCACHE_MAX_SIZE=3670016$' && says '^UCX_RCACHE_MAX_REGIONS=19$' &&
        says '^FI_MR_CACHE_MAX_SIZE=3670016$' && says '^FI_MR_CACHE_MAX_COUNT=77$'
}

mca_beats_the_other_spelling() {
    PINPOOL_MCA_mpool_grdma_print_stats=1 ends_with 0 "$run" --cache local --mca mpool_rdma_print_stats 0 \
        "$scenes" end-by return && has_lines 0 .
}

check "--mca wins over a variable with the parameter's other name" mca_beats_the_other_spelling
for kind in cq cq_ex qp qp_ex srq mr; do
    check "a full cache makes room for each new $kind" finds_room 50 unlimited after-filling "$kind"
done
check "also under mpool=rdma" finds_room_under_rdma after-filling qp
check "where a region takes the room of another domain's" finds_room_under_rdma in-another-domain local_mr
check "and for bytes" finds_room max $((3 << 20)) after-filling mr
check "another process makes room" finds_room 50 unlimited beside-a-full-cache qp
check "and gives up its last idle regions for a queue" gets_a_neighbours_last_objects 0
check "also while it frees its reserve by itself" gets_a_neighbours_last_objects 12.5%
check "by default, a program has no thread or hook of ours, even after a refusal" is_left_alone_by_default
check "a soft limit is raised on request, also without the launcher" raises_the_soft_limit_when_refused
for kind in mr local_mr; do
    check "$kind: the locked-memory limit is named" names_the_limit max $((1 << 20)) "$kind" RLIMIT_MEMLOCK
    check "$kind: rdma.max is named" names_the_limit 20 unlimited "$kind" 'rdma\.max'
done
check "a limit of 0 is named" names_the_limit max 0 mr 'RLIMIT_MEMLOCK'
check "a refused queue is explained" names_the_limit 20 unlimited qp 'ibv_create_qp failed.*rdma\.max'
check "a refused region is not faulted in" is_refused_unnoticed memory
check "a refusal is not written into a file that replaced stderr" is_refused_unnoticed file
check "nor does it raise SIGPIPE" a_refusal_raises_no_sigpipe
check "closing a device spares the region that a child holds" "$run" --cache local "$scenes" close-beside child
check "libfabric gets ENOMEM for EAGAIN" libfabric_gets_enomem
check "other caches are capped, unless the user has" sets_caps
check "what a capped UCX evicts is kept, but not what it revokes (a stand-in)" serves_ucx $((16 << 20)) capped
check "nothing is kept for one that needs no cap" serves_ucx unlimited uncapped
check "pinpool-top shows that one as ok" top_shows_a_job_without_a_cap
check "nothing is kept for one that has made no cache" serves_ucx $((16 << 20)) cacheless
check "a user of libfabric can still give its variables a default" has_its_own_defaults
finish
