/* SPDX-License-Identifier: MIT */
/* Who a uid belongs to, and what that user may reserve. Read afresh for each request. */
#ifndef RT_ADMIT_ACCOUNT_H
#define RT_ADMIT_ACCOUNT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define ALLOWANCES "/etc/rtcontainers/allowances"

struct user {
	uid_t uid;
	char name[64];
	bool tenant;
};

struct account {
	struct user user;
	int64_t allowance; /* over all cores */
	uint64_t cpus;
	/* For its reserved programs, on each core. */
	int64_t memory_bytes;
	int64_t processes;
	int64_t background; /* the share that their ordinary threads may have */
	int64_t pause_ns; /* the most by which a period may exceed its budget */
	bool inheritance; /* whether it may have priority-inheriting futexes */
};

/* Every user in turn. `users_open` may return NULL. */
FILE *users_open(void);
bool users_next(FILE *users, struct user *user);

/* The user with this uid, or with it among its subordinate ids. Failing both, a user named by the number. */
struct user user_owning(uid_t uid);

/* Returns NULL, or why the user has no account. */
const char *account_read(const struct user *user, struct account *account);

#endif
