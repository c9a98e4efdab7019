// SPDX-License-Identifier: MIT
#include "listing.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "share.h"
#include "verdict.h"

static void print_shares(FILE *out, const char *name, int64_t whole, int64_t used, int64_t kept)
{
	fprintf(out, " %s=%s reserved=%s left=%s", name, share_text(whole).s, share_text(used - kept).s,
		share_text(share_left(whole, used)).s);
	fprintf(out, "%s\n", kept ? text(" kept=%s", share_text(kept).s).s : "");
}

static void print_users(FILE *out, const struct books *books, const struct user *reader)
{
	struct account account;
	struct user user;
	FILE *users = users_open();

	while (users && users_next(users, &user)) {
		if ((reader->uid && reader->uid != user.uid) || account_read(&user, &account))
			continue;
		fprintf(out, "user name=%s", user.name);
		print_shares(out, "allowance", allowance_of(books, &account),
			     usage_of(books, user.uid, false).of_user, 0);
	}
	if (users)
		fclose(users);
}

static void print_holding(FILE *out, const struct holding *holding)
{
	const struct terms *terms = &holding->terms;
	struct text command = read_text(AT_FDCWD, text("/proc/%d/comm", holding->tid).s);

	/* A tenant chooses this, and root's terminal or script reads it. */
	for (char *letter = command.s; *letter; letter++)
		if (!isgraph((unsigned char)*letter))
			*letter = '?';
	fprintf(out, "reservation user=%s cpu=%d pid=%d tid=%d", user_owning(holding->owner).name, holding->cpu,
		holding->pid, holding->tid);
	fprintf(out, " budget_ns=%" PRId64 " deadline_ns=%" PRId64 " period_ns=%" PRId64 " share=%s command=%s\n",
		terms->budget_ns, terms->deadline_ns, terms->period_ns, share_text(share_of(terms)).s, command.s);
}

void listing_print(FILE *out, const struct books *books, const struct user *reader)
{
	struct usage usage = usage_of(books, reader->uid, false);

	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (has_cpu(books->cpus, cpu)) {
			fprintf(out, "core cpu=%d", cpu);
			print_shares(out, "capacity", CORE_CAPACITY, usage.of_core[cpu], usage.kept[cpu]);
		}
	}
	print_users(out, books, reader);
	for (size_t i = 0; i < books->count; i++)
		if (!books->holdings[i].charged_until_ns &&
		    (!reader->uid || reader->uid == books->holdings[i].owner))
			print_holding(out, &books->holdings[i]);
}
