// SPDX-License-Identifier: MIT
#include "caller.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "filter.h"
#include "kernel.h"
#include "text.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

#define GONE "the process that connected has ended"
#define NOBODY ((struct caller){ .pidfd = -1, .process_folder = -1, .thread_folder = -1 })

const char *caller_open(int connection, struct caller *caller)
{
	struct ucred peer;

	*caller = NOBODY;
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &caller->pidfd, &(socklen_t){ sizeof(int) }))
		return errno == EINVAL || errno == ESRCH ?
			       GONE :
			       problem("cannot identify the caller, which needs Linux 6.5: %s", strerror(errno));
	caller->pid = peer.pid;
	caller->process_folder = open(text("/proc/%d", peer.pid).s, O_PATH | O_CLOEXEC);
	/* Only if it still lives is that folder its own, and not that of a successor to its pid. */
	return caller->process_folder >= 0 && caller_lives(caller) ? NULL : GONE;
}

static void open_thread(int64_t inner_tid, struct caller *caller)
{
	struct dirent **entries;
	int count = scandirat(caller->process_folder, "task", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		pid_t tid = (pid_t)strtol(entries[i]->d_name, NULL, 10);
		int folder = -1;

		if (tid && caller->thread_folder < 0)
			folder = openat(caller->process_folder, text("task/%d", tid).s, O_PATH | O_CLOEXEC);
		if (folder >= 0 && (inner_tid == UNSAID ? tid == caller->pid :
					    status_line(folder, "status", "NSpid:").last == inner_tid)) {
			caller->tid = tid;
			caller->thread_folder = folder;
		} else if (folder >= 0) {
			close(folder);
		}
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

const char *caller_find_thread(struct caller *caller, int64_t tid)
{
	open_thread(tid, caller);
	if (caller->thread_folder >= 0)
		return NULL;
	return tid == UNSAID ? GONE : problem("%" PRId64 " is not a thread of the process that asked", tid);
}

bool caller_copy(const struct caller *caller, struct caller *copy)
{
	*copy = (struct caller){ caller->pid, dup(caller->pidfd), dup(caller->process_folder), 0, -1 };
	if (copy->pidfd < 0 || copy->process_folder < 0)
		caller_close(copy);
	return copy->pidfd >= 0;
}

bool caller_lives(const struct caller *caller)
{
	return !poll(&(struct pollfd){ caller->pidfd, POLLIN, 0 }, 1, 0);
}

bool caller_exists(const struct caller *caller)
{
	return *read_text(caller->thread_folder, "stat").s;
}

bool caller_is_confined(const struct caller *caller)
{
	const struct text limits = read_text(caller->thread_folder, "limits");
	const char *line = strstr(limits.s, "\nMax msgqueue size");
	char hard[32];

	return line && sscanf(line, " Max msgqueue size %*s %31s", hard) == 1 &&
	       !strcmp(hard, text("%d", CONFINED_MARK).s);
}

void caller_close(struct caller *caller)
{
	const int held[] = { caller->pidfd, caller->process_folder, caller->thread_folder };

	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		if (held[i] >= 0)
			close(held[i]);
	*caller = NOBODY;
}
