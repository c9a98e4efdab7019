/* SPDX-License-Identifier: MIT */
/* A reserved core: a cpuset partition of root's, with a cgroup in it for each user's programs. */
#ifndef RT_ADMIT_CORE_H
#define RT_ADMIT_CORE_H

#include "account.h"
#include "text.h"

#define CGROUPS "/sys/fs/cgroup"
#define CORE_PREFIX "/rt-admit-cpu"
#define USER_PREFIX "/uid-"

/* These return NULL, or a problem. */

/* Make the core fit for reservations, or see that it still is. */
const char *core_prepare(int cpu);

/* Make the user's cgroup on the core, with its limits, and see that it has room for more threads. */
const char *core_make_room(int cpu, const struct account *account, int64_t threads);

/* Move a process. `cgroup` is from the top of the tree, here and below. */
const char *cgroup_enter(const char *cgroup, pid_t pid);

/* Wait for its processes to go, and remove it with those inside it. A core's CPU is then free at once. */
const char *cgroup_release(const char *cgroup);

/* The cgroup of the process or thread with this folder in /proc. */
struct text cgroup_of(int folder);

/* The core whose partition holds that cgroup, or UNSAID. */
int core_of(const char *cgroup);

static inline struct text user_cgroup(int cpu, uid_t owner)
{
	return text(CORE_PREFIX "%d" USER_PREFIX "%u", cpu, owner);
}

#endif
