// SPDX-License-Identifier: MIT
#include "verdict.h"

#include "share.h"

/* What is held and claimed, by every user or by only that one. */
static struct usage taken(const struct books *books, uid_t user, bool only, bool with_ended)
{
	struct usage usage = { 0 };

	for (const struct holding *each = books->holdings; each < books->holdings + books->count; each++) {
		if ((each->charged_until_ns && !with_ended) || (only && each->owner != user))
			continue;
		usage.of_core[each->cpu] += share_of(&each->terms);
		usage.of_user += each->owner == user ? share_of(&each->terms) : 0;
	}
	for (const struct claim *each = books->claims; each; each = each->next) {
		usage.of_core[each->cpu] += only && each->owner != user ? 0 : each->share;
		usage.of_user += each->owner == user ? each->share : 0;
	}
	return usage;
}

struct usage usage_of(const struct books *books, uid_t user, bool with_ended)
{
	struct usage usage = taken(books, user, false, with_ended);

	for (size_t i = 0; i < books->floors.count; i++) {
		const struct floor *floor = &books->floors.each[i];
		int64_t unused = share_left(floor->share, taken(books, floor->owner, true, with_ended).of_core[floor->cpu]);

		if (floor->owner != user) {
			usage.of_core[floor->cpu] += unused;
			usage.kept[floor->cpu] += unused;
		}
	}
	return usage;
}

int64_t allowance_of(const struct books *books, const struct account *account)
{
	int64_t kept = 0;

	for (size_t i = 0; i < books->floors.count; i++)
		kept += books->floors.each[i].owner == account->user.uid ? books->floors.each[i].share : 0;
	return kept > account->allowance ? kept : account->allowance;
}

int choose_core(const struct usage *usage, const struct account *account, uint64_t cpus, int preferred,
		int64_t share)
{
	int best = UNSAID;

	if (share > share_left(account->allowance, usage->of_user))
		return UNSAID;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (!has_cpu(cpus, cpu) || share > share_left(CORE_CAPACITY, usage->of_core[cpu]))
			continue;
		if (cpu == preferred)
			return cpu;
		if (best == UNSAID || usage->of_core[cpu] < usage->of_core[best])
			best = cpu;
	}
	return best;
}

struct text what_is_left(const struct usage *usage, const struct account *account, uint64_t cpus)
{
	struct text said = text("%s has no limit of its own", account->user.name);

	if (account->allowance != UNLIMITED)
		said = text("%s has %s left of its allowance of %s", account->user.name,
			    share_text(share_left(account->allowance, usage->of_user)).s,
			    share_text(account->allowance).s);
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		if (has_cpu(cpus, cpu))
			said = text("%s; CPU %d has %s left", said.s, cpu,
				    share_text(share_left(CORE_CAPACITY, usage->of_core[cpu])).s);
	return said;
}
