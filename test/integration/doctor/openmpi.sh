#!/bin/bash
# Whether Open MPI finds the plug-in: the real one, and scripts that stand in for a broken one.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "$0")/common.sh"

plugins=$builddir/contrib/openmpi/components
if [[ ! -d $plugins ]] || ! command -v ompi_info >/dev/null; then
    skip_for_lack_of "Open MPI and its headers" "the doctor on the plug-in"
    finish
fi

# consult [NAME=VALUE...]: the need is so small that no machine's limits are a problem.
consult() {
    rm -rf "$scratch/saved"
    run 0 env "$@" "$doctor" --need 1 --save "$scratch/saved"
}

# consult_stand_in COMMAND: with that as ompi_info.
consult_stand_in() {
    printf '#!/bin/sh\n%s\n' "$1" >"$scratch/ompi_info" && chmod +x "$scratch/ompi_info" &&
        consult PATH="$scratch:$PATH"
}

test_a_plugin_that_is_not_found_leads_to_pinpool_run() {
    consult OMPI_MCA_mca_base_component_disable_dlopen=1 OMPI_MCA_mpool=rdma
    says "does not find pinpool's plug-in" 'mpirun pinpool-run ./app'
    run 0 "$doctor" --root "$scratch/saved" --need 1
    says "does not find pinpool's plug-in"
}

test_a_plugin_that_is_found_gets_no_note() {
    consult OMPI_MCA_mca_base_component_path="$plugins:SYSTEM_DEFAULT"
    lacks 'Open MPI'
    [[ $(<"$scratch/saved/pinpool-doctor/openmpi_plugin") == usable ]]
}

test_a_plugin_for_another_series_is_named() {
    consult_stand_in 'echo mca:mpool:rdma:version:api:3.0.0'
    says "is not the one that pinpool's plug-in was built for" pinpool-run
}

test_an_ompi_info_that_fails_leaves_a_gap() {
    consult_stand_in 'exit 1'
    says partial "whether Open MPI finds pinpool's plug-in"
    lacks 'does not find'
}

test_a_machine_without_open_mpi_hears_nothing_of_it() {
    mkdir "$scratch/bin" && ln -s "$(command -v timeout)" "$scratch/bin"
    consult PATH="$scratch/bin"
    lacks 'Open MPI'
}

run_tests
