// SPDX-License-Identifier: MIT
/* rt-admitd: set the cores up, give up most privileges, and serve. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core.h"
#include "privilege.h"
#include "server.h"
#include "strays.h"

static const char usage[] =
	"Usage: rt-admitd --cpus LIST\n"
	"       rt-admitd --release CGROUP...\n"
	"Grant SCHED_DEADLINE reservations on these CPUs, such as 2-3, to users of rt-admit.\n"
	"`rt-tenant cpus LIST` starts it as a service, and has it release the cgroups that are done with.\n";

/* Two services would each admit a whole core. The lock is a file that only root can open, and so hold. */
static void be_the_only_one(void)
{
	int lock;

	mkdir(SOCKET_FOLDER, 0755);
	lock = open(SOCKET_FOLDER "/lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (lock < 0)
		err(1, "cannot open " SOCKET_FOLDER "/lock");
	if (flock(lock, LOCK_EX | LOCK_NB))
		errx(1, "another rt-admitd is running");
}

static int listen_to_all(void)
{
	struct sockaddr_un address = { AF_UNIX, SOCKET_PATH };
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	unlink(SOCKET_PATH);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    chmod(SOCKET_PATH, 0666) || listen(listener, BACKLOG))
		err(1, "cannot listen on " SOCKET_PATH);
	return listener;
}

static int release(char **cgroups)
{
	const char *wrong;

	for (; *cgroups; cgroups++)
		if ((wrong = core_of(*cgroups) == UNSAID ? "that is no cgroup of a core's" : cgroup_release(*cgroups)))
			errx(2, "%s.", wrong);
	return 0;
}

/* rt-tenant shows the reason from this file, since a small system may keep no journal. */
static _Noreturn void give_up(const char *reason)
{
	FILE *file = fopen(SOCKET_FOLDER "/failure", "we");

	if (file)
		fprintf(file, "%s.\n", reason);
	errx(2, "%s.", reason);
}

static void tell_systemd(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	int notify;

	if (!path)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	notify = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (notify < 0 || sendto(notify, "READY=1", 7, 0, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "cannot tell systemd at %s", path);
	close(notify);
}

int main(int argc, char **argv)
{
	static struct books books;
	const char *wrong;
	int listener, watch;

	if (argc == 2 && !strcmp(argv[1], "--help"))
		return fputs(usage, stdout) < 0;
	if (argc >= 2 && !strcmp(argv[1], "--release"))
		return release(argv + 2);
	if (argc != 3 || strcmp(argv[1], "--cpus") != 0) {
		fputs(usage, stderr);
		return 2;
	}
	if (!(books.cpus = parse_cpus(argv[2])))
		errx(2, "--cpus: '%s' is not a list of CPUs from 0 to 63, such as 1,3 or 2-3", argv[2]);

	umask(022);
	be_the_only_one();
	watch = strays_watch();
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		if (has_cpu(books.cpus, cpu) && (wrong = core_prepare(cpu)))
			give_up(wrong);
	privilege_keep(false);
	books_refresh(&books);
	strays_revoke();
	listener = listen_to_all();
	tell_systemd();
	serve(&books, listener, watch);
}
