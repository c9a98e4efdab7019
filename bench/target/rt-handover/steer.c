// SPDX-License-Identifier: MIT
/* rt-handover: steer an update from outside, through the channel that rt-handover.h keeps. */
#include <err.h>
#include <stdio.h>

#include "rt-handover.h"

static const char usage[] =
	"Usage: rt-handover invite|invite-lenient|hold|go|state|commit|recall FOLDER\n"
	"  invite  let the next version that starts take over. Leniently, it may be a second late\n"
	"  hold    after invite: keep it waiting until go\n"
	"  state   print waiting, ready if it is held, probation, or why the update has failed\n"
	"  commit  end the probation, and with it the old version\n"
	"  recall  give the loop back to the old version\n"
	"Exit status: 0 done; 1 the update has failed; 2 bad usage, or no program uses the folder.\n";

static const char *failure(int64_t verdict)
{
	switch (verdict) {
	case RT_HANDOVER_FINE:
	case RT_HANDOVER_INVITED:
		return NULL;
	case RT_HANDOVER_REFUSED:
		return "the new version refused the old one's state or period";
	case RT_HANDOVER_LATE:
		return "the new version missed a deadline";
	case RT_HANDOVER_STALLED:
		return "the new version left a period unfinished";
	case RT_HANDOVER_ORPHANED:
		return "the old version ended before it had handed over";
	default:
		return "the update was called off";
	}
}

/* The folder is a tenant's to fill, and root runs this. */
static struct rt_handover_channel *open_channel(const char *path, int *file)
{
	int folder = open(path, O_PATH | O_DIRECTORY);
	struct rt_handover_channel *channel = MAP_FAILED;
	struct stat about;

	*file = openat(folder, "channel", O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (*file >= 0 && !fstat(*file, &about) && about.st_size == sizeof(*channel))
		channel = mmap(NULL, sizeof(*channel), PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0);
	if (channel == MAP_FAILED || channel->magic != RT_HANDOVER_MAGIC)
		errx(2, "no program has called rt_handover_open in %s", path);
	return channel;
}

static int invite(struct rt_handover_channel *channel, int file, int64_t slack_ns)
{
	int64_t turn;

	do {
		turn = RT_HANDOVER_GET(channel->turn);
		if (!rt_handover_lives(file, rt_handover_owner(turn)) ||
		    rt_handover_lives(file, !rt_handover_owner(turn)))
			errx(1, "a handover needs one version running, and no other");
	} while (!rt_handover_swap(&channel->turn, turn, turn & ~3));
	channel->slack_ns = slack_ns;
	channel->held = 0;
	__atomic_store_n(&channel->verdict, RT_HANDOVER_INVITED, __ATOMIC_SEQ_CST);
	return 0;
}

/* Prints how it stands. With `commit`, only a probation that is going well will do. */
static int judge(struct rt_handover_channel *channel, int file, int commit)
{
	for (;;) {
		const int64_t turn = RT_HANDOVER_GET(channel->turn);
		const int on_probation = rt_handover_phase(turn) == RT_HANDOVER_PROBATION;
		const char *wrong = failure(RT_HANDOVER_GET(channel->verdict));

		if (!wrong && on_probation && !rt_handover_lives(file, rt_handover_owner(turn)))
			wrong = "the new version has ended";
		if (!wrong && commit && !on_probation)
			wrong = "the new version has not taken over";
		if (!wrong && !commit && channel->held && rt_handover_phase(turn) == RT_HANDOVER_OFFERED)
			return puts("ready") < 0;
		if (wrong || !commit)
			return puts(wrong ? wrong : on_probation ? "probation" : "waiting") < 0 || wrong;
		if (rt_handover_swap(&channel->turn, turn, turn & ~3))
			return 0;
	}
}

int main(int argc, char **argv)
{
	const char *verb = argc == 3 ? argv[1] : "";
	struct rt_handover_channel *channel;
	int file;

	if (argc == 2 && !strcmp(argv[1], "--help"))
		return fputs(usage, stdout) < 0;
	if (strcmp(verb, "invite") != 0 && strcmp(verb, "invite-lenient") != 0 && strcmp(verb, "state") != 0 &&
	    strcmp(verb, "commit") != 0 && strcmp(verb, "recall") != 0 && strcmp(verb, "hold") != 0 &&
	    strcmp(verb, "go") != 0) {
		fputs(usage, stderr);
		return 2;
	}
	channel = open_channel(argv[2], &file);
	if (*verb == 'i')
		return invite(channel, file, strcmp(verb, "invite") ? 1000000000 : 0);
	if (*verb == 'h' || *verb == 'g') {
		__atomic_store_n(&channel->held, *verb == 'h', __ATOMIC_SEQ_CST);
		return 0;
	}
	if (strcmp(verb, "recall") != 0)
		return judge(channel, file, !strcmp(verb, "commit"));
	rt_handover_swap(&channel->verdict, RT_HANDOVER_INVITED, RT_HANDOVER_RECALLED);
	rt_handover_swap(&channel->verdict, RT_HANDOVER_FINE, RT_HANDOVER_RECALLED);
	return 0;
}
