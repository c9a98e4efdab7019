/* SPDX-License-Identifier: MIT */
/* Take requests one at a time, so that two can never be granted the same time. */
#ifndef RT_ADMIT_SERVER_H
#define RT_ADMIT_SERVER_H

#include "books.h"

#define BACKLOG 64

/* Sleeps, with no timer, until somebody connects or writes to a cgroup. */
_Noreturn void serve(struct books *books, int listener, int watch);

#endif
