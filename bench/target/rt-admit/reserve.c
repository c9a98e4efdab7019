// SPDX-License-Identifier: MIT
#include "reserve.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "caller.h"
#include "core.h"
#include "kernel.h"
#include "privilege.h"
#include "share.h"
#include "verdict.h"

struct application {
	struct books *books;
	const struct request *request;
	struct account account;
	struct caller caller;
	struct claim *claim;
};

/* What a thread of the caller's holds: the one that it named, or with `any` whichever. */
static const struct holding *held(const struct application *asked, bool any)
{
	for (size_t i = 0; i < asked->books->count; i++) {
		const struct holding *holding = &asked->books->holdings[i];

		if (!holding->charged_until_ns &&
		    (any ? holding->pid == asked->caller.pid : holding->tid == asked->caller.tid))
			return holding;
	}
	return NULL;
}

static void forget_claim(struct application *asked)
{
	claims_drop(&asked->books->claims, asked->claim);
	asked->claim = NULL;
}

/* A process that was moved for nothing goes back to where it was. */
static struct text refuse(struct application *asked, const char *reason)
{
	struct text why = text("%s", reason);
	struct usage usage;
	const char *wrong = NULL;

	if (asked->claim && !held(asked, true)) {
		privilege_keep(true);
		if (caller_lives(&asked->caller))
			wrong = cgroup_enter(asked->claim->origin.s, asked->caller.pid);
		privilege_keep(false);
		forget_claim(asked);
	}
	if (wrong)
		why = text("%s. The process stays on the core: %s", why.s, wrong);
	usage = usage_of(asked->books, asked->account.user.uid, false);
	return text("refused %s. %s.", why.s,
		    what_is_left(&usage, &asked->account, asked->books->cpus & asked->account.cpus).s);
}

/* Returns NULL, or a problem. */
static const char *move(const struct application *asked, int cpu)
{
	const struct caller *caller = &asked->caller;
	int64_t threads = status_line(caller->process_folder, "status", "Threads:").first;
	const char *wrong = core_make_room(cpu, &asked->account, threads);

	if (wrong || !caller_lives(caller))
		return wrong ? wrong : "the process has ended";
	return cgroup_enter(user_cgroup(cpu, asked->account.user.uid).s, caller->pid);
}

static struct text grant(struct application *asked, int cpu, int64_t drawn)
{
	const struct caller *caller = &asked->caller;
	struct holding holding = { caller->tid, caller->pid, asked->account.user.uid, cpu, asked->request->terms, 0 };
	int error = caller_exists(caller) ? thread_grant(holding.tid, &holding.terms) : ESRCH;

	if (error == EBUSY) {
		kernel_recount();
		error = caller_exists(caller) ? thread_grant(holding.tid, &holding.terms) : ESRCH;
	}
	if (error == EPERM)
		return text("again the thread must first run on CPU %d.", cpu);
	if (error)
		return refuse(asked, problem("the kernel does not admit it on CPU %d: %s. See the sysctls "
					     "kernel.sched_rt_* and kernel.sched_deadline_*", cpu, strerror(error)));
	books_add(asked->books, &holding);
	if (asked->claim && !(asked->claim->share -= drawn))
		forget_claim(asked);
	/* No call sets a policy by pidfd, so see afterwards that the number still meant this thread, here. */
	if (strcmp(cgroup_of(caller->thread_folder).s, user_cgroup(cpu, holding.owner).s) != 0) {
		thread_revoke(holding.tid);
		return refuse(asked, "the thread has ended or left the core");
	}
	fprintf(stderr, "granted %s of CPU %d to thread %d of %s\n", share_text(share_of(&holding.terms)).s,
		cpu, holding.tid, asked->account.user.name);
	return text("granted cpu=%d", cpu);
}

/*
 * The kernel admits a thread on the core where it last ran, and a sleeping one has not followed its cgroup.
 * So the caller is moved first, and by asking again it has run there.
 */
static struct text place(struct application *asked, int cpu, const char *cgroup, int64_t drawn)
{
	const uid_t uid = asked->account.user.uid;
	const bool joining = asked->request->kind == REQUEST_JOIN, there = !strcmp(cgroup, user_cgroup(cpu, uid).s);
	const char *wrong = core_prepare(cpu);

	if (wrong)
		return refuse(asked, wrong);
	if (there && !joining)
		return grant(asked, cpu, drawn);
	if (!asked->claim && !(asked->claim = claims_add(&asked->books->claims, &asked->caller, uid, cgroup)))
		return refuse(asked, "the service has run out of descriptors or memory");
	asked->claim->cpu = cpu;
	if (!there && (wrong = move(asked, cpu)))
		return refuse(asked, wrong);
	if (!joining)
		return text("again the process has been moved to CPU %d.", cpu);
	asked->claim->share = request_share(asked->request);
	return text("granted cpu=%d", cpu);
}

