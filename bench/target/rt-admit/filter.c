// SPDX-License-Identifier: MIT
#include "filter.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../rt-monitor/quantity.h"

/* The same on 32-bit ARM and x86. */
#define NR_FUTEX_32 240
#define NR_FUTEX_TIME64_32 422
#define X32_BIT 0x40000000
#define LOCK_PI2 13 /* Linux 5.14 */

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define KEEP(bits) BPF_STMT(BPF_ALU | BPF_AND | BPF_K, (bits))
#define IF(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), (then), (otherwise))
#define IF_64_BITS(then, otherwise) BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, __AUDIT_ARCH_64BIT, (then), (otherwise))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define ANSWER(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))

static int install(struct sock_filter *steps, size_t count)
{
	struct sock_fprog program = { (unsigned short)count, steps };

	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) ? errno : 0;
}

int filter_inheritance(void)
{
	struct sock_filter steps[] = {
		LOAD(arch),
		IF_64_BITS(3, 0),
		LOAD(nr),
		IF(NR_FUTEX_32, 4, 0),
		IF(NR_FUTEX_TIME64_32, 3, 11),
		LOAD(nr),
		KEEP(~X32_BIT),
		IF(SYS_futex, 0, 8),
		LOAD(args[1]), /* its low half, on these little-endian machines */
		KEEP(FUTEX_CMD_MASK),
		IF(FUTEX_LOCK_PI, 6, 0),
		IF(LOCK_PI2, 5, 0),
		IF(FUTEX_TRYLOCK_PI, 4, 0),
		IF(FUTEX_UNLOCK_PI, 3, 0),
		IF(FUTEX_WAIT_REQUEUE_PI, 2, 0),
		IF(FUTEX_CMP_REQUEUE_PI, 1, 0),
		ALLOW,
		ANSWER(ENOSYS),
	};

	return install(steps, ARRAY_SIZE(steps));
}

int filter_scheduling(void)
{
	struct sock_filter steps[] = {
		LOAD(arch),
		IF_64_BITS(0, 5),
		LOAD(nr),
		IF(SYS_sched_setscheduler, 4, 0),
		IF(SYS_sched_setparam, 3, 0),
		IF(SYS_sched_setattr, 2, 0),
		IF(SYS_sched_setaffinity, 1, 0),
		ALLOW,
		ANSWER(0),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? errno : install(steps, ARRAY_SIZE(steps));
}
