/* SPDX-License-Identifier: MIT */
/* What is left of root's powers once the service listens. */
#ifndef RT_ADMIT_PRIVILEGE_H
#define RT_ADMIT_PRIVILEGE_H

#include <err.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* CAP_SYS_NICE. CAP_DAC_OVERRIDE is in force only to put a process back into a cgroup of its user's. */
static inline void privilege_keep(bool overriding)
{
	const unsigned int nice = 1 << CAP_SYS_NICE, both = nice | 1 << CAP_DAC_OVERRIDE;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { overriding ? both : nice, both, 0 } };

	if (syscall(SYS_capset, &header, sets))
		err(1, "cannot give up privileges");
}

#endif
