// SPDX-License-Identifier: MIT
#include "server.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "listing.h"
#include "reserve.h"
#include "strays.h"

#define MAX_WAITING 256
#define USERS_WAITING 32
/* Each user may have this many answers at once, and then one in each interval. */
#define BURST 64
#define INTERVAL_NS (10 * NS_PER_MS)

/* Connections whose request has not been read, oldest first. */
static struct connection {
	int socket;
	struct user user;
} waiting[MAX_WAITING];
static size_t waiting_count;

/* When each user's answers so far are paid off. The entry that has been clear for longest is used again. */
static struct pace {
	uid_t uid;
	int64_t clear_ns;
} paces[MAX_WAITING];

static struct pace *pace_of(uid_t uid)
{
	struct pace *oldest = paces;

	for (struct pace *each = paces; each < paces + MAX_WAITING; each++) {
		if (each->uid == uid)
			return each;
		oldest = each->clear_ns < oldest->clear_ns ? each : oldest;
	}
	*oldest = (struct pace){ uid, 0 };
	return oldest;
}

static void hang_up(size_t index)
{
	close(waiting[index].socket);
	memmove(&waiting[index], &waiting[index + 1], (--waiting_count - index) * sizeof(*waiting));
}

/* That user's oldest connection if it has too many, or the oldest of all if there is no room. */
static void make_room(uid_t uid)
{
	size_t own = 0, oldest = 0;

	for (size_t i = waiting_count; i--;) {
		if (waiting[i].user.uid == uid) {
			own++;
			oldest = i;
		}
	}
	if (own == USERS_WAITING || waiting_count == MAX_WAITING)
		hang_up(oldest);
}

/* The whole queue, so that nobody waits in it behind another's flood for longer than one round. */
static void welcome(int listener)
{
	struct ucred peer, last = { .uid = (uid_t)-1 };
	struct user user = { 0 };

	for (int i = 0, socket; i <= BACKLOG; i++) {
		if ((socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) < 0)
			return;
		if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) })) {
			close(socket);
			continue;
		}
		user = peer.uid == last.uid ? user : user_owning(peer.uid);
		last = peer;
		make_room(user.uid);
		waiting[waiting_count++] = (struct connection){ socket, user };
	}
}

/* A client that has gone needs no answer, and what it was granted ends with its thread. */
static void say(const struct connection *connection, const char *answer)
{
	if (send(connection->socket, answer, strlen(answer), MSG_NOSIGNAL) < 0 && errno != EPIPE)
		warn("cannot answer %s", connection->user.name);
}

static void say_list(struct books *books, const struct connection *connection)
{
	char *answer = NULL;
	size_t length;
	FILE *out = open_memstream(&answer, &length);

	if (!out)
		err(1, "cannot list");
	books_refresh(books);
	fputs("list\n", out);
	listing_print(out, books, &connection->user);
	if (fclose(out))
		err(1, "cannot list");
	say(connection, answer);
	free(answer);
}

static void answer(struct books *books, const struct connection *connection)
{
	char packet[REQUEST_MAX];
	ssize_t length = recv(connection->socket, packet, sizeof(packet), 0);
	struct request request;
	const char *wrong;

	if (length < 0)
		return;
	if ((wrong = request_parse(packet, length, &request)))
		say(connection, text("invalid %s.", wrong).s);
	else if (request.kind == REQUEST_LIST)
		say_list(books, connection);
	else
		say(connection, reserve(books, connection->socket, &connection->user, &request).s);
}

/* One request of each user's, so that the users take turns. `ready` is as `waiting` was. */
static void answer_round(struct books *books, struct pollfd *ready, size_t count)
{
	for (size_t i = 0, kept = 0; i < count; i++) {
		struct pace *pace;
		int64_t now_ns;

		if (!ready[i].revents) {
			kept++;
			continue;
		}
		pace = pace_of(waiting[kept].user.uid);
		now_ns = monotonic_ns();
		pace->clear_ns = (pace->clear_ns > now_ns ? pace->clear_ns : now_ns) + INTERVAL_NS;
		answer(books, &waiting[kept]);
		hang_up(kept);
		for (size_t later = i + 1; later < count; later++)
			if (waiting[kept + later - i - 1].user.uid == pace->uid)
				ready[later].revents = 0;
	}
}

/* A descriptor for poll, which passes over it until `from_ns`, and then must not be asleep. */
static struct pollfd heeded(int descriptor, int64_t from_ns, int64_t now_ns, int *timeout_ms)
{
	if (from_ns > now_ns)
		*timeout_ms = (int)(INTERVAL_NS / NS_PER_MS / 2);
	return (struct pollfd){ from_ns > now_ns ? -1 : descriptor, POLLIN, 0 };
}

void serve(struct books *books, int listener, int watch)
{
	/* A tenant can write to its own cgroups as often as it likes, so that has a pace too. */
	for (int64_t watch_from_ns = 0;;) {
		const int64_t now_ns = monotonic_ns();
		const size_t count = waiting_count;
		int timeout_ms = -1;
		struct pollfd ready[2 + MAX_WAITING] = { { listener, POLLIN, 0 },
							 heeded(watch, watch_from_ns, now_ns, &timeout_ms) };

		for (size_t i = 0; i < count; i++)
			ready[2 + i] = heeded(waiting[i].socket,
					      pace_of(waiting[i].user.uid)->clear_ns - BURST * INTERVAL_NS, now_ns,
					      &timeout_ms);
		if (poll(ready, 2 + count, timeout_ms) < 0 && errno != EINTR)
			err(1, "cannot wait for requests");
		if (ready[1].revents) {
			strays_drain(watch);
			if (books->count)
				books_refresh(books);
			watch_from_ns = monotonic_ns() + INTERVAL_NS / 2;
		}
		answer_round(books, ready + 2, count);
		if (ready[0].revents)
			welcome(listener);
	}
}
