// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "counters.h"
#include "policy.h"
#include "quantity.h"
#include "spike.h"
#include "workload.h"

#define WINDOWS_TEXT_MAX 8192
#define BUFFER_MAX 1000000000
/* The kernel refuses a shorter SCHED_DEADLINE runtime. */
#define BUDGET_MIN_NS 1024

static const char help[] =
	"Usage: rt-monitor [OPTION]...\n"
	"Release a job periodically. Measure its wake-up latency, execution time and lost deadlines.\n"
	"A duration D needs a unit: ns, us, ms, s, min or h, as in 25.6ms.\n"
	"\n"
	"  --period D        time between releases, at least 1us (1ms)\n"
	"  --deadline D      time from a release to its deadline (the period)\n"
	"  --queue           run a late job's next releases after it, while their deadlines allow\n"
	"  --offset D        time from the start to the first measured release (0ns)\n"
	"  --iterations N    measure N jobs\n"
	"  --duration D      measure the releases within D (with neither: until Ctrl-C)\n"
	"  --warmup N        unrecorded releases before the first measured one (0)\n"
	"  --sleep KIND      absolute, or relative: a period after each job's end (absolute)\n"
	"  --start NS        start at this CLOCK_MONOTONIC time (a coming whole second)\n"
	"  --edge-in N       release a job at each rising edge of this GPIO line, one in each period\n"
	"  --edge-out N      toggle this line at the end of the job\n"
	"  --edge-chip FILE  the chip that has both lines, such as /dev/gpiochip1\n"
	"\n"
	"  --policy NAME     fifo, rr, deadline or other; under evl also quota or tp (fifo)\n"
	"  --priority N      1 to 99; deadline and other have none (80)\n"
	"  --budget D        CPU time reserved in each period, for --policy deadline\n"
	"  --quota N         percent of each of EVL's quota periods, for --policy quota\n"
	"  --windows LIST    the CPU's frame, such as 0:200us,1:300us,idle:500us, for --policy tp\n"
	"  --partition N     whose windows to run in, for --policy tp\n"
	"  --cpu N           pin to this CPU (unpinned)\n"
	"  --no-lock         do not lock memory\n"
	"  --backend NAME    posix, or evl if built in (posix)\n"
	"  --workload NAME   the job, from the list below (empty)\n"
	"  --size N          the size of the job (20000)\n"
	"  --argument TEXT   for a workload that takes one\n"
	"\n"
	"  --name NAME       what messages call this instance (rt-monitor)\n"
	"  --output FILE     write every sample to this new CSV file\n"
	"  --counters LIST   further columns: cpu_ns, or with --control also perf's counters\n"
	"  --buffer N        samples held in memory; a longer run streams to disk (16384)\n"
	"  --writer-cpu N    CPU of the thread that streams (any but the measured one)\n"
	"  --control DIR     start and finish as told through DIR/socket; may replace FILE\n"
	"  --spike-wakeup D, --spike-response D\n"
	"                    send the times of each slower job to the FIFO DIR/NAME.spikes\n"
	"  --help, --version\n"
	"\n"
	"Exit status: 0 valid run, 2 usage, 3 not granted, incomplete or otherwise invalid.\n"
	"\n"
	"Workloads:\n";

