// SPDX-License-Identifier: MIT
#include "threads.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#include "ask.h"
#include "share.h"

#define MOST_THREADS 64
#define PATIENCE_NS (10 * NS_PER_S)

static struct wanted {
	char name[16];
	struct request request;
} wanted[MOST_THREADS];
static size_t count;

const char *threads_add(const char *given)
{
	struct text copy = text("%s", given);
	char *times = strrchr(copy.s, '=');
	struct request request = REQUEST_OF(REQUEST_RESERVE);
	int64_t *parts[] = { &request.terms.budget_ns, &request.terms.period_ns, &request.terms.deadline_ns };
	const char *wrong;

	if (!times || times == copy.s || times - copy.s >= (long)sizeof(wanted->name))
		return "is not NAME=BUDGET/PERIOD, with a name of 1 to 15 bytes";
	*times++ = '\0';
	for (size_t i = 0; times; i++)
		if (i == ARRAY_SIZE(parts) || parse_duration(strsep(&times, "/"), parts[i]))
			return "is not NAME=BUDGET/PERIOD[/DEADLINE], such as sense=200us/1ms";
	if (request.terms.deadline_ns == UNSAID)
		request.terms.deadline_ns = request.terms.period_ns;
	if ((wrong = request_check(&request)))
		return problem("cannot be had: %s", wrong);
	for (size_t i = 0; i < count; i++)
		if (!strcmp(wanted[i].name, copy.s))
			return "names a thread for the second time";
	if (count == MOST_THREADS)
		return "is one more than the limit of 64 threads";
	memcpy(wanted[count].name, copy.s, strlen(copy.s) + 1);
	wanted[count++].request = request;
	return NULL;
}

int64_t threads_share(void)
{
	int64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += share_of(&wanted[i].request.terms);
	return sum;
}

/* A new thread has its maker's name until it is given its own, so two of a name are not yet an answer. */
static int64_t only_thread(pid_t child, const char *name)
{
	int64_t tid = UNSAID, found = 0;
	glob_t files;

	if (glob(text("/proc/%d/task/*/comm", child).s, GLOB_NOSORT, NULL, &files))
		return UNSAID;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		if (!strcmp(read_text(AT_FDCWD, files.gl_pathv[i]).s, name)) {
			tid = strtol(strstr(files.gl_pathv[i], "task/") + strlen("task/"), NULL, 10);
			found++;
		}
	}
	globfree(&files);
	return found == 1 ? tid : UNSAID;
}

bool threads_reserve(const char *socket_path, pid_t child)
{
	static int64_t until_ns;
	const char *lacking = NULL;

	until_ns = until_ns ? until_ns : monotonic_ns() + PATIENCE_NS;
	for (struct wanted *each = wanted; each < wanted + count; each++) {
		if (each->request.tid != UNSAID)
			continue;
		if ((each->request.tid = only_thread(child, each->name)) == UNSAID)
			lacking = each->name;
		else
			ask(socket_path, &each->request);
	}
	if (lacking && monotonic_ns() > until_ns)
		errx(EX_TEMPFAIL, "the program is ended: for 10 s it had no thread named %s, or several", lacking);
	return lacking;
}
