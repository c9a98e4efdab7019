/* SPDX-License-Identifier: MIT */
/* Reserved threads that have left their core. */
#ifndef RT_ADMIT_STRAYS_H
#define RT_ADMIT_STRAYS_H

#include <sys/types.h>

/*
 * A tenant cannot write its way out of root's cgroup, but systemd moves any user's process into that user's
 * own units on request. The thread would take SCHED_DEADLINE with it, to cores where nothing was admitted.
 */

/* A descriptor that is readable once any cgroup file has been written. Needs CAP_SYS_ADMIN. */
int strays_watch(void);

void strays_drain(int watch);

/* Make the thread SCHED_OTHER if it is one. */
void strays_examine(pid_t tid);

/* The same for every thread. */
void strays_revoke(void);

#endif
