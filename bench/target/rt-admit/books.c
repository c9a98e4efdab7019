// SPDX-License-Identifier: MIT
#include "books.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"
#include "kernel.h"
#include "strays.h"

void books_add(struct books *books, const struct holding *holding)
{
	struct holding *more = reallocarray(books->holdings, books->count + 1, sizeof(*holding));

	if (!more)
		err(1, "cannot keep the books");
	books->holdings = more;
	books->holdings[books->count++] = *holding;
}

static bool is_held(const struct books *books, const struct holding *wanted)
{
	for (size_t i = 0; i < books->count; i++) {
		const struct holding *held = &books->holdings[i];

		if (!held->charged_until_ns && held->tid == wanted->tid && held->cpu == wanted->cpu &&
		    held->owner == wanted->owner && !memcmp(&held->terms, &wanted->terms, sizeof(held->terms)))
			return true;
	}
	return false;
}

static void read_cgroup(struct books *books, const char *folder, struct holding holding)
{
	FILE *threads = fopen(text("%s/cgroup.threads", folder).s, "re");
	char line[32];

	if (!threads && (errno == ENOENT || errno == ENODEV))
		return;
	if (!threads)
		err(1, "cannot read %s/cgroup.threads", folder);
	while (fgets(line, sizeof(line), threads)) {
		holding.tid = (pid_t)strtol(line, NULL, 10);
		if (!thread_terms(holding.tid, &holding.terms) || is_held(books, &holding))
			continue;
		holding.pid = (pid_t)status_line(AT_FDCWD, text("/proc/%d/status", holding.tid).s, "Tgid:").first;
		books_add(books, &holding);
	}
	fclose(threads);
}

/* Whatever is in the partition but in no user's cgroup was put there by root, and counts as root's. */
static void read_core(struct books *books, int cpu)
{
	struct text top = text(CGROUPS CORE_PREFIX "%d", cpu);
	FTS *tree = fts_open((char *[]){ top.s, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	if (!tree)
		err(1, "cannot read %s", top.s);
	for (const FTSENT *entry; (entry = fts_read(tree));) {
		const char *below = entry->fts_path + strlen(top.s);
		struct holding holding = { .cpu = cpu };

		if (entry->fts_info != FTS_D)
			continue;
		if (!strncmp(below, USER_PREFIX, strlen(USER_PREFIX)))
			holding.owner = (uid_t)strtoul(below + strlen(USER_PREFIX), NULL, 10);
		read_cgroup(books, entry->fts_path, holding);
	}
	if (errno)
		err(1, "cannot read %s", top.s);
	fts_close(tree);
}

/* Returns whether a reservation has ended since the last reading. */
static bool read_again(struct books *books)
{
	struct holding *earlier = books->holdings;
	const size_t count = books->count;
	bool ended = false;
	int64_t now_ns;

	books->holdings = NULL;
	books->count = 0;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		if (has_cpu(books->cpus, cpu))
			read_core(books, cpu);
	now_ns = monotonic_ns();
	for (struct holding *old = earlier; old < earlier + count; old++) {
		if (!old->charged_until_ns && !is_held(books, old)) {
			old->charged_until_ns = now_ns + old->terms.deadline_ns;
			ended = true;
			/* It may have left the core, and be under its process's number because it called exec. */
			strays_examine(old->tid);
			strays_examine(old->pid);
		}
		if (old->charged_until_ns > now_ns)
			books_add(books, old);
	}
	free(earlier);
	return ended;
}

void books_refresh(struct books *books)
{
	while (read_again(books))
		;
	claims_drop(&books->claims, NULL);
	floors_read(&books->floors);
}
