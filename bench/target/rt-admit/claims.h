/* SPDX-License-Identifier: MIT */
/* Processes that have been moved to a core ahead of their reservations. */
#ifndef RT_ADMIT_CLAIMS_H
#define RT_ADMIT_CLAIMS_H

#include "caller.h"
#include "text.h"

struct claim {
	struct claim *next;
	struct caller process;
	uid_t owner;
	int cpu;
	int64_t share; /* what is still kept for its threads */
	struct text origin; /* the cgroup that it came from */
};

/* NULL if there is no descriptor or memory for it. */
struct claim *claims_add(struct claim **list, const struct caller *caller, uid_t owner, const char *origin);

struct claim *claims_of(struct claim *list, const struct caller *caller);

/* That of a child of the caller's, if it still keeps a share. */
struct claim *claims_of_child(struct claim *list, const struct caller *caller, uid_t owner);

/* Drop `claim`, which may be NULL, and those whose processes have ended. */
void claims_drop(struct claim **list, const struct claim *claim);

#endif
