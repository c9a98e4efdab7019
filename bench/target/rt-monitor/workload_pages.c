// SPDX-License-Identifier: MIT
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

/* The kernel's allocators have a lock on each core, which a neighbour there may be holding. */
static uint32_t run(int64_t size, const struct backend *backend)
{
	const size_t bytes = (size_t)size * (size_t)getpagesize();
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	(void)backend;
	return pages == MAP_FAILED || munmap(pages, bytes);
}

const struct workload workload_pages = {
	.help = "take --size pages from the kernel and give them back, which needs its locks",
	.run = run,
};
