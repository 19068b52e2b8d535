#include "drivers/destination/table/table_contents.h"

#include <string.h>

static const char *const names[] = {"", "none", "rows", "stale", "lost"};

const char *table_contents_get_name(enum table_contents contents)
{
    return names[contents];
}

enum table_contents table_contents_parse(const char *name)
{
    enum table_contents contents = CONTENTS_LOST;
    while (contents != CONTENTS_UNKNOWN && strcmp(names[contents], name) != 0)
        contents--;
    return contents;
}
