# shellcheck shell=bash
# Sourced by tests and benchmarks: makes Open MPI use a registration cache on any machine, through
# its ofi transport over libfabric's shared-memory provider. Nothing leaves the loopback interface.

# use_uninstalled_plugin BUILDDIR EMPTY_DIRECTORY: the directory becomes $HOME.
use_uninstalled_plugin() {
    # The user's folder comes first, in case pinpool is installed too. Unless PMIx has a path of its
    # own, mpirun 5 gives it this one, and it complains.
    export HOME=$2 OMPI_MCA_mca_base_component_path=USER_DEFAULT:SYSTEM_DEFAULT
    export PMIX_MCA_mca_base_component_path=$HOME/.pmix/components
    mkdir -p "$HOME"/.{openmpi,pmix}/components &&
        ln -s "$1"/contrib/openmpi/components/*.so "$HOME/.openmpi/components"
}

# use_provider PROVIDER INTERFACE
use_provider() {
    export FI_PROVIDER=$1 OMPI_MCA_opal_common_ofi_provider_include=$1
    export FI_SOCKETS_IFACE=$2 OMPI_MCA_oob_tcp_if_include=$2 OMPI_MCA_btl_tcp_if_include=$2
}

use_provider shm lo
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,ofi OMPI_MCA_btl_ofi_mode=2
export OMPI_MCA_osc=rdma OMPI_MCA_osc_rdma_btls=ofi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# shellcheck source=contrib/openmpi/find-mpirun.sh
. "$(dirname "${BASH_SOURCE[0]}")/find-mpirun.sh"
