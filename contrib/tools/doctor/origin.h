/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a low locked-memory limit came from, and the fix for that origin. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_ORIGIN_H
#define PP_CONTRIB_TOOLS_DOCTOR_ORIGIN_H

#include "contrib/tools/doctor/limits_conf.h"

/* Judges the limit, traces it if it is too low, and remarks on the files that were meant to set it.
 */
void examine_memlock(struct exam *exam);

/* Each of the rest reports one problem, for a process that has inherited this limit. */

/* login is NULL if the process has outlived it. */
void blame_login(struct exam *exam, uint64_t limit, const struct member *login,
                 const struct limits_conf *conf);
void blame_service(struct exam *exam, uint64_t limit, const char *unit);
/* unit is the user's own service, or NULL. */
void blame_user_manager(struct exam *exam, uint64_t limit, const char *unit);
/* These take the daemon's process above the job, or NULL. */
void blame_slurm(struct exam *exam, uint64_t limit, const struct member *step);
void blame_pbs(struct exam *exam, uint64_t limit, const struct member *mom);
void blame_grid_engine(struct exam *exam, uint64_t limit);

enum container { NO_CONTAINER, DOCKER, PODMAN, KUBERNETES };
enum container find_container(struct exam *exam);
void blame_container(struct exam *exam, uint64_t limit, enum container container);

/* Adds the fix for a system service to the latest finding. */
void advise_on_service(struct exam *exam, const char *unit);

#endif
