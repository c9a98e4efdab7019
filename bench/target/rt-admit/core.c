// SPDX-License-Identifier: MIT
#include "core.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "share.h"

#define CONTROLLERS "+cpuset +memory +pids"
#define PARTING_MS 10000

static const char *make_cgroup(const char *folder)
{
	if (mkdir(folder, 0755) && errno != EEXIST)
		return problem("cannot make %s: %s", folder, strerror(errno));
	return NULL;
}

/* Linux pins a DEADLINE thread only to a whole scheduling domain, and a partition is one. */
static const char *make_partition(const char *folder, int cpu)
{
	struct text path = text("%s/cpuset.cpus.partition", folder), state = read_text(AT_FDCWD, path.s);
	const char *wrong;

	if (!strcmp(state.s, "root"))
		return NULL;
	/* One that has become invalid stays so until it is made anew. */
	if ((wrong = write_text(folder, "cpuset.cpus.partition", "member")) ||
	    (wrong = write_text(folder, "cpuset.cpus", text("%d", cpu).s)) ||
	    (wrong = write_text(folder, "cpuset.cpus.partition", "root")))
		return wrong;
	state = read_text(AT_FDCWD, path.s);
	if (strcmp(state.s, "root") != 0)
		return problem("CPU %d cannot be a partition: the kernel says \"%s\". One CPU must stay "
			       "unreserved, and neither isolcpus nor the cpuset.cpus of another cgroup "
			       "in " CGROUPS " may name this one", cpu, state.s);
	return NULL;
}

const char *core_prepare(int cpu)
{
	struct text online = read_text(AT_FDCWD, "/sys/devices/system/cpu/online");
	struct text folder = text(CGROUPS CORE_PREFIX "%d", cpu);
	uint64_t cpus = parse_cpus(online.s);
	const char *wrong;

	if (!has_cpu(cpus, cpu))
		return problem("CPU %d is not online: only %s", cpu, online.s);
	if ((wrong = write_text("/sys/kernel/debug/sched", "features", "HRTICK_DL")))
		return problem("%s. Without it a thread overruns its budget until the next tick. It needs "
			       "debugfs and CONFIG_SCHED_DEBUG", wrong);
	if ((wrong = write_text(CGROUPS, "cgroup.subtree_control", CONTROLLERS)) ||
	    (wrong = make_cgroup(folder.s)) ||
	    (wrong = write_text(folder.s, "cgroup.subtree_control", CONTROLLERS)))
		return wrong;
	/* The only CPU is a whole domain already, and cannot be taken from the rest of the system. */
	if (cpus == UINT64_C(1) << cpu)
		return write_text(folder.s, "cpuset.cpus", online.s);
	return make_partition(folder.s, cpu);
}

static struct text limit_text(int64_t limit)
{
	return limit == UNLIMITED ? text("max") : text("%" PRId64, limit);
}

/* The controller changes how all ordinary threads share a core, so it is on only once a user needs it. */
static const char *limit_background(int cpu, const char *folder, int64_t share)
{
	const char *wrong;

	if (share == UNLIMITED)
		return access(text("%s/cpu.max", folder).s, F_OK) ? NULL : write_text(folder, "cpu.max", "max");
	if ((wrong = write_text(CGROUPS, "cgroup.subtree_control", "+cpu")) ||
	    (wrong = write_text(text(CGROUPS CORE_PREFIX "%d", cpu).s, "cgroup.subtree_control", "+cpu")))
		return wrong;
	return write_text(folder, "cpu.max", text("%" PRId64 " 100000", share / 10).s);
}

const char *core_make_room(int cpu, const struct account *account, int64_t threads)
{
	struct text folder = text(CGROUPS "%s", user_cgroup(cpu, account->user.uid).s);
	const char *wrong;
	int64_t present;

	if ((wrong = make_cgroup(folder.s)) ||
	    (wrong = limit_background(cpu, folder.s, account->background)) ||
	    (wrong = write_text(folder.s, "memory.max", limit_text(account->memory_bytes).s)) ||
	    (wrong = write_text(folder.s, "pids.max", limit_text(account->processes).s)))
		return wrong;
	/* The kernel holds forks to pids.max, but not arrivals. */
	if (parse_count(read_text(AT_FDCWD, text("%s/pids.current", folder.s).s).s, &present))
		return problem("cannot read %s/pids.current", folder.s);
	if (present + threads > account->processes)
		return problem("%s may have %" PRId64 " processes and threads on CPU %d. It has %" PRId64
			       ", and this program would add %" PRId64,
			       account->user.name, account->processes, cpu, present, threads);
	return NULL;
}

const char *cgroup_enter(const char *cgroup, pid_t pid)
{
	return write_text(text(CGROUPS "%s", cgroup).s, "cgroup.procs", text("%d", pid).s);
}

static int remove_folder(const char *path, const struct stat *about, int kind, struct FTW *place)
{
	(void)about, (void)place;
	return kind == FTW_DP ? rmdir(path) : 0;
}

const char *cgroup_release(const char *cgroup)
{
	const struct text folder = text(CGROUPS "%s", cgroup);
	struct pollfd changed = { open(text("%s/cgroup.events", folder.s).s, O_RDONLY | O_CLOEXEC), POLLPRI, 0 };
	char events[64] = "";

	if (changed.fd < 0)
		return NULL;
	while (pread(changed.fd, events, sizeof(events) - 1, 0) > 0 && strstr(events, "populated 1"))
		if (poll(&changed, 1, PARTING_MS) <= 0)
			break;
	close(changed.fd);
	if (strstr(events, "populated 1"))
		return problem("programs still run on CPU %d. See rt-admit --list, and end them first", core_of(cgroup));
	/* Left to rmdir, the CPU would come back only later. A user's cgroup has no such state to leave. */
	write_text(folder.s, "cpuset.cpus.partition", "member");
	if (nftw(folder.s, remove_folder, 8, FTW_DEPTH | FTW_PHYS))
		return problem("cannot remove %s: %s", folder.s, strerror(errno));
	return NULL;
}

struct text cgroup_of(int folder)
{
	/* The unified tree's line is the last, and a cgroup's name cannot hold a newline. */
	struct text lines = read_text(folder, "cgroup");
	const char *newline = strrchr(lines.s, '\n'), *line = newline ? newline + 1 : lines.s;

	return text("%s", strncmp(line, "0::", 3) ? "" : line + 3);
}

int core_of(const char *cgroup)
{
	if (strncmp(cgroup, CORE_PREFIX, strlen(CORE_PREFIX)) != 0)
		return UNSAID;
	return (int)strtol(cgroup + strlen(CORE_PREFIX), NULL, 10);
}
