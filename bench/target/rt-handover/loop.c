// SPDX-License-Identifier: MIT
/* rt-loop: a periodic program that counts its jobs in a state that it can hand over, or fails as it is told. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#include "../rt-monitor/quantity.h"
#include "rt-handover.h"
#include "rtcbench.h"

static const char usage[] =
	"Usage: rt-loop [--period TIME] [--state BYTES] [--fail HOW] [--log] [--check]\n"
	"  --period TIME  default: 1ms\n"
	"  --state BYTES  default: 1048576\n"
	"  --fail HOW     start, layout or refuse; or in its twentieth job, crash, late or hang\n"
	"  --log          write a line in every job\n"
	"  --check        end at once with status 0, as a health check would\n";

enum { FAILING_JOB = 20 };

/* Each job adds its number to one cell, so the count says what every cell must hold. */
struct state {
	int64_t count, first_ns, last_ns, cells[];
};

static struct rt_handover loop = { .period_ns = NS_PER_MS, .size = 1 << 20, .layout = 1 };
static const char *failing = "";
static bool logging;

static bool fails(const char *how)
{
	return !strcmp(failing, how);
}

static int refuse(void *state, const void *old, size_t old_size, int64_t old_layout)
{
	(void)state, (void)old, (void)old_size, (void)old_layout;
	return 0;
}

static void end(int signal)
{
	(void)signal;
	_exit(0);
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "period", required_argument, NULL, 'p' }, { "state", required_argument, NULL, 's' },
		{ "fail", required_argument, NULL, 'f' },   { "log", no_argument, NULL, 'l' },
		{ "check", no_argument, NULL, 'c' },	    { "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int64_t bytes = (int64_t)loop.size;
	const char *wrong = NULL;

	for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (letter == 'h' || letter == 'c')
			exit(fputs(letter == 'h' ? usage : "well\n", stdout) < 0);
		if (letter == '?')
			errx(2, "see rt-loop --help");
		if ((letter == 'p' && (wrong = parse_duration(optarg, &loop.period_ns))) ||
		    (letter == 's' && (wrong = parse_count(optarg, &bytes))))
			errx(2, "'%s' %s", optarg, wrong);
		failing = letter == 'f' ? optarg : failing;
		logging |= letter == 'l';
	}
	if (*failing && !(fails("start") || fails("layout") || fails("refuse") || fails("crash") ||
			  fails("late") || fails("hang")))
		errx(2, "--fail: '%s' is no way to fail. See rt-loop --help", failing);
	if (optind < argc || bytes < 64)
		errx(2, "it takes only options, and a state of at least 64 bytes");
	loop.size = (size_t)bytes;
}

static void report(const char *when, const struct state *state)
{
	dprintf(STDOUT_FILENO, "%s: %" PRId64 " jobs in %" PRId64 " periods\n", when, state->count,
		state->count ? (state->last_ns - state->first_ns) / loop.period_ns + 1 : 0);
}

static void misbehave(void)
{
	const int64_t until_ns = loop.release_ns + loop.period_ns * 11 / 10;

	if (fails("crash"))
		_exit(128 + SIGSEGV); /* not by the signal, which a container's first process cannot send itself */
	while (fails("hang") || (fails("late") && rt_handover_now_ns() < until_ns))
		;
}

int main(int argc, char **argv)
{
	struct rtcbench bench;
	struct state *state;
	int64_t cells;

	parse_arguments(argc, argv);
	signal(SIGTERM, end);
	if (fails("start"))
		errx(1, "it was told not to start");
	loop.layout += fails("layout");
	loop.adopt = fails("refuse") ? refuse : NULL;
	if (!(state = rt_handover_open(&loop)))
		err(1, "cannot have the state");
	cells = (int64_t)((loop.size - sizeof(*state)) / sizeof(*state->cells));
	bench = rtcbench_open();
	if (mlockall(MCL_CURRENT))
		warn("cannot lock memory");
	for (int64_t own = 1; rt_handover_next(&loop); own++) {
		rtcbench_begin(&bench, &loop.release);
		state->first_ns = state->count ? state->first_ns : loop.release_ns;
		state->last_ns = loop.release_ns;
		/* A large prime, so that a few hundred jobs reach all over the state. */
		state->cells[state->count * 104729 % cells] += state->count;
		state->count++;
		if (own == 1 || logging)
			report(own == 1 ? "first job" : "job", state);
		if (own == FAILING_JOB)
			misbehave();
		rtcbench_end(&bench);
	}
	for (int64_t job = 0; job < state->count; job++)
		state->cells[job * 104729 % cells] -= job;
	for (int64_t cell = 0; cell < cells; cell++)
		if (state->cells[cell])
			errx(1, "the state is damaged");
	report("last job, with the state whole", state);
	return 0;
}
