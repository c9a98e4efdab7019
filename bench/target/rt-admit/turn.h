/* SPDX-License-Identifier: MIT */
/* rt-admit's --turn: of the programs that name one folder, only one runs, and the next is ready to. */
#ifndef RT_ADMIT_TURN_H
#define RT_ADMIT_TURN_H

/* Before the fork, so that the parent holds the turn whatever the program does with its descriptors. */
void turn_open(const char *path);

/* The folder has the file `waiting` for as long as this waits. */
void turn_await(void);

void turn_pass_on(void);

#endif
