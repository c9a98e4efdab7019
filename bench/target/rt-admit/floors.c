// SPDX-License-Identifier: MIT
#include "floors.h"

#include <err.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>

static void add(struct floors *floors, const char *path, const char *line)
{
	char words[3][16];
	int64_t uid, cpu, share;
	struct floor *floor = floors->each;

	if (sscanf(line, "%15s %15s %15s", words[0], words[1], words[2]) != 3 || parse_count(words[0], &uid) ||
	    parse_count(words[1], &cpu) || parse_count(words[2], &share) || cpu >= MAX_CPUS)
		errx(1, "%s: each line must be a uid, a CPU and millionths of it", path);
	while (floor < floors->each + floors->count && (floor->owner != uid || floor->cpu != cpu))
		floor++;
	if (floor == floors->each + MOST_FLOORS)
		errx(1, FLOORS " has more than %d users and CPUs", MOST_FLOORS);
	if (floor == floors->each + floors->count)
		floors->each[floors->count++] = (struct floor){ (uid_t)uid, (int)cpu, 0 };
	floor->share += share;
}

void floors_read(struct floors *floors)
{
	char line[64];
	glob_t files;

	floors->count = 0;
	if (glob(FLOORS "/*", GLOB_NOSORT, NULL, &files))
		return;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		FILE *file = fopen(files.gl_pathv[i], "re");

		if (!file && errno != ENOENT)
			err(1, "cannot read %s", files.gl_pathv[i]);
		while (file && fgets(line, sizeof(line), file))
			add(floors, files.gl_pathv[i], line);
		if (file)
			fclose(file);
	}
	globfree(&files);
}
