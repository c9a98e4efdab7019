/* SPDX-License-Identifier: MIT */
/* The reservations. The kernel's threads are the record, so nothing is saved and a restart loses nothing. */
#ifndef RT_ADMIT_BOOKS_H
#define RT_ADMIT_BOOKS_H

#include <stdbool.h>
#include <sys/types.h>

#include "claims.h"
#include "floors.h"
#include "protocol.h"

struct holding {
	pid_t tid, pid;
	uid_t owner;
	int cpu;
	struct terms terms;
	/*
	 * 0 while the thread has it. After that it is charged until this time, when its last deadline has
	 * passed: else a tenant could spend a budget, give it up and have a new one at once.
	 */
	int64_t charged_until_ns;
};

struct books {
	uint64_t cpus;
	struct holding *holdings;
	size_t count;
	struct claim *claims;
	struct floors floors;
};

/* Bring them up to date. If they cannot be read, the service ends: it must not guess. */
void books_refresh(struct books *books);

void books_add(struct books *books, const struct holding *holding);

#endif
