/* SPDX-License-Identifier: MIT */
/* System call filters, which last for the caller and all that it starts. Each returns 0 or an errno. */
#ifndef RT_ADMIT_FILTER_H
#define RT_ADMIT_FILTER_H

/*
 * Linux lends a waiting thread's deadline to the holder of a priority-inheriting futex, and never throttles
 * that holder. Such futexes fail with ENOSYS, as on a kernel that is built without them. It needs root.
 */
int filter_inheritance(void);

/*
 * rt-confine leaves this as the hard limit on bytes in message queues, one above the kernel's default. Only
 * root can raise a hard limit, so it proves the filter to rt-admitd, which cannot read filters.
 */
#define CONFINED_MARK 819201

/* A program's own calls to choose a policy, a priority or a CPU succeed, and do nothing. */
int filter_scheduling(void);

#endif
