// SPDX-License-Identifier: MIT
/* A 1 kHz loop that points one axis of a simulated satellite. It leaves its policy to whoever starts it. */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>

#include "rt-handover.h"
#include "rtcbench.h"

#ifndef VERSION
#define VERSION "1"
#endif

enum { PERIOD_NS = 1000000, STEPS = 100 };

/* All that the next version must know. Give `layout` a new number when this changes. */
struct state {
	double angle_rad, rate_rad_s;
};

/* Put your own work here. */
static void control(volatile struct state *state)
{
	const double step_s = 1e-9 * PERIOD_NS / STEPS;
	const double target_rad = 0.1;
	const double torque = 4 * (target_rad - state->angle_rad) - 3 * state->rate_rad_s;

	for (int i = 0; i < STEPS; i++) {
		state->rate_rad_s += torque * step_s;
		state->angle_rad += state->rate_rad_s * step_s;
	}
}

int main(void)
{
	struct rt_handover loop = { .period_ns = PERIOD_NS, .size = sizeof(struct state), .layout = 1 };
	struct state *state;
	struct rtcbench bench;

	if (mlockall(MCL_CURRENT | MCL_FUTURE))
		err(1, "cannot lock memory");
	if (!(state = rt_handover_open(&loop)))
		err(1, "cannot have the state");
	if (puts("pointing " VERSION) == EOF || fflush(stdout))
		warn("cannot write");
	bench = rtcbench_open();
	while (rt_handover_next(&loop)) {
		rtcbench_begin(&bench, &loop.release);
		control(state);
		rtcbench_end(&bench);
	}
	return 0;
}
