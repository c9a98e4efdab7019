/* SPDX-License-Identifier: MIT */
/*
 * Let a new version of a periodic loop take over from the old, with its state, between two periods.
 * Copy this file; there is no library.
 *
 *	struct rt_handover loop = { .period_ns = 1000000, .size = sizeof(struct state), .layout = 1 };
 *	struct state *state = rt_handover_open(&loop);
 *
 *	warm_up();
 *	while (rt_handover_next(&loop))
 *		work(state);
 *
 * Periods begin at whole multiples of period_ns on CLOCK_MONOTONIC. One word in shared memory says who owns
 * the loop and which period was taken last, so none can be run twice. Without RT_HANDOVER in the environment
 * this is a plain periodic loop. It needs POSIX.1-2008 and GCC or Clang, as C or C++.
 */
#ifndef RT_HANDOVER_H
#define RT_HANDOVER_H

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RT_HANDOVER_MAGIC 0x31646e6168747200 /* changes with the channel's layout */

/* A turn is the last release that was taken, times 8, plus its owner's slot times 4, plus one of these. */
enum { RT_HANDOVER_SETTLED, RT_HANDOVER_OFFERED, RT_HANDOVER_PROBATION, RT_HANDOVER_RETURNED };

/* How an update stands. All after the first two end it. */
enum {
	RT_HANDOVER_FINE,
	RT_HANDOVER_INVITED,
	RT_HANDOVER_REFUSED,
	RT_HANDOVER_LATE,
	RT_HANDOVER_STALLED,
	RT_HANDOVER_ORPHANED,
	RT_HANDOVER_RECALLED
};

/* The file `channel`. Each version has a slot, and locks the byte of that number for as long as it lives. */
struct rt_handover_channel {
	int64_t magic, turn, verdict, done_ns;
	int64_t slack_ns; /* how late the new version may be. It is zero but in an emulator */
	int64_t held; /* an offer must wait, since the new version is still to be given its policy */
	struct {
		int64_t period_ns, size, layout;
	} slots[2];
};

struct rt_handover {
	/* Set these before rt_handover_open, and leave the rest zero. */
	int64_t period_ns;
	size_t size; /* of the state, which starts as zeros and can hold no pointer */
	int64_t layout; /* a number of yours, which changes when the state's meaning does */
	int64_t deadline_ns; /* on probation. 0 for the period */
	/* Optional: fill `state` from the old version's and return 1, or return 0 to refuse it. */
	int (*adopt)(void *state, const void *old, size_t old_size, int64_t old_layout);

	struct timespec release; /* of the present job */

	struct rt_handover_channel *channel;
	void *state;
	const void *old; /* until it is adopted */
	int64_t release_ns, watch_from_ns;
	int file, slot;
};

#define RT_HANDOVER_GET(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)

