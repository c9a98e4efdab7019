// SPDX-License-Identifier: MIT
/* For libFuzzer: whatever the parser accepts must be within the limits, and mean the same when sent again. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../target/rt-admit/share.h"

static long accepted;

__attribute__((destructor)) static void report(void)
{
	printf("%ld\n", accepted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct request request, again;
	const struct terms *terms = &request.terms;
	char packet[REQUEST_MAX];

	if (request_parse((const char *)data, size, &request))
		return 0;
	assert(size < 256);
	request_format(&request, packet);
	assert(!request_parse(packet, strlen(packet), &again));
	assert(again.kind == request.kind && again.cpu == request.cpu && again.tid == request.tid);
	assert(!memcmp(&again.terms, terms, sizeof(*terms)));
	assert(again.share == request.share && request.cpu < 64);
	if (request.kind == REQUEST_JOIN)
		assert(request_share(&request) >= 0 && request_share(&request) <= 1000000);
	if (request.kind != REQUEST_RESERVE)
		return 0;

	assert(50000 <= terms->budget_ns && terms->budget_ns <= terms->deadline_ns);
	assert(terms->deadline_ns <= terms->period_ns);
	assert(100000 <= terms->period_ns && terms->period_ns <= 1000000000);
	assert(request.cpu >= UNSAID && request.cpu < 64);
	assert(request.tid == UNSAID || (request.tid > 0 && request.tid == (int32_t)request.tid));
	/* Never charged less than it takes. */
	assert(share_of(terms) * terms->deadline_ns >= terms->budget_ns * 1000000);
	assert(share_of(terms) <= 1000000);
	accepted++;
	return 0;
}
