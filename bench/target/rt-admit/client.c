// SPDX-License-Identifier: MIT
/* rt-admit: run a program under a reservation. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "ask.h"
#include "filter.h"
#include "share.h"
#include "threads.h"
#include "turn.h"

#define LOOK_EVERY_NS (2 * NS_PER_MS)

static const char usage[] =
	"Usage: rt-admit --period TIME --budget TIME [OPTION]... -- PROGRAM [ARGUMENT]...\n"
	"       rt-admit --thread NAME=BUDGET/PERIOD... [OPTION]... -- PROGRAM [ARGUMENT]...\n"
	"       rt-admit --list\n"
	"Run PROGRAM with a SCHED_DEADLINE reservation for its main thread, or not at all.\n"
	"Its other threads and its children run on the same CPU as ordinary ones.\n"
	"\n"
	"  --period TIME    from 100us to 1s\n"
	"  --budget TIME    CPU time in each period, at least 50us\n"
	"  --deadline TIME  by when in each period it has had its budget (default: the period)\n"
	"  --thread NAME=BUDGET/PERIOD[/DEADLINE]\n"
	"                   one for the thread of that name; repeat it. All are admitted or none.\n"
	"                   The program's own choices of policy, priority and CPU then do nothing\n"
	"  --turn FOLDER    first wait for the end of the program that names the same folder\n"
	"  --lossy-output   writing to a log that is blocked fails, and does not wait\n"
	"  --cpu N          default: the reserved CPU with the most left\n"
	"  --list           show the CPUs, allowances and reservations\n"
	"  --socket PATH    default: /run/rt-admit/socket\n"
	"  --help, --version\n"
	"\n"
	"Exit status: PROGRAM's own; 2 bad usage; 69 no service; 75 refused; 126 or 127 cannot run it.\n";

static const struct option options[] = {
	{ "period", required_argument, NULL, 'p' },
	{ "budget", required_argument, NULL, 'b' },
	{ "deadline", required_argument, NULL, 'd' },
	{ "cpu", required_argument, NULL, 'c' },
	{ "thread", required_argument, NULL, 't' },
	{ "turn", required_argument, NULL, 'n' },
	{ "lossy-output", no_argument, NULL, 'o' },
	{ "socket", required_argument, NULL, 's' },
	{ "list", no_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

static const char *socket_path = SOCKET_PATH, *turn;

/* Returns NULL, or what is wrong with the option's value. */
static const char *take_option(int letter, struct request *request)
{
	switch (letter) {
	case 'p':
		return parse_duration(optarg, &request->terms.period_ns);
	case 'b':
		return parse_duration(optarg, &request->terms.budget_ns);
	case 'd':
		return parse_duration(optarg, &request->terms.deadline_ns);
	case 'c':
		return parse_count(optarg, &request->cpu);
	case 't':
		return threads_add(optarg);
	case 'n':
		turn = optarg;
		return NULL;
	case 'o':
		for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
			fcntl(stream, F_SETFL, fcntl(stream, F_GETFL) | O_NONBLOCK);
		return NULL;
	case 's':
		socket_path = optarg;
		return NULL;
	case 'l':
		request->kind = REQUEST_LIST;
		return NULL;
	case 'h':
		exit(fputs(usage, stdout) < 0);
	case 'v':
		exit(puts("rt-admit " VERSION) < 0);
	default:
		errx(EXIT_USAGE, "see rt-admit --help");
	}
}

static struct request parse_arguments(int argc, char **argv)
{
	struct request request = REQUEST_OF(REQUEST_RESERVE);
	const char *wrong;

	for (int letter, index = 0; (letter = getopt_long(argc, argv, "+", options, &index)) != -1;)
		if ((wrong = take_option(letter, &request)))
			errx(EXIT_USAGE, "--%s: '%s' %s", options[index].name, optarg, wrong);
	if (request.kind == REQUEST_LIST) {
		if (optind < argc)
			errx(EXIT_USAGE, "--list runs no program, but '%s' was given", argv[optind]);
		return request;
	}
	if (request.terms.deadline_ns == UNSAID)
		request.terms.deadline_ns = request.terms.period_ns;
	/* Then the main thread is to have no reservation. */
	if ((turn || threads_share()) && (request.terms.budget_ns & request.terms.deadline_ns) == UNSAID)
		request.kind = REQUEST_JOIN;
	if ((wrong = request_check(&request)))
		errx(EXIT_USAGE, "%s. See rt-admit --help", wrong);
	if (optind == argc)
		errx(EXIT_USAGE, "name a program to run, after --");
	return request;
}

static void join(int64_t cpu, int64_t share)
{
	struct request request = REQUEST_OF(REQUEST_JOIN);

	request.cpu = cpu;
	request.share = share < 100 * PERCENT ? share : 100 * PERCENT;
	ask(socket_path, &request);
}

static _Noreturn void become(char **command, const struct request *request, pid_t parent)
{
	const int64_t share = request_share(request) + threads_share();

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		exit(EX_OSERR);
	/* Moving to the core takes longer than all the rest, so it is done before the wait. */
	if (turn && share)
		join(request->cpu, 0);
	if (turn)
		turn_await();
	if (threads_share())
		join(request->cpu, share);
	if (request->kind == REQUEST_RESERVE)
		ask(socket_path, request);
	if (threads_share() && (errno = filter_scheduling()))
		err(EX_OSERR, "cannot filter system calls");
	execvp(command[0], command);
	err(errno == ENOENT ? 127 : 126, "cannot run %s", command[0]);
}

/*
 * The child leaves its container's cgroup for the core's. Were nobody to stay, systemd would remove the empty
 * one, and with it Podman's means to enter or end the container.
 */
static int stay_behind(pid_t child, const sigset_t *signals, int before_exec)
{
	const struct timespec nap = timespec_from_ns(LOOK_EVERY_NS);

	for (bool looking = threads_share();;) {
		siginfo_t signal;
		int status;

		if (sigtimedwait(signals, &signal, looking ? &nap : NULL) < 0) {
			looking = looking && (read(before_exec, &status, 1) || threads_reserve(socket_path, child));
			continue;
		}
		/* What a terminal sends has reached the child too. */
		if (signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
			kill(child, signal.si_signo);
		/* As a container's first process, this also inherits its orphans. */
		for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
			if (ended == child)
				return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
}

int main(int argc, char **argv)
{
	struct request request = parse_arguments(argc, argv);
	pid_t parent = getpid(), child;
	sigset_t signals, before;
	int closed_by_exec[2], status;

	if (request.kind == REQUEST_LIST) {
		if (fputs(ask(socket_path, &request), stdout) < 0 || fflush(stdout))
			err(EX_IOERR, "cannot write the list");
		return 0;
	}
	/* If the starter ignored this one, the child's end would go unreported. */
	signal(SIGCHLD, SIG_DFL);
	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	sigprocmask(SIG_BLOCK, &signals, &before);
	if (turn)
		turn_open(turn);
	if (pipe2(closed_by_exec, O_CLOEXEC | O_NONBLOCK) || (child = fork()) < 0)
		err(EX_OSERR, "cannot start a process");
	if (!child) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		become(argv + optind, &request, parent);
	}
	close(closed_by_exec[1]);
	status = stay_behind(child, &signals, closed_by_exec[0]);
	turn_pass_on();
	return status;
}
