// SPDX-License-Identifier: MIT
/*
 * A thread at 1 kHz and FIFO 80, and one at 100 Hz and FIFO 60, in a program that knows nothing of ours.
 * Usage: rates [SLOW_WORK_US]. Each second it prints its CPU time and the clock.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#ifdef TIMED /* for a kernel that has no trace events */
#include "rtcbench.h"
#endif

struct rate {
	const char *name;
	int priority;
	long period_ns, work_ns;
};

static long read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *run(void *given)
{
	const struct rate *rate = given;
	long said_s = 0;
#ifdef TIMED
	struct rtcbench bench = rate->priority == 80 ? rtcbench_open() : (struct rtcbench){ 0 };
#endif

	pthread_setname_np(pthread_self(), rate->name);
	if ((errno = pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ rate->priority })))
		err(1, "%s", rate->name);
	for (;;) {
		const long next_ns = (read_ns(CLOCK_MONOTONIC) / rate->period_ns + 1) * rate->period_ns;
		const struct timespec next = { next_ns / 1000000000, next_ns % 1000000000 };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
#ifdef TIMED
		rtcbench_begin(&bench, &next);
		rtcbench_end(&bench);
#endif
		for (long end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + rate->work_ns;
		     read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
			for (volatile int i = 0; i < 1000; i++)
				;
		if (rate->priority == 80 && next.tv_sec != said_s) {
			said_s = next.tv_sec;
			dprintf(1, "%ld %ld\n", read_ns(CLOCK_PROCESS_CPUTIME_ID), read_ns(CLOCK_MONOTONIC));
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct rate fast = { "fast", 80, 1000000, 50000 };
	struct rate slow = { "slow", 60, 10000000, argc > 1 ? 1000 * strtol(argv[1], NULL, 10) : 1000000 };
	pthread_attr_t small;
	pthread_t threads[2];

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 18);
	if (mlockall(MCL_CURRENT | MCL_FUTURE) || pthread_create(&threads[0], &small, run, &fast) ||
	    pthread_create(&threads[1], &small, run, &slow))
		errx(1, "cannot start");
	return pthread_join(threads[0], NULL);
}
