// SPDX-License-Identifier: MIT
#include "protocol.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int64_t *field(struct request *request, const char *key)
{
	const struct {
		const char *key;
		int64_t *value;
	} fields[] = {
		{ "budget_ns", &request->terms.budget_ns },
		{ "deadline_ns", &request->terms.deadline_ns },
		{ "period_ns", &request->terms.period_ns },
		{ "cpu", &request->cpu },
		{ "tid", &request->tid },
		{ "share_ppm", &request->share },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!strcmp(key, fields[i].key))
			return fields[i].value;
	return NULL;
}

static const char *parse_fields(char *words, struct request *request)
{
	while (words) {
		char *value = strsep(&words, " ");
		int64_t *number = field(request, strsep(&value, "="));

		if (!number)
			return "a key is none of budget_ns, deadline_ns, period_ns, cpu, tid and share_ppm";
		if (*number != UNSAID)
			return "a key is given twice";
		if (!value || parse_count(value, number))
			return "a value is not a whole number below 2^63";
	}
	if (request->terms.deadline_ns == UNSAID)
		request->terms.deadline_ns = request->terms.period_ns;
	return request_check(request);
}

const char *request_parse(const char *packet, size_t length, struct request *request)
{
	char text[REQUEST_MAX], *words = text;
	const char *verb;

	*request = REQUEST_OF(REQUEST_LIST);
	if (length >= REQUEST_MAX)
		return "the request is longer than 255 bytes";
	if (length && packet[length - 1] == '\n')
		length--;
	if (memchr(packet, '\0', length))
		return "the request holds a zero byte";
	memcpy(text, packet, length);
	text[length] = '\0';

	verb = strsep(&words, " ");
	if (!strcmp(verb, "list"))
		return words ? "list takes nothing after it" : NULL;
	if (strcmp(verb, "reserve") != 0 && strcmp(verb, "join") != 0)
		return "the request is none of list, reserve and join";
	request->kind = strcmp(verb, "join") ? REQUEST_RESERVE : REQUEST_JOIN;
	return parse_fields(words, request);
}

const char *request_check(const struct request *request)
{
	const struct terms *terms = &request->terms;

	if (request->cpu >= MAX_CPUS)
		return "the CPU must be from 0 to 63";
	if (request->kind == REQUEST_JOIN)
		return (terms->budget_ns & terms->deadline_ns & terms->period_ns & request->tid) != UNSAID ||
				       request->share > 1000000 ?
			       "join takes only cpu, and share_ppm up to 1000000" :
			       NULL;
	if (request->share != UNSAID)
		return "share_ppm goes with join";
	if (terms->budget_ns == UNSAID || terms->period_ns == UNSAID)
		return "a reservation needs both a budget and a period";
	if (terms->period_ns < LEAST_PERIOD_NS || terms->period_ns > LONGEST_PERIOD_NS)
		return "the period must be from 100us to 1s";
	if (terms->deadline_ns > terms->period_ns)
		return "the deadline is longer than the period";
	if (terms->budget_ns < LEAST_BUDGET_NS)
		return "the budget is below the least, 50us";
	if (terms->budget_ns > terms->period_ns)
		return "the budget is longer than the period";
	if (terms->budget_ns > terms->deadline_ns)
		return "the budget is longer than the deadline";
	if (!request->tid || request->tid > INT32_MAX)
		return "the tid is not a thread's number";
	return NULL;
}

void request_format(const struct request *request, char packet[REQUEST_MAX])
{
	const struct terms *terms = &request->terms;
	char *end = packet + REQUEST_MAX;

	if (request->kind == REQUEST_LIST) {
		snprintf(packet, REQUEST_MAX, "list");
		return;
	}
	if (request->kind == REQUEST_JOIN)
		packet += snprintf(packet, end - packet, "join");
	else
		packet += snprintf(packet, end - packet,
				   "reserve budget_ns=%" PRId64 " deadline_ns=%" PRId64 " period_ns=%" PRId64,
				   terms->budget_ns, terms->deadline_ns, terms->period_ns);
	if (request->share != UNSAID)
		packet += snprintf(packet, end - packet, " share_ppm=%" PRId64, request->share);
	if (request->cpu != UNSAID)
		packet += snprintf(packet, end - packet, " cpu=%" PRId64, request->cpu);
	if (request->tid != UNSAID)
		snprintf(packet, end - packet, " tid=%" PRId64, request->tid);
}
