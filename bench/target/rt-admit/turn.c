// SPDX-License-Identifier: MIT
#include "turn.h"

#include <err.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sysexits.h>
#include <unistd.h>

/* The end of a container sets off a whole Podman, which should not be in the successor's way. */
#define LINGER_US 100000

static int folder = -1;

void turn_open(const char *path)
{
	if ((folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		err(EX_OSERR, "--turn: cannot open %s", path);
}

void turn_await(void)
{
	if (!flock(folder, LOCK_EX | LOCK_NB))
		return;
	close(openat(folder, "waiting", O_RDONLY | O_CREAT | O_CLOEXEC, 0444));
	if (flock(folder, LOCK_EX))
		err(EX_OSERR, "--turn: cannot wait");
	unlinkat(folder, "waiting", 0);
}

void turn_pass_on(void)
{
	const int awaited = folder >= 0 && !faccessat(folder, "waiting", F_OK, 0);

	if (awaited && !flock(folder, LOCK_UN))
		usleep(LINGER_US);
}
