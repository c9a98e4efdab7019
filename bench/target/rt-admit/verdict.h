/* SPDX-License-Identifier: MIT */
/* The admission test. It only computes. */
#ifndef RT_ADMIT_VERDICT_H
#define RT_ADMIT_VERDICT_H

#include "account.h"
#include "books.h"
#include "text.h"

struct usage {
	int64_t of_user;
	int64_t of_core[MAX_CPUS];
	int64_t kept[MAX_CPUS]; /* the part of that which is kept for other users, and unused */
};

struct usage usage_of(const struct books *books, uid_t user, bool with_ended);

/* Its own, or all that root keeps for it if that is more. */
int64_t allowance_of(const struct books *books, const struct account *account);

/* The core that can bear `share`: `preferred` if it can, or else the emptiest of `cpus`. UNSAID if none. */
int choose_core(const struct usage *usage, const struct account *account, uint64_t cpus, int preferred,
		int64_t share);

/* A sentence on the user's allowance and on each of `cpus`. */
struct text what_is_left(const struct usage *usage, const struct account *account, uint64_t cpus);

#endif
