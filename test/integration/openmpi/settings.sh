#!/bin/bash
# Selecting the plug-in, and setting its parameters in Open MPI's ways.
# shellcheck source=test/integration/openmpi/jobs.sh
. "$(dirname "$0")/jobs.sh"
# shellcheck source=test/integration/openmpi/page.sh
. "$(dirname "$0")/page.sh"

stock_stats='grdma: stats'

# ompi_info_lists POOL
ompi_info_lists() {
    local name
    OMPI_MCA_mpool_base_reserve=20% "$(dirname "$mpirun")/ompi_info" --param mpool all --level 4 \
        --parsable >"$output" || return
    for name in rcache_size_limit rcache_count_limit print_stats; do
        says "^mca:mpool:$1:param:mpool_$1_$name:help:.+" || return
    done
    says ':mpool_base_max_registered:value:auto$' && says ':mpool_base_reserve:value:20%$' &&
        says ':mpool_base_kind_shared_max_mappings:synonym:name:kind_shared_max_mappings$' &&
        says ':mpool_base_monitor:value:auto$' &&
        says "^mca:mpool:$1:pvar:mpool_$1_hits:class:counter" && never_says budget_binds
}

unselected_changes_nothing() {
    job --mca mpool ^hugepage --mca mpool_rdma_print_stats 1 --mca rcache_grdma_print_stats 1 \
        --mca mpool_rdma_rcache_size_limit nonsense "$pingpong" sendrecv allocmem &&
        each_rank "$stock_stats" 1 && never_says 'pinpool|hits='
}

leave_pinned_off_keeps_nothing() {
    job --mca mpool rdma --mca mpi_leave_pinned 0 "$pingpong" --iterations 10 sendrecv allocmem &&
        each_rank '^sendrecv ' 'wrong == 0 && hits == 0 && misses >= 20' &&
        each_rank '^allocmem ' 'wrong == 0 && allocations == 10 && hits == 0'
}

the_pipeline_keeps_its_fragments() {
    job --mca mpool rdma --mca mpi_leave_pinned 0 --mca mpi_leave_pinned_pipeline 1 \
        "$pingpong" --size 8388608 --buffers 1 --iterations 6 sendrecv &&
        each_rank '^sendrecv ' 'wrong == 0 && hits >= 10 && misses <= 6 && invalidations > 0'
}

# Open MPI itself would read 0.5m as 0.
a_budget_from_open_mpis_file_refuses_nothing() {
    echo 'mpool_grdma_rcache_size_limit = 0.5m' >"$HOME/.openmpi/mca-params.conf"
    trap 'rm "$HOME/.openmpi/mca-params.conf"' EXIT
    job --mca mpool hugepage,rdma,grdma "$pingpong" --size 2097152 --iterations 4 sendrecv onesided &&
        each_rank '^sendrecv ' 'wrong == 0 && limit_bytes == 524288 && uncached_over_budget > 0' &&
        each_rank '^onesided ' 'wrong == 0 && refusals == 0 && uncached_over_budget > 0'
}

a_bad_value_leaves_the_job_to_the_stock_cache() {
    job --mca mpool rdma --mca mpool_rdma_rcache_size_limit 12x --mca rcache_grdma_print_stats 1 \
        "$pingpong" sendrecv allocmem &&
        each_rank '^pinpool: .* ofi.* is left to Open MPI: .*mpool_rdma_rcache_size_limit' 1 &&
        says '12x' && each_rank "$stock_stats" 1 && each_rank '^allocmem ' 'allocations == 0'
}

a_job_without_a_cache_is_told() {
    job --mca btl self,tcp --mca mpool rdma --mca mpool_rdma_print_stats 1 "$pingpong" allocmem &&
        each_rank '^allocmem ' 'wrong == 0 && allocations == 20 && misses == 0' &&
        each_rank '^pinpool: .*no transport of this job used the registration cache' 1
}

# Open MPI's own free lists then come from it, and are freed after it has closed.
it_can_be_the_default_allocator() {
    job --mca mpool rdma --mca mpool_base_default_hints mpool=rdma "$pingpong" sendrecv onesided &&
        each_rank '^sendrecv ' 'wrong == 0 && hits > 0' && never_says '^pinpool'
}

# Another release has no library of that name, and its loader would complain in every job.
it_loads_without_our_open_mpis_library() {
    objdump -p "$HOME"/.openmpi/components/*.so >"$output" &&
        says 'AUXILIARY +libopen-pal' && never_says 'NEEDED +lib(open-|mpi)'
}

# run_documented HEADING: with nothing selected but what the command itself says.
run_documented() {
    local options
    unset OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_btl_ofi_mode OMPI_MCA_osc OMPI_MCA_osc_rdma_btls
    read -ra options < <(documented_options "$1" rdma) &&
        job "${options[@]}" --mca mpool_rdma_print_stats 1 "$pingpong" sendrecv &&
        each_rank '^sendrecv ' 'wrong == 0'
}

the_documented_btl_job_uses_our_cache() {
    run_documented "My job uses an RDMA btl" && each_rank "$stats_line" 'hits > 0' &&
        each_rank "^pinpool: .*pinpool's cache served" 1 && never_says '\(null\)'
}

the_documented_tcp_job_uses_none() {
    run_documented "My job uses TCP or shared memory" &&
        each_rank '^pinpool: .*no transport of this job used' 1
}

either_name_sets_a_parameter() {
    echo 'mpool_rdma_print_stats = 1' >"$HOME/.openmpi/mca-params.conf"
    trap 'rm "$HOME/.openmpi/mca-params.conf"' EXIT
    job --mca mpool grdma --mca mpool_rdma_rcache_count_limit 9 \
        --mca mpool_grdma_rcache_size_limit 8m "$pingpong" allocmem &&
        each_rank "$stats_line" 1 && never_says 'rcache_.*_limit' &&
        PINPOOL_MCA_mpool_grdma_print_stats=0 job --mca mpool grdma "$pingpong" allocmem &&
        never_says "$stats_line"
}

check "the manual's command for a btl uses our cache" the_documented_btl_job_uses_our_cache
check "the manual's command for TCP uses none" the_documented_tcp_job_uses_none
check "either pool takes both names of a parameter" either_name_sets_a_parameter
check "another release can load it, to be declined" it_loads_without_our_open_mpis_library
check "ompi_info shows rdma" ompi_info_lists rdma
check "ompi_info shows grdma" ompi_info_lists grdma
check "when it is not selected, it changes nothing" unselected_changes_nothing
check "mpi_leave_pinned=0 keeps nothing" leave_pinned_off_keeps_nothing
check "mpi_leave_pinned_pipeline keeps fragments" the_pipeline_keeps_its_fragments
check "a budget from Open MPI's file refuses nothing" a_budget_from_open_mpis_file_refuses_nothing
check "a bad value is named, and the stock cache runs" a_bad_value_leaves_the_job_to_the_stock_cache
check "a job whose transports use no cache is told" a_job_without_a_cache_is_told
check "it can be the default allocator" it_can_be_the_default_allocator
finish
