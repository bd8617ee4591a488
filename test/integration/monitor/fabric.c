/* SPDX-License-Identifier: BSD-3-Clause */
/* For peers.c: opens a verbs domain, for whose cache libfabric patches libc. */
#include <rdma/fi_domain.h>
#include <string.h>

__attribute__((visibility("default"))) int open_fabric_domain(void);

int open_fabric_domain(void)
{
    struct fi_info *hints = fi_allocinfo();
    struct fi_info *found;
    struct fid_fabric *fabric;
    struct fid_domain *domain;

    hints->fabric_attr->prov_name = strdup("verbs");
    hints->ep_attr->type = FI_EP_MSG;
    hints->mode = UINT64_MAX;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    return fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &found) ||
           fi_fabric(found->fabric_attr, &fabric, NULL) || fi_domain(fabric, found, &domain, NULL);
}
