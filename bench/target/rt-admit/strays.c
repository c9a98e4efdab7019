// SPDX-License-Identifier: MIT
#include "strays.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fanotify.h>
#include <unistd.h>

#include "core.h"
#include "kernel.h"

int strays_watch(void)
{
	int watch = fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY | O_CLOEXEC);

	if (watch < 0 || fanotify_mark(watch, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_MODIFY, AT_FDCWD, CGROUPS))
		err(1, "cannot watch " CGROUPS ", which needs root and CONFIG_FANOTIFY");
	return watch;
}

void strays_drain(int watch)
{
	struct fanotify_event_metadata events[128], *event = events;
	/* This fails for a file that has since been removed, and takes its event all the same. */
	ssize_t length = read(watch, events, sizeof(events));

	for (; FAN_EVENT_OK(event, length); event = FAN_EVENT_NEXT(event, length))
		if (event->fd >= 0)
			close(event->fd);
}

void strays_examine(pid_t tid)
{
	struct text cgroup;
	struct user user;
	int64_t uid;
	int folder;

	if (!thread_looks_granted(tid) || (folder = open(text("/proc/%d", tid).s, O_PATH | O_CLOEXEC)) < 0)
		return;
	cgroup = cgroup_of(folder);
	uid = status_line(folder, "status", "Uid:").first;
	close(folder);
	/* Root, and users that the service does not deal with, may have the policy from elsewhere. */
	if (uid <= 0 || core_of(cgroup.s) != UNSAID)
		return;
	user = user_owning((uid_t)uid);
	if (!user.uid || access(text(ALLOWANCES "/%s", user.name).s, F_OK))
		return;
	thread_revoke(tid);
	fprintf(stderr, "revoked thread %d of %s, which left its core\n", tid, user.name);
}

void strays_revoke(void)
{
	glob_t threads;

	if (glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &threads))
		errx(1, "cannot list the threads in /proc");
	for (size_t i = 0; i < threads.gl_pathc; i++)
		strays_examine((pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10));
	globfree(&threads);
}
