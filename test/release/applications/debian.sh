#!/bin/bash
# NWChem, OpenCoarrays and OpenSHMEM on UCX, in the guest, with a generous and a tight limit. The
# last two programs have been built in the working directory.
# shellcheck source=test/integration/openmpi/softroce.sh
. "$(dirname "$0")/../../integration/openmpi/softroce.sh"

cp coarrays shmem_puts "$scratch/staged"
cp "$srcdir/test/release/applications/water.nw" "$HOME"
export OMPI_MCA_osc=ucx,sm OMPI_MCA_spml=ucx SHMEM_SYMMETRIC_HEAP_SIZE=4M OPENBLAS_NUM_THREADS=1
export OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any

each_word_is_right() {
    each_rank '^finished ' 'wrong == 0'
}

has_the_energy_of_water() {
    says 'Total SCF energy = +-75\.9838'
}

# does_no_worse RESULT PROGRAM ARGUMENT...: but for $leeway registrations.
does_no_worse() {
    local how on_stock
    job_with stock "${on_ucx[@]}" -- "${@:2}" && "$1" && on_stock=$registrations || return
    for how in rdma pinpool-run; do
        job_with "$how" "${on_ucx[@]}" -- "${@:2}" && "$1" &&
            ((registrations <= on_stock + ${leeway:-0})) || return
    done
}

for mib in 1024 24; do
    memlock=$((mib << 20))
    check "OpenSHMEM, $mib MiB" does_no_worse each_word_is_right "$scratch/staged/shmem_puts"
    # In some runs, with pinpool or without, UCX registers one more chunk of its rc_send_desc pool.
    leeway=1 check "OpenCoarrays, $mib MiB" does_no_worse each_word_is_right "$scratch/staged/coarrays"
    check "NWChem, $mib MiB" does_no_worse has_the_energy_of_water nwchem.openmpi water.nw
done
finish
