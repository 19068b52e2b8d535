#include "base/shared_region.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/signal_handlers.h"

struct shared_region {
    pthread_mutex_t mutex;
    _Alignas(max_align_t) char data[SHARED_REGION_BYTES];
};

struct shared_region *shared_region_new(void)
{
    struct shared_region *region =
        mmap(NULL, sizeof(*region), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED)
        exit_immediately("out of memory", 1);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&region->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return region;
}

void shared_region_free(struct shared_region *region)
{
    if (region)
        munmap(region, sizeof(*region));
}

void *shared_region_lock(struct shared_region *region)
{
    if (pthread_mutex_lock(&region->mutex) == EOWNERDEAD)
        pthread_mutex_consistent(&region->mutex);
    return region->data;
}

void shared_region_unlock(struct shared_region *region)
{
    pthread_mutex_unlock(&region->mutex);
}
