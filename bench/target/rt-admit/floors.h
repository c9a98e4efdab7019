/* SPDX-License-Identifier: MIT */
/* Shares that root keeps for a user, also while none of its programs runs. Read afresh for each request. */
#ifndef RT_ADMIT_FLOORS_H
#define RT_ADMIT_FLOORS_H

#include <sys/types.h>

#include "protocol.h"

/* Each line of each file here is a uid, a CPU and millionths of it. */
#define FLOORS SOCKET_FOLDER "/kept"
#define MOST_FLOORS 1024

struct floors {
	struct floor {
		uid_t owner;
		int cpu;
		int64_t share;
	} each[MOST_FLOORS];
	size_t count;
};

/* One for each user and CPU. If they cannot be read, the service ends: it must not guess. */
void floors_read(struct floors *floors);

#endif
