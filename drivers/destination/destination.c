#include "drivers/destination/destination.h"

#include <strings.h>

#include "registry.h"

#define DECLARE(name) extern const struct destination_driver destination_##name;
#define ADDRESS(name) &destination_##name,

DESTINATIONS(DECLARE)

const struct destination_driver *const destination_drivers[] = {DESTINATIONS(ADDRESS) NULL};

const struct destination_driver *destination_find(const char *url)
{
    for (const struct destination_driver *const *driver = destination_drivers; *driver; driver++) {
        for (const char *const *prefix = (*driver)->prefixes; *prefix; prefix++) {
            if (**prefix ? strncasecmp(url, *prefix, strlen(*prefix)) == 0 : !*url)
                return *driver;
        }
    }
    return NULL;
}