/* What the process has claimed is its own to draw on, and so is not counted against it. */
static struct text admit(struct application *asked, uint64_t cpus)
{
	const struct account *account = &asked->account;
	const int64_t share = request_share(asked->request), claimed = asked->claim ? asked->claim->share : 0;
	const int64_t drawn = claimed < share || asked->request->kind == REQUEST_JOIN ? claimed : share;
	struct usage live = usage_of(asked->books, account->user.uid, false);
	struct usage charged = usage_of(asked->books, account->user.uid, true);
	struct text cgroup = cgroup_of(asked->caller.thread_folder);
	int cpu;

	if (claimed)
		cpus &= UINT64_C(1) << asked->claim->cpu;
	if (choose_core(&live, account, cpus, UNSAID, share - drawn) == UNSAID || !account->allowance)
		return refuse(asked, problem("%s is more than is left", share_text(share).s));
	if ((cpu = choose_core(&charged, account, cpus, core_of(cgroup.s), share - drawn)) == UNSAID)
		return text("again a reservation that has just ended is charged until its last deadline.");
	return place(asked, cpu, cgroup.s, drawn);
}

/* What is refused however much is left. */
static const char *objection(const struct application *asked, uint64_t cpus)
{
	const struct account *account = &asked->account;
	const struct request *request = asked->request;
	const int64_t pause_ns = request->terms.period_ns - request->terms.budget_ns;

	if (request->cpu != UNSAID && !has_cpu(cpus, request->cpu))
		return problem("CPU %" PRId64 " is not open to %s", request->cpu, account->user.name);
	if (!cpus)
		return problem("no reserved CPU is open to %s", account->user.name);
	if (pause_ns > account->pause_ns)
		return problem("out of budget, it could hold a lock of the kernel's for %" PRId64 "us, and the limit "
			       "of %s is %" PRId64 "us. Ask for the same share with a shorter period",
			       pause_ns / NS_PER_US, account->user.name, account->pause_ns / NS_PER_US);
	if (account->user.tenant && !account->inheritance && !caller_is_confined(&asked->caller))
		return "the process could escape its budget through priority inheritance. Start it with "
		       "`rt-tenant run`, from the tenant's systemd, or under rt-confine";
	return NULL;
}

static struct text consider(struct application *asked)
{
	const struct request *request = asked->request;
	const struct holding *own = held(asked, false), *sibling = held(asked, true);
	uint64_t cpus = asked->books->cpus & asked->account.cpus;
	const char *wrong = objection(asked, cpus);

	if (wrong)
		return refuse(asked, wrong);
	if (request->cpu != UNSAID)
		cpus = UINT64_C(1) << request->cpu;
	if (!sibling)
		return admit(asked, cpus);
	if (!has_cpu(cpus, sibling->cpu) || sibling->owner != asked->account.user.uid)
		return refuse(asked, problem("the process has a reservation on CPU %d, and cannot have "
					     "one elsewhere or as another user", sibling->cpu));
	if (!own || request->kind == REQUEST_JOIN)
		return admit(asked, UINT64_C(1) << sibling->cpu);
	/* The service may have died between granting this and saying so. */
	if (!memcmp(&own->terms, &request->terms, sizeof(own->terms)))
		return text("granted cpu=%d", own->cpu);
	return refuse(asked, "the thread has a reservation already, on other terms");
}

/* The thread is one of the caller's, or else of a child's that has claimed a share. */
static const char *identify(struct application *asked, int connection)
{
	const char *wrong = caller_open(connection, &asked->caller);
	struct claim *child;

	if (wrong)
		return wrong;
	if ((wrong = caller_find_thread(&asked->caller, asked->request->tid)) &&
	    (child = claims_of_child(asked->books->claims, &asked->caller, asked->account.user.uid))) {
		caller_close(&asked->caller);
		if (caller_copy(&child->process, &asked->caller))
			wrong = caller_find_thread(&asked->caller, asked->request->tid);
	}
	if (!wrong)
		asked->claim = claims_of(asked->books->claims, &asked->caller);
	/* It has changed users since, and may not draw on what another has claimed. */
	if (asked->claim && asked->claim->owner != asked->account.user.uid)
		forget_claim(asked);
	return wrong;
}

struct text reserve(struct books *books, int connection, const struct user *user,
		    const struct request *request)
{
	struct application asked = { .books = books, .request = request };
	const char *wrong = account_read(user, &asked.account);
	struct text answer;

	if (wrong)
		return text("refused %s.", wrong);
	books_refresh(books);
	asked.account.allowance = allowance_of(books, &asked.account);
	wrong = identify(&asked, connection);
	answer = wrong ? refuse(&asked, wrong) : consider(&asked);
	caller_close(&asked.caller);
	return answer;
}
