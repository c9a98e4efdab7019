// SPDX-License-Identifier: MIT
/*
 * rt-confine: run a command under what a tenant cannot undo. Any other user's runs as it is.
 * It is setuid root, since a filter of the user's own making would stop Podman's newuidmap from working.
 */
#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "account.h"
#include "filter.h"

static const char usage[] = "Usage: rt-confine PROGRAM [ARGUMENT]...\n"
			    "Run PROGRAM under the limits that a tenant's programs need for a reservation.\n";

static void limit(int resource, rlim_t most)
{
	if (setrlimit(resource, &(struct rlimit){ most, most }))
		err(126, "cannot set a limit. It must be setuid root, and run outside any container");
}

static void confine(const struct user *user)
{
	struct account account;

	limit(RLIMIT_RTPRIO, 0);
	limit(RLIMIT_NICE, 0);
	limit(RLIMIT_MEMLOCK, RLIM_INFINITY); /* locked pages count against its memory like any others */
	if (!account_read(user, &account) && account.inheritance)
		return;
	if ((errno = filter_inheritance()))
		err(126, "cannot filter system calls. It must be setuid root");
	limit(RLIMIT_MSGQUEUE, CONFINED_MARK);
}

int main(int argc, char **argv)
{
	const uid_t uid = getuid();
	const struct user user = user_owning(uid);

	if (argc < 2 || !strcmp(argv[1], "--help"))
		return fputs(usage, argc < 2 ? stderr : stdout) < 0 || argc < 2 ? 2 : 0;
	if (user.tenant)
		confine(&user);
	if (setresuid(uid, uid, uid))
		err(126, "cannot give up root");
	execvp(argv[1], argv + 1);
	err(errno == ENOENT ? 127 : 126, "cannot run %s", argv[1]);
}
