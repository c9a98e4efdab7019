// SPDX-License-Identifier: MIT
#include "claims.h"

#include <stdlib.h>

#include "kernel.h"

struct claim *claims_add(struct claim **list, const struct caller *caller, uid_t owner, const char *origin)
{
	struct claim *claim = malloc(sizeof(*claim));

	if (!claim)
		return NULL;
	*claim = (struct claim){ .next = *list, .owner = owner, .origin = text("%s", origin) };
	if (!caller_copy(caller, &claim->process)) {
		free(claim);
		return NULL;
	}
	return *list = claim;
}

struct claim *claims_of(struct claim *list, const struct caller *caller)
{
	while (list && !(list->process.pid == caller->pid && caller_lives(&list->process)))
		list = list->next;
	return list;
}

struct claim *claims_of_child(struct claim *list, const struct caller *caller, uid_t owner)
{
	while (list && !(list->share && list->owner == owner &&
			 status_line(list->process.process_folder, "status", "PPid:").first == caller->pid))
		list = list->next;
	return list;
}

void claims_drop(struct claim **list, const struct claim *claim)
{
	while (*list) {
		struct claim *each = *list;

		if (each == claim || !caller_lives(&each->process)) {
			*list = each->next;
			caller_close(&each->process);
			free(each);
		} else {
			list = &each->next;
		}
	}
}
