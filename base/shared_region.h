/* Zero-initialized memory, with a mutex, that stays shared with forked child processes. It must hold no pointers. */
#pragma once

#include "base/memory.h"

/* Only the pages that are written take memory. */
#define SHARED_REGION_BYTES (32 << 20)

struct shared_region *shared_region_new(void) NEVER_NULL;
void shared_region_free(struct shared_region *region);

/* Returns SHARED_REGION_BYTES of memory. If a process dies holding the mutex, the next caller acquires it. */
void *shared_region_lock(struct shared_region *region) NEVER_NULL;
void shared_region_unlock(struct shared_region *region);
