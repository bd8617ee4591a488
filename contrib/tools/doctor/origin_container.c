/* SPDX-License-Identifier: BSD-3-Clause */
/* A limit that a container's runtime gave. */
#include "contrib/tools/doctor/origin.h"
#include "contrib/tools/doctor/processes.h"

#include <string.h>

/* Only the first pid namespace shows the kernel's threads. */
static bool sees_kernel_threads(struct exam *exam)
{
    struct member second;

    read_member(exam, &exam->root, 2, &second);
    return strcmp(second.name, "kthreadd") == 0;
}

/* A marker in the root directory can be left over, as in a machine that was made from an image. */
static bool has_marker(struct exam *exam, const char *marker)
{
    return exam_exists(exam, marker) && !sees_kernel_threads(exam);
}

enum container find_container(struct exam *exam)
{
    const struct member *runtime = find_parent(exam, ROLE_CONTAINER_RUNTIME);

    if (pp_environment_get(&exam->environment, "KUBERNETES_SERVICE_HOST") ||
        strstr(exam->cgroups, "kubepods"))
        return KUBERNETES;
    if (has_marker(exam, "/run/.containerenv") || strstr(exam->cgroups, "/libpod-") ||
        (runtime && strcmp(runtime->name, "conmon") == 0))
        return PODMAN;
    if (has_marker(exam, "/.dockerenv") || strstr(exam->cgroups, "/docker/") ||
        strstr(exam->cgroups, "/docker-") || runtime)
        return DOCKER;
    return NO_CONTAINER;
}

static void blame_kubernetes(struct exam *exam, uint64_t limit)
{
    exam_problem(exam, "kubernetes",
                 "The limit of %s is that of the Kubernetes node's container runtime. A pod's "
                 "specification has no field for it, and nothing inside the image helps.",
                 PP_SIZE(limit));
    advise_on_service(exam, strstr(exam->cgroups, "crio") ? "crio.service" : "containerd.service");
    exam_advise(exam, 0,
                "Do so on the node (for CRI-O, the unit is crio.service), and create new pods.");
}

void blame_container(struct exam *exam, uint64_t limit, enum container container)
{
    const char *tool = container == PODMAN ? "podman" : "docker";

    if (container == KUBERNETES) {
        blame_kubernetes(exam, limit);
        return;
    }
    exam_problem(
        exam, tool,
        "The limit of %s was set when %s created this container. Nothing inside the image helps.",
        PP_SIZE(limit), container == PODMAN ? "Podman" : "Docker");
    exam_advise(
        exam, NEEDS_RESTART,
        "Create the container again, with this option (in Compose, `ulimits: memlock: -1`):");
    exam_command(exam, "%s run --ulimit memlock=-1 ...", tool);
    exam_advise(exam, 0,
                "A rootless container gets no more than its user has on the host: run "
                "pinpool-doctor there too.");
}
