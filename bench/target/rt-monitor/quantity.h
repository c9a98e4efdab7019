/* SPDX-License-Identifier: MIT */
/* Numbers and durations, from text and as the kernel takes them. */
#ifndef RT_MONITOR_QUANTITY_H
#define RT_MONITOR_QUANTITY_H

#include <stdint.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define LONGEST_NS (NS_PER_S * 3600 * 24 * 366)
/* Far enough from INT64_MAX that adding a few durations cannot overflow. */
#define LATEST_NS (INT64_MAX / 2)

/* Both return NULL, or what is wrong with the text. */
const char *parse_count(const char *text, int64_t *count);
const char *parse_duration(const char *text, int64_t *ns);

static inline int64_t ns_from_timespec(const struct timespec *time)
{
	return time->tv_sec * NS_PER_S + time->tv_nsec;
}

static inline struct timespec timespec_from_ns(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}

static inline int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ns_from_timespec(&now);
}

/* For a dividend that is not negative. */
static inline int64_t divide_up(int64_t dividend, int64_t divisor)
{
	return (dividend + divisor - 1) / divisor;
}

#endif
