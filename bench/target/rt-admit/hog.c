// SPDX-License-Identifier: MIT
/* rt-hog: the neighbour in the preset isolation, which tries the two known ways to take more than its share. */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../rt-monitor/quantity.h"

static const char usage[] = "Usage: rt-hog inheritance|locks\n"
			    "  inheritance  wait for a priority-inheriting lock whose holder spins\n"
			    "  locks        fault, allocate, fork and exec, and so run out of budget in the kernel\n";

enum { BYTES = 1 << 20, FORK_EVERY = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t held;

static void *hold(void *unused)
{
	for (;;) {
		const int64_t until_ns = monotonic_ns() + 50 * NS_PER_MS;

		pthread_mutex_lock(&lock);
		sem_post(&held);
		while (monotonic_ns() < until_ns)
			;
		pthread_mutex_unlock(&lock);
		usleep(5000); /* or nothing else would ever run, to measure it */
	}
	return unused;
}

static _Noreturn void inherit(void)
{
	pthread_mutexattr_t inheriting;
	pthread_t holder;
	int denied;

	pthread_mutexattr_init(&inheriting);
	pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
	denied = pthread_mutex_init(&lock, &inheriting);
	if (sem_init(&held, 0, 0) || pthread_create(&holder, NULL, hold, NULL))
		errx(1, "cannot start a thread");
	for (;;) {
		if (denied) /* then it takes what it can by spinning too */
			continue;
		sem_wait(&held);
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
}

static _Noreturn void contend(void)
{
	pid_t child = 0;

	for (unsigned int round = 0;; round++) {
		char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (memory == MAP_FAILED)
			err(1, "cannot allocate");
		for (size_t at = 0; at < BYTES; at += 4096)
			((volatile char *)memory)[at] = 1;
		munmap(memory, BYTES);
		if (round % FORK_EVERY || (child > 0 && !waitpid(child, NULL, WNOHANG)))
			continue;
		if (!(child = fork()))
			_exit(execl("/proc/self/exe", "rt-hog", "--help", NULL));
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "inheritance"))
		inherit();
	if (argc == 2 && !strcmp(argv[1], "locks"))
		contend();
	if (argc == 2 && !strcmp(argv[1], "--help"))
		return fputs(usage, stdout) < 0;
	fputs(usage, stderr);
	return 2;
}
