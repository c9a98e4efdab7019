/* SPDX-License-Identifier: MIT */
/* rt-admit's --thread: reservations for the threads of a child, which are known only by their names. */
#ifndef RT_ADMIT_THREADS_H
#define RT_ADMIT_THREADS_H

#include <stdbool.h>
#include <sys/types.h>

#include "protocol.h"

/* Take NAME=BUDGET/PERIOD[/DEADLINE]. Returns NULL, or what is wrong with it. */
const char *threads_add(const char *given);

/* The sum of their shares. */
int64_t threads_share(void);

/* Ask for each that has appeared. Returns whether some are still awaited, and ends the process in the end. */
bool threads_reserve(const char *socket_path, pid_t child);

#endif