static const struct option long_options[] = {
	{ "period", required_argument, NULL, 'p' },
	{ "deadline", required_argument, NULL, 'd' },
	{ "queue", no_argument, NULL, 'Q' },
	{ "offset", required_argument, NULL, 'f' },
	{ "iterations", required_argument, NULL, 'i' },
	{ "duration", required_argument, NULL, 'D' },
	{ "warmup", required_argument, NULL, 'w' },
	{ "sleep", required_argument, NULL, 's' },
	{ "start", required_argument, NULL, 'S' },
	{ "edge-in", required_argument, NULL, 'I' },
	{ "edge-out", required_argument, NULL, 'O' },
	{ "edge-chip", required_argument, NULL, 'G' },
	{ "policy", required_argument, NULL, 'y' },
	{ "priority", required_argument, NULL, 'P' },
	{ "budget", required_argument, NULL, 'b' },
	{ "quota", required_argument, NULL, 'q' },
	{ "windows", required_argument, NULL, 't' },
	{ "partition", required_argument, NULL, 'T' },
	{ "cpu", required_argument, NULL, 'c' },
	{ "no-lock", no_argument, NULL, 'L' },
	{ "backend", required_argument, NULL, 'e' },
	{ "workload", required_argument, NULL, 'W' },
	{ "size", required_argument, NULL, 'z' },
	{ "argument", required_argument, NULL, 'a' },
	{ "name", required_argument, NULL, 'n' },
	{ "output", required_argument, NULL, 'o' },
	{ "counters", required_argument, NULL, 'K' },
	{ "buffer", required_argument, NULL, 'B' },
	{ "writer-cpu", required_argument, NULL, 'C' },
	{ "control", required_argument, NULL, 'k' },
	{ "spike-wakeup", required_argument, NULL, 'u' },
	{ "spike-response", required_argument, NULL, 'r' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static __attribute__((noreturn, format(printf, 1, 2))) void refuse(const char *format, ...)
{
	va_list args;

	fputs("rt-monitor: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputs(". See rt-monitor --help.\n", stderr);
	exit(EXIT_USAGE);
}

static int64_t count(const char *option, int64_t least, int64_t most)
{
	int64_t value = 0;
	const char *fault = parse_count(optarg, &value);

	if (fault)
		refuse("--%s '%s' %s", option, optarg, fault);
	if (value < least || value > most)
		refuse("--%s %s is outside %" PRId64 " to %" PRId64, option, optarg, least, most);
	return value;
}

static int64_t duration(const char *option, int64_t least_ns)
{
	int64_t ns = 0;
	/* Zero is the same in every unit. */
	const char *fault = strcmp(optarg, "0") != 0 ? parse_duration(optarg, &ns) : NULL;

	if (fault)
		refuse("--%s '%s' %s", option, optarg, fault);
	if (ns < least_ns)
		refuse("--%s %s is shorter than %" PRId64 "ns", option, optarg, least_ns);
	return ns;
}

static const void *known(const char *option, const void *found)
{
	if (!found)
		refuse("--%s '%s' is not one that this build has", option, optarg);
	return found;
}

static const char *text(const char *option, size_t longest)
{
	if (!*optarg || strlen(optarg) > longest)
		refuse("--%s needs 1 to %zu characters", option, longest);
	return optarg;
}

static bool is_relative(void)
{
	if (strcmp(optarg, "absolute") != 0 && strcmp(optarg, "relative") != 0)
		refuse("--sleep '%s' is neither absolute nor relative", optarg);
	return !strcmp(optarg, "relative");
}

static void read_windows(struct options *o, const char *option)
{
	const char *fault = windows_parse(text(option, WINDOWS_TEXT_MAX), &o->windows);

	if (fault)
		refuse("--%s '%.200s' %s", option, optarg, fault);
}

static void read_counters(struct options *o)
{
	/* A copy, since ps shows the arguments. The names point into it until the exit. */
	char *rest = strdup(optarg);

	for (o->counter_count = 0; rest; o->counter_count++) {
		const char *name = strsep(&rest, ",");
		size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

		if (o->counter_count == COUNTERS_MAX || !length || length > 32 || name[length])
			refuse("--counters takes up to %d names such as " CPU_TIME ", with commas between",
			       COUNTERS_MAX);
		for (int i = 0; i < o->counter_count; i++)
			if (!strcmp(name, o->counters[i]))
				refuse("--counters names %s twice", name);
		o->counters[o->counter_count] = name;
	}
}

static void apply(struct options *o, int key, const char *option)
{
	switch (key) {
	case 'p': o->period_ns = duration(option, NS_PER_US); break;
	case 'd': o->deadline_ns = duration(option, 1); break;
	case 'Q': o->queue = true; break;
	case 'f': o->offset_ns = duration(option, 0); break;
	case 'i': o->iterations = count(option, 1, INT64_C(1) << 47); break;
	case 'D': o->duration_ns = duration(option, 1); break;
	case 'w': o->warmup = count(option, 0, INT32_MAX); break;
	case 's': o->relative_sleep = is_relative(); break;
	case 'S': o->start_ns = count(option, 0, LATEST_NS); break;
	case 'I': o->edge_in = count(option, 0, UINT16_MAX); break;
	case 'O': o->edge_out = count(option, 0, UINT16_MAX); break;
	case 'G': o->edge_chip = text(option, FILENAME_MAX); break;
	case 'y': o->policy = known(option, policy_find(optarg)); break;
	case 'P': o->priority = count(option, 0, 99); break;
	case 'b': o->budget_ns = duration(option, BUDGET_MIN_NS); break;
	case 'q': o->quota_percent = count(option, 1, 100); break;
	case 't': read_windows(o, option); break;
	case 'T': o->partition = count(option, 0, WINDOWS_MAX - 1); break;
	case 'c': o->cpu = count(option, 0, CPU_SETSIZE - 1); break;
	case 'L': o->lock_memory = false; break;
	case 'e': o->backend = known(option, backend_find(optarg)); break;
	case 'W': o->workload = known(option, workload_find(optarg)); break;
	case 'z': o->size = count(option, 0, LONGEST_NS); break;
	case 'a': o->argument = text(option, FILENAME_MAX); break;
	case 'n': o->name = text(option, NAME_LENGTH_MAX); break;
	case 'o': o->output = text(option, FILENAME_MAX); break;
	case 'K': read_counters(o); break;
	case 'B': o->buffer = count(option, 1, BUFFER_MAX); break;
	case 'C': o->writer_cpu = count(option, 0, CPU_SETSIZE - 1); break;
	case 'k': o->control = text(option, FILENAME_MAX); break;
	case 'u': o->spike_wakeup_ns = duration(option, 0); break;
	case 'r': o->spike_response_ns = duration(option, 0); break;
	case 'h':
		fputs(help, stdout);
		workload_list(stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		printf("rt-monitor " VERSION " (back ends:");
		backend_list(stdout);
		puts(")");
		exit(EXIT_SUCCESS);
	default: /* getopt has named the option. */
		refuse("nothing was run");
	}
}

static void check_policy(const struct options *o)
{
	if (o->policy->has_priority && !o->priority)
		refuse("--policy %s needs a --priority of 1 to 99", o->policy->name);
	if (o->policy->id != SCHED_DEADLINE) {
		if (o->budget_ns != UNSET)
			refuse("--policy %s would not enforce --budget: only deadline does",
			       o->policy->name);
		return;
	}
	if (o->budget_ns == UNSET)
		refuse("--policy deadline needs --budget");
	if (o->budget_ns > o->deadline_ns || o->deadline_ns > o->period_ns)
		refuse("--policy deadline needs --budget <= --deadline <= --period");
}

static void check_evl_classes(const struct options *o)
{
	bool tp = o->policy->id == POLICY_TP;

	if ((o->policy->id == POLICY_QUOTA) != (o->quota_percent != UNSET))
		refuse("--policy quota and --quota go together");
	if (tp != (o->partition != UNSET) || tp != (o->windows.count > 0))
		refuse("--policy tp, --windows and --partition go together");
	if (tp && !windows_serve(&o->windows, o->partition))
		refuse("--partition %d has no window, so it would never run", (int)o->partition);
}

static void check_counters(const struct options *o)
{
	if (o->counter_count && o->backend->enter_stage)
		refuse("--counters makes Linux system calls, which would take --backend %s in-band",
		       o->backend->name);
	for (int i = 0; i < o->counter_count && !o->control; i++)
		if (strcmp(o->counters[i], CPU_TIME) != 0)
			refuse("--counters %s needs a descriptor from --control: only " CPU_TIME
			       " works alone", o->counters[i]);
}

static void check_edges(const struct options *o)
{
	if (o->edge_in == UNSET && o->edge_out == UNSET && !o->edge_chip)
		return;
	if (o->edge_in == UNSET || o->edge_out == UNSET || !(o->edge_chip || o->control))
		refuse("--edge-in, --edge-out and --edge-chip go together");
	if (o->edge_in == o->edge_out)
		refuse("--edge-in and --edge-out must be two lines");
	if (o->relative_sleep)
		refuse("a task that edges release does not sleep, so --sleep relative has no meaning");
}

static void check_together(const struct options *o)
{
	const char *refusal = o->backend->refusal ? o->backend->refusal(o) : NULL;

	if (refusal)
		refuse("%s", refusal);
	if (o->iterations != UNSET && o->duration_ns != UNSET)
		refuse("give --iterations or --duration, not both");
	if (o->control && o->iterations == UNSET && o->duration_ns == UNSET)
		refuse("--control needs --iterations or --duration");
	if (o->control && o->start_ns != UNSET)
		refuse("--start cannot go with --control, which supplies the start");
	if (spike_wanted(o) && !o->control)
		refuse("--spike-wakeup and --spike-response need --control");
	if (o->warmup > LONGEST_NS / o->period_ns)
		refuse("--warmup would last longer than a year");
	if (o->size > o->workload->largest_size)
		refuse("--size of %s is at most %" PRId64, o->workload->name,
		       o->workload->largest_size);
	if (o->argument && !o->workload->takes_argument)
		refuse("--workload %s takes no --argument", o->workload->name);
	if (o->workload->makes_system_calls && o->backend->enter_stage)
		refuse("--workload %s makes Linux system calls, which would take --backend %s in-band",
		       o->workload->name, o->backend->name);
	check_policy(o);
	check_evl_classes(o);
	check_counters(o);
	check_edges(o);
}

void options_parse(struct options *options, int argc, char **argv)
{
	int key, index = 0;

	*options = (struct options){
		.period_ns = NS_PER_MS,
		.deadline_ns = UNSET,
		.iterations = UNSET,
		.duration_ns = UNSET,
		.start_ns = UNSET,
		.policy = policy_find("fifo"),
		.priority = 80,
		.budget_ns = UNSET,
		.quota_percent = UNSET,
		.partition = UNSET,
		.edge_in = UNSET,
		.edge_out = UNSET,
		.cpu = UNSET,
		.writer_cpu = UNSET,
		.backend = backend_find("posix"),
		.workload = workload_find("empty"),
		.size = 20000,
		.buffer = 16384,
		.spike_wakeup_ns = UNSET,
		.spike_response_ns = UNSET,
		.lock_memory = true,
		.name = "rt-monitor",
	};
	while ((key = getopt_long(argc, argv, "h", long_options, &index)) != -1)
		apply(options, key, long_options[index].name);
	if (optind < argc)
		refuse("'%s' is not an option", argv[optind]);
	if (options->deadline_ns == UNSET)
		options->deadline_ns = options->period_ns;
	if (!options->policy->has_priority)
		options->priority = 0;
	check_together(options);
}

int64_t options_most_samples(const struct options *options)
{
	if (options->duration_ns != UNSET)
		return divide_up(options->duration_ns, options->period_ns);
	return options->iterations != UNSET ? options->iterations : INT64_MAX;
}
