/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A preload for fio's server, which otherwise has a race of its own.
 *
 * fio's client sends its last message about half a second after connecting, and hopes that the
 * server has posted a receive by then. On a busy machine it may not have. fio asks for no retries
 * after "receiver not ready", so the message is lost and the server waits for ever. This makes the
 * server ask its client to retry without end.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#define WITHOUT_END 7

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    __typeof__(rdma_accept) *real =
        (__typeof__(rdma_accept) *)dlsym(dlopen("librdmacm.so.1", RTLD_LAZY), "rdma_accept");
    struct rdma_conn_param patient = *conn_param;

    patient.rnr_retry_count = WITHOUT_END;
    return real(id, &patient);
}
