/* SPDX-License-Identifier: MIT */
/* What rt-admitd and its clients say: one packet each way. docs/admission.md has the words. */
#ifndef RT_ADMIT_PROTOCOL_H
#define RT_ADMIT_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#include "../rt-monitor/quantity.h"

#define SOCKET_FOLDER "/run/rt-admit"
#define SOCKET_PATH SOCKET_FOLDER "/socket"
#define REQUEST_MAX 256
#define MAX_CPUS 64
#define UNSAID (-1)

/* Below this, the timer interrupts that enforce a budget would be a large and uncharged part of it. */
#define LEAST_BUDGET_NS (50 * NS_PER_US)
/* The kernel's own default limit. */
#define LEAST_PERIOD_NS (100 * NS_PER_US)
/* A reservation that has ended is charged for up to one period more, which a successor must wait out. */
#define LONGEST_PERIOD_NS NS_PER_S

struct terms {
	int64_t budget_ns;
	int64_t deadline_ns;
	int64_t period_ns;
};

struct request {
	enum { REQUEST_LIST, REQUEST_RESERVE, REQUEST_JOIN } kind;
	struct terms terms;
	int64_t cpu; /* UNSAID: the service chooses */
	int64_t tid; /* as the caller numbers it. UNSAID: its main thread */
	int64_t share; /* only to join: the millionths of a core to keep for the process */
};

#define REQUEST_OF(kind) ((struct request){ (kind), { UNSAID, UNSAID, UNSAID }, UNSAID, UNSAID, UNSAID })

/* Both return NULL, or what is wrong. `packet` is a stranger's bytes, and need not end in a zero. */
const char *request_parse(const char *packet, size_t length, struct request *request);
const char *request_check(const struct request *request);

void request_format(const struct request *request, char packet[REQUEST_MAX]);

#endif
