// SPDX-License-Identifier: MIT
#include "ask.h"

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sysexits.h>
#include <unistd.h>

/* Ten seconds: enough for the service to restart, and for an ended reservation to be paid off. */
#define ATTEMPTS 210
#define LONGEST_PAUSE_US 50000
#define ANSWER_LIMIT_S 60

static char answer[256 << 10];

/* Returns 0 or an errno. */
static int exchange(const struct sockaddr_un *address, const char *packet)
{
	struct timeval limit = { .tv_sec = ANSWER_LIMIT_S };
	int service = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), error = 0;
	ssize_t length = 0;

	if (service < 0)
		return errno;
	if (setsockopt(service, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(service, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    connect(service, (const struct sockaddr *)address, sizeof(*address)) ||
	    send(service, packet, strlen(packet), MSG_NOSIGNAL) < 0 ||
	    (length = recv(service, answer, sizeof(answer) - 1, 0)) < 0)
		error = errno == EAGAIN ? ETIMEDOUT : errno;
	else if (!length)
		error = ECONNRESET;
	answer[error ? 0 : length] = '\0';
	close(service);
	return error;
}

static const char *after(const char *word)
{
	return strncmp(answer, word, strlen(word)) ? NULL : answer + strlen(word);
}

static bool may_pass(int error)
{
	return error == ENOENT || error == ECONNREFUSED || error == ECONNRESET || error == EPIPE ||
	       error == EINTR;
}

const char *ask(const char *socket_path, const struct request *request)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char packet[REQUEST_MAX];
	const char *rest;
	int error = 0;

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path) >=
	    (int)sizeof(address.sun_path))
		errx(EXIT_USAGE, "--socket: the path is longer than %zu bytes", sizeof(address.sun_path) - 1);
	request_format(request, packet);
	for (int attempt = 0, pause_us = 0; attempt < ATTEMPTS; attempt++) {
		error = exchange(&address, packet);
		if (error ? !may_pass(error) : !after("again "))
			break;
		/* A first "again" is the usual move to the core, and the next the end of a short deadline. */
		usleep(pause_us);
		pause_us = pause_us < LONGEST_PAUSE_US / 2 ? 2 * pause_us + 500 : LONGEST_PAUSE_US;
	}
	if (error)
		errx(EX_UNAVAILABLE, "no answer from rt-admitd at %s: %s. Root starts it with `rt-tenant cpus`, "
		     "and a container needs --volume " SOCKET_FOLDER ":" SOCKET_FOLDER ":ro.",
		     socket_path, strerror(error));
	if ((rest = after(request->kind == REQUEST_LIST ? "list\n" : "granted ")))
		return rest;
	if ((rest = after("refused ")) || (rest = after("again ")))
		errx(EX_TEMPFAIL, "refused: %s", rest);
	errx(EX_UNAVAILABLE, "rt-admitd may be of another version. It answered: %.200s", answer);
}
