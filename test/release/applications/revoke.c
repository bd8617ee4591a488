/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An MPI program of one rank that also uses UCX itself, on an endpoint that handles errors. It
 * offers a buffer to a peer, and then fails the request, for which UCX revokes the buffer's key. It
 * prints whether the kernel had the buffer pinned before and after.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#define SIZE ((size_t)16 << 20)
#define NEED(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), exit(1)))

static ucp_worker_h sender, receiver;

/* All else that UCX pins is smaller. */
static bool buffer_is_pinned(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    size_t kib = 0;
    char line[128];

    NEED(status);
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmPin:", strlen("VmPin:")) == 0)
            kib = strtoul(line + strlen("VmPin:"), NULL, 10);
    }
    fclose(status);
    return kib << 10 >= SIZE;
}

static void progress(void)
{
    ucp_worker_progress(sender);
    ucp_worker_progress(receiver);
}

static ucs_status_t wait_for(void *request)
{
    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_STATUS(request);
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        progress();
    return ucp_request_check_status(request);
}

static void ignore_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)argument, (void)endpoint, (void)status;
}

static ucp_ep_h connect_workers(void)
{
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_TAG};
    const ucp_worker_params_t plain = {0};
    ucp_context_h context;
    ucp_address_t *address;
    ucp_ep_h endpoint;
    size_t length;

    NEED(ucp_init(&features, NULL, &context) == UCS_OK);
    NEED(ucp_worker_create(context, &plain, &sender) == UCS_OK);
    NEED(ucp_worker_create(context, &plain, &receiver) == UCS_OK);
    NEED(ucp_worker_get_address(receiver, &address, &length) == UCS_OK);
    const ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                  .address = address,
                                  .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                  .err_handler.cb = ignore_error};
    NEED(ucp_ep_create(sender, &peer, &endpoint) == UCS_OK);
    return endpoint;
}

int main(void)
{
    const ucp_request_param_t plain = {0};
    const ucp_request_param_t by_force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                          .flags = UCP_EP_CLOSE_FLAG_FORCE};
    static char buffer[SIZE];
    ucp_tag_recv_info_t offer;

    MPI_Init(NULL, NULL);
    ucp_ep_h endpoint = connect_workers();
    NEED(wait_for(ucp_ep_flush_nbx(endpoint, &plain)) == UCS_OK);
    void *request = ucp_tag_send_nbx(endpoint, buffer, SIZE, 0, &plain);
    while (!ucp_tag_probe_nb(receiver, 0, 0, 0, &offer))
        progress();
    bool was_pinned = buffer_is_pinned();
    wait_for(ucp_ep_close_nbx(endpoint, &by_force));
    NEED(wait_for(request) != UCS_OK);
    printf("pinned before=%d after=%d\n", was_pinned, buffer_is_pinned());
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
