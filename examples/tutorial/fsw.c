// SPDX-License-Identifier: MIT
/* Flight software in miniature: `sense` wakes at 1 kHz, and passes a reading to `act`. It knows nothing of rtcbench. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef STEPS
#define STEPS 2000
#endif

enum { PERIOD_NS = 1000000, SECOND_NS = 1000000000, STACK_BYTES = 1 << 18 };

static int readings[2];

static void become(const char *name, int priority)
{
	const struct sched_param own = { .sched_priority = priority };

	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &own))
		errx(1, "%s may not have SCHED_FIFO %d", name, priority);
	pthread_setname_np(pthread_self(), name);
}

static void *sense(void *unused)
{
	struct timespec release;
	double reading = 0;

	become("sense", 70);
	clock_gettime(CLOCK_MONOTONIC, &release);
	while (write(readings[1], &reading, sizeof(reading)) > 0) {
		reading += 0.001;
		release.tv_nsec += PERIOD_NS;
		release.tv_sec += release.tv_nsec / SECOND_NS;
		release.tv_nsec %= SECOND_NS;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &release, NULL);
	}
	return unused;
}

static void *act(void *unused)
{
	volatile double estimate = 0;
	double reading;

	become("act", 50);
	while (read(readings[0], &reading, sizeof(reading)) > 0)
		for (int step = 0; step < STEPS; step++)
			estimate += (reading - estimate) / STEPS;
	return unused;
}

int main(void)
{
	pthread_attr_t small;
	pthread_t thread;

	if (pipe(readings) || mlockall(MCL_CURRENT | MCL_FUTURE))
		err(1, "cannot set up");
	if (printf("fsw with %d steps\n", STEPS) < 0 || fflush(stdout))
		warn("cannot write");
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	if (pthread_create(&thread, &small, act, NULL) || pthread_create(&thread, &small, sense, NULL))
		errx(1, "cannot start a thread");
	return pthread_join(thread, NULL);
}
