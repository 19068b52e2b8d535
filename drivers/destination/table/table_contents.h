/* The column `contents` of _spillway_loads: the state of the rows that one shard of one model has loaded. */
#pragma once

enum table_contents {
    CONTENTS_UNKNOWN, /* it has no row there */
    CONTENTS_NONE,    /* the table was empty after its last load */
    CONTENTS_ROWS,
    CONTENTS_STALE, /* its rows lack the values of a column */
    CONTENTS_LOST,  /* the table has been dropped or emptied */
};

const char *table_contents_get_name(enum table_contents contents);
enum table_contents table_contents_parse(const char *name);
