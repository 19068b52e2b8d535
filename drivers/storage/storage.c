#include "drivers/storage/storage.h"

struct error *storage_new_changed_error(const struct storage *storage, const char *name)
{
    return error_new(storage->settings.error_code, RETRY_LATER,
                     "run again; have its producer write under another name and then rename it",
                     "%s changed while it was being read", name);
}
