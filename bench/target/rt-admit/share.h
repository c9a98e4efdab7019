/* SPDX-License-Identifier: MIT */
/* Parts of one core's time, in millionths. */
#ifndef RT_ADMIT_SHARE_H
#define RT_ADMIT_SHARE_H

#include "protocol.h"
#include "text.h"

#define PERCENT INT64_C(10000)
#define UNLIMITED INT64_MAX
/* The kernel admits 95% by default, of which it keeps 5 for ordinary threads. */
#define CORE_CAPACITY (90 * PERCENT)

/*
 * Budget over deadline: while these add up to less than a core, EDF meets every deadline.
 * The floor of 1% lets an allowance bound the number of reservations too.
 */
static inline int64_t share_of(const struct terms *terms)
{
	int64_t share = divide_up(terms->budget_ns * 100 * PERCENT, terms->deadline_ns);

	return share < PERCENT ? PERCENT : share;
}

static inline int64_t request_share(const struct request *request)
{
	if (request->kind == REQUEST_JOIN)
		return request->share == UNSAID ? 0 : request->share;
	return share_of(&request->terms);
}

static inline int64_t share_left(int64_t whole, int64_t used)
{
	if (whole == UNLIMITED)
		return UNLIMITED;
	return used < whole ? whole - used : 0;
}

static inline struct text share_text(int64_t share)
{
	return share == UNLIMITED ? text("max") : text("%.8g%%", (double)share / PERCENT);
}

#endif
