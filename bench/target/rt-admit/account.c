// SPDX-License-Identifier: MIT
#include "account.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "share.h"

/* Not through NSS, which a static program cannot load. */
FILE *users_open(void)
{
	return fopen("/etc/passwd", "re");
}

bool users_next(FILE *users, struct user *user)
{
	const struct passwd *entry = fgetpwent(users);

	if (!entry)
		return false;
	user->uid = entry->pw_uid;
	snprintf(user->name, sizeof(user->name), "%s", entry->pw_name);
	user->tenant = !strcmp(entry->pw_gecos, "rtcontainers tenant");
	return true;
}

/* By `name`, or without one by `uid`. */
static bool find_user(const char *name, uid_t uid, struct user *user)
{
	FILE *users = users_open();
	struct user next;
	bool found = false;

	if (!users)
		return false;
	while (!found && users_next(users, &next))
		found = name ? !strcmp(next.name, name) : next.uid == uid;
	fclose(users);
	if (found)
		*user = next;
	return found;
}

static void find_subordinate(uid_t uid, struct user *user)
{
	FILE *file = fopen("/etc/subuid", "re");
	char name[64], first[16], count[16], line[256];
	int64_t number, from, size;

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%63[^:]:%15[0-9]:%15[0-9]", name, first, count) != 3 ||
		    parse_count(first, &from) || parse_count(count, &size) || uid < from ||
		    uid >= from + size)
			continue;
		if (parse_count(name, &number) ? find_user(name, 0, user) :
						 find_user(NULL, (uid_t)number, user))
			break;
	}
	fclose(file);
}

struct user user_owning(uid_t uid)
{
	struct user user = { .uid = uid };

	snprintf(user.name, sizeof(user.name), "%u", uid);
	if (!find_user(NULL, uid, &user))
		find_subordinate(uid, &user);
	return user;
}

static bool parse_limit(const char *value, int64_t *limit)
{
	*limit = UNLIMITED;
	return !strcmp(value, "max") || !parse_count(value, limit);
}

static bool parse_share(const char *value, int64_t *share)
{
	const char *end = value + strspn(value, "0123456789.");
	char *parsed;
	double percent = strtod(value, &parsed);

	*share = UNLIMITED;
	if (end == value || parsed != end || strcmp(end, "%") != 0 || percent > 100 * MAX_CPUS)
		return !strcmp(value, "max");
	*share = (int64_t)(percent * PERCENT + 1e-6);
	return true;
}

static bool parse_setting(char *line, struct account *account)
{
	const char *key = strsep(&line, "=");

	if (!line)
		return false;
	if (!strcmp(key, "allowance"))
		return parse_share(line, &account->allowance);
	if (!strcmp(key, "cpus"))
		return (account->cpus = strcmp(line, "any") ? parse_cpus(line) : UINT64_MAX);
	if (!strcmp(key, "memory_bytes"))
		return parse_limit(line, &account->memory_bytes);
	if (!strcmp(key, "background"))
		return parse_share(line, &account->background);
	if (!strcmp(key, "pause"))
		return !strcmp(line, "max") || !parse_duration(line, &account->pause_ns);
	if (!strcmp(key, "inheritance"))
		return (account->inheritance = !strcmp(line, "yes")) || !strcmp(line, "no");
	return !strcmp(key, "processes") && parse_limit(line, &account->processes);
}

/* Leaves out a comment, white space and a byte order mark. */
static void tidy(char *line)
{
	const char *from = line + (strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3);

	for (; *from && *from != '#'; from++)
		if (!isspace((unsigned char)*from))
			*line++ = *from;
	*line = '\0';
}

const char *account_read(const struct user *user, struct account *account)
{
	struct text path = text(ALLOWANCES "/%s", user->name), line;
	FILE *file = fopen(path.s, "re");
	const char *wrong = NULL;

	*account = (struct account){ *user, UNSAID, 0, UNSAID, UNSAID, UNLIMITED, UNLIMITED, false };
	if (!file && errno == ENOENT)
		return problem("user %s has no allowance. Root gives one with `rt-tenant add`", user->name);
	if (!file)
		return problem("cannot read %s: %s", path.s, strerror(errno));
	for (int number = 1; !wrong && fgets(line.s, sizeof(line.s), file); number++) {
		tidy(line.s);
		if (*line.s && !parse_setting(line.s, account))
			wrong = problem("%s, line %d: expected one such as allowance=30%%, cpus=1-3, "
					"memory_bytes=67108864 or processes=64", path.s, number);
	}
	fclose(file);
	if (!wrong && (account->allowance == UNSAID || !account->cpus ||
		       account->memory_bytes == UNSAID || account->processes == UNSAID))
		return problem("%s lacks one of allowance, cpus, memory_bytes and processes", path.s);
	return wrong;
}
