#include "base/hash.h"

#include <sys/random.h>

#include "base/signal_handlers.h"

uint64_t random_get_u64(void)
{
    uint64_t value = 0;
    while (!value) {
        if (getrandom(&value, sizeof(value), 0) != sizeof(value))
            exit_immediately("getrandom failed", 1);
    }
    return value;
}
