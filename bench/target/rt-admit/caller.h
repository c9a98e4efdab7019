/* SPDX-License-Identifier: MIT */
/* The process at the other end of a connection, on the kernel's word alone. */
#ifndef RT_ADMIT_CALLER_H
#define RT_ADMIT_CALLER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A pidfd and a folder in /proc stay with their process or thread, whoever has the number afterwards. */
struct caller {
	pid_t pid;
	int pidfd, process_folder;
	pid_t tid;
	int thread_folder;
};

/* The process that connected, and then its thread `tid` as it numbers them. Each returns NULL, or a problem. */
const char *caller_open(int connection, struct caller *caller);
const char *caller_find_thread(struct caller *caller, int64_t tid);

/* The same process, with no thread. */
bool caller_copy(const struct caller *caller, struct caller *copy);

/* If so, `pid` has meant the process ever since it connected. */
bool caller_lives(const struct caller *caller);

/* The same for `tid`. */
bool caller_exists(const struct caller *caller);

/* Whether it descends from rt-confine. */
bool caller_is_confined(const struct caller *caller);

/* Whether or not caller_open succeeded. */
void caller_close(struct caller *caller);

#endif