static inline int rt_handover_swap(int64_t *word, int64_t expected, int64_t wanted) /* NOLINT: it writes */
{
	return __atomic_compare_exchange_n(word, &expected, wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static inline int64_t rt_handover_turn(int64_t release_ns, int slot, int phase)
{
	return release_ns << 3 | slot << 2 | phase;
}

static inline int rt_handover_owner(int64_t turn)
{
	return (int)(turn >> 2 & 1);
}

static inline int rt_handover_phase(int64_t turn)
{
	return (int)(turn & 3);
}

static inline int64_t rt_handover_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* For F_GETLK, whether another process has the byte. Otherwise, whether the command succeeded. */
static inline int rt_handover_lock(int file, int command, short type, int byte)
{
	struct flock lock;

	memset(&lock, 0, sizeof(lock));
	lock.l_type = type;
	lock.l_start = byte;
	lock.l_len = 1;
	return !fcntl(file, command, &lock) && (command != F_GETLK || lock.l_type != F_UNLCK);
}

static inline int rt_handover_lives(int file, int slot)
{
	return rt_handover_lock(file, F_GETLK, F_WRLCK, slot);
}

/* With every page touched, so that none faults in a job. Closes the file unless it is to be `kept`. */
static inline void *rt_handover_map(int file, size_t size, int writable, int kept)
{
	void *memory = MAP_FAILED;
	size_t at;

	if (file < 0)
		return NULL;
	(void)!(writable && fchmod(file, 0666)); /* the next version may run as another user */
	if (!writable || !(errno = posix_fallocate(file, 0, (off_t)size)))
		memory = mmap(NULL, size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, file, 0);
	if (!kept)
		close(file);
	if (memory == MAP_FAILED)
		return NULL;
	for (at = 0; at < size; at += 4096)
		(void)(writable ? __atomic_fetch_or((char *)memory + at, 0, __ATOMIC_RELAXED) :
				  *((volatile char *)memory + at));
	return memory;
}

/* Returns 0, or an errno. */
static inline int rt_handover_succeed(struct rt_handover *loop, int folder)
{
	struct rt_handover_channel *channel = loop->channel;
	const int other = !loop->slot;
	const size_t size = (size_t)channel->slots[other].size;

	if (rt_handover_owner(RT_HANDOVER_GET(channel->turn)) != other ||
	    !rt_handover_swap(&channel->verdict, RT_HANDOVER_INVITED, RT_HANDOVER_FINE))
		return EBUSY;
	if (channel->slots[other].period_ns != loop->period_ns ||
	    (!loop->adopt && (size != loop->size || channel->slots[other].layout != loop->layout))) {
		rt_handover_swap(&channel->verdict, RT_HANDOVER_FINE, RT_HANDOVER_REFUSED);
		return EPROTO;
	}
	loop->old = rt_handover_map(openat(folder, other ? "state1" : "state0", O_RDONLY | O_CLOEXEC), size, 0, 0);
	return loop->old ? 0 : errno;
}

/* Returns 0, or an errno. */
static inline int rt_handover_enter(struct rt_handover *loop, int folder)
{
	struct rt_handover_channel *channel;
	const char *name;

	loop->file = openat(folder, "channel", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	channel = (struct rt_handover_channel *)rt_handover_map(loop->file, sizeof(*channel), 1, 1);
	if (!channel || !rt_handover_lock(loop->file, F_SETLKW, F_WRLCK, 2))
		return errno;
	loop->channel = channel;
	if (!rt_handover_swap(&channel->magic, 0, RT_HANDOVER_MAGIC) && channel->magic != RT_HANDOVER_MAGIC)
		return EPROTO;
	loop->slot = rt_handover_lives(loop->file, 0);
	if (!rt_handover_lock(loop->file, F_SETLK, F_WRLCK, loop->slot))
		return EBUSY;
	name = loop->slot ? "state1" : "state0";
	unlinkat(folder, name, 0);
	loop->state = rt_handover_map(openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
				      loop->size, 1, 0);
	if (!loop->state)
		return errno;
	channel->slots[loop->slot].period_ns = loop->period_ns;
	channel->slots[loop->slot].size = (int64_t)loop->size;
	channel->slots[loop->slot].layout = loop->layout;
	if (rt_handover_lives(loop->file, !loop->slot))
		return rt_handover_succeed(loop, folder);
	channel->turn = rt_handover_turn(channel->turn >> 3, loop->slot, RT_HANDOVER_SETTLED);
	return 0;
}

/*
 * Once, before the loop. Returns the state, which is the old version's from the first job on. NULL with EPROTO
 * is a period or a state that does not fit, and with EBUSY another version that was not asked to hand over.
 */
static inline void *rt_handover_open(struct rt_handover *loop)
{
	const char *path = getenv("RT_HANDOVER");
	int folder, error;

	if (loop->period_ns <= 0 || !loop->size) {
		errno = EINVAL;
		return NULL;
	}
	if (!path) {
		if ((loop->state = malloc(loop->size)))
			memset(loop->state, 0, loop->size);
		return loop->state;
	}
	if ((folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return NULL;
	error = rt_handover_enter(loop, folder);
	close(folder);
	if (!error)
		rt_handover_lock(loop->file, F_SETLK, F_UNLCK, 2);
	else if (loop->file >= 0)
		close(loop->file);
	errno = error;
	return error ? NULL : loop->state;
}

/* Between two jobs: offer to take over, or say how the job went and accept such an offer. */
static inline void rt_handover_between(struct rt_handover *loop, int64_t now_ns)
{
	struct rt_handover_channel *channel = loop->channel;
	int64_t turn = RT_HANDOVER_GET(channel->turn);

	if (!loop->release_ns) {
		while (loop->old && !rt_handover_swap(&channel->turn, turn, (turn & ~3) | RT_HANDOVER_OFFERED))
			turn = RT_HANDOVER_GET(channel->turn);
		return;
	}
	if (rt_handover_owner(turn) != loop->slot)
		return;
	if (rt_handover_phase(turn) == RT_HANDOVER_PROBATION &&
	    now_ns - loop->release_ns - channel->slack_ns > (loop->deadline_ns ? loop->deadline_ns : loop->period_ns))
		rt_handover_swap(&channel->verdict, RT_HANDOVER_FINE, RT_HANDOVER_LATE);
	__atomic_store_n(&channel->done_ns, loop->release_ns, __ATOMIC_SEQ_CST);
	if (rt_handover_phase(turn) == RT_HANDOVER_OFFERED && !RT_HANDOVER_GET(channel->verdict) &&
	    !RT_HANDOVER_GET(channel->held) && rt_handover_lives(loop->file, !loop->slot) &&
	    rt_handover_swap(&channel->turn, turn, rt_handover_turn(turn >> 3, !loop->slot, RT_HANDOVER_PROBATION)))
		loop->watch_from_ns = rt_handover_now_ns() + loop->period_ns;
}

enum { RT_HANDOVER_END, RT_HANDOVER_RUN, RT_HANDOVER_WAIT, RT_HANDOVER_AGAIN };

/* The other version owns the loop: this one waits for its first period, or stands by after its last. */
static inline int rt_handover_watch(struct rt_handover *loop, int64_t turn, int64_t release_ns)
{
	struct rt_handover_channel *channel = loop->channel;
	const int64_t due_ns = release_ns - channel->slack_ns;

	if (!loop->watch_from_ns) {
		if (rt_handover_phase(turn) != RT_HANDOVER_OFFERED)
			return RT_HANDOVER_END;
		if (!rt_handover_lives(loop->file, !loop->slot))
			rt_handover_swap(&channel->verdict, RT_HANDOVER_FINE, RT_HANDOVER_ORPHANED);
		return RT_HANDOVER_GET(channel->verdict) ? RT_HANDOVER_END : RT_HANDOVER_WAIT;
	}
	if (rt_handover_phase(turn) != RT_HANDOVER_PROBATION)
		return RT_HANDOVER_END;
	if (due_ns >= loop->watch_from_ns && RT_HANDOVER_GET(channel->done_ns) < due_ns - loop->period_ns)
		rt_handover_swap(&channel->verdict, RT_HANDOVER_FINE, RT_HANDOVER_STALLED);
	if (!RT_HANDOVER_GET(channel->verdict))
		return RT_HANDOVER_WAIT;
	rt_handover_swap(&channel->turn, turn, rt_handover_turn(turn >> 3, loop->slot, RT_HANDOVER_RETURNED));
	return RT_HANDOVER_AGAIN;
}

static inline int rt_handover_take(struct rt_handover *loop, int64_t release_ns)
{
	struct rt_handover_channel *channel = loop->channel;
	const int64_t turn = RT_HANDOVER_GET(channel->turn);
	const int other = !loop->slot;
	const void *old = loop->old;

	if (rt_handover_owner(turn) != loop->slot)
		return rt_handover_watch(loop, turn, release_ns);
	loop->watch_from_ns = 0;
	loop->old = NULL;
	if (old && !loop->adopt)
		memcpy(loop->state, old, loop->size);
	if (old && loop->adopt &&
	    !loop->adopt(loop->state, old, (size_t)channel->slots[other].size, channel->slots[other].layout)) {
		rt_handover_swap(&channel->verdict, RT_HANDOVER_FINE, RT_HANDOVER_REFUSED);
		rt_handover_swap(&channel->turn, turn, rt_handover_turn(turn >> 3, other, RT_HANDOVER_RETURNED));
		return RT_HANDOVER_END;
	}
	if (turn >> 3 >= release_ns)
		return RT_HANDOVER_WAIT;
	return rt_handover_swap(&channel->turn, turn, release_ns << 3 | (turn & 7)) ? RT_HANDOVER_RUN :
										      RT_HANDOVER_AGAIN;
}

/* Ending takes time, in which a version with the same priority could not run. A reservation keeps them apart. */
static inline void rt_handover_step_aside(void)
{
	const int policy = sched_getscheduler(0) & 0xff; /* less its flags */
	struct sched_param none;

	memset(&none, 0, sizeof(none));
	if (policy == SCHED_FIFO || policy == SCHED_RR)
		(void)sched_setscheduler(0, SCHED_OTHER, &none);
}

/* Sleeps until the next period that is this version's, and returns 1. After 0 the program must end. */
static inline int rt_handover_next(struct rt_handover *loop)
{
	int64_t now_ns = rt_handover_now_ns();
	int step;

	if (loop->channel)
		rt_handover_between(loop, now_ns);
	for (;; now_ns = rt_handover_now_ns()) {
		loop->release_ns = (now_ns / loop->period_ns + 1) * loop->period_ns;
		loop->release.tv_sec = (time_t)(loop->release_ns / 1000000000);
		loop->release.tv_nsec = (long)(loop->release_ns % 1000000000);
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &loop->release, NULL) == EINTR)
			;
		do
			step = loop->channel ? rt_handover_take(loop, loop->release_ns) : RT_HANDOVER_RUN;
		while (step == RT_HANDOVER_AGAIN);
		if (step == RT_HANDOVER_END)
			rt_handover_step_aside();
		if (step != RT_HANDOVER_WAIT)
			return step;
	}
}

#endif
